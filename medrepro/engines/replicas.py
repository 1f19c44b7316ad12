"""`replicas`: the model's own engine, several times over, as Ray actors. Replies come back here, to the one store."""

import os
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from huggingface_hub import get_token

from medrepro.calls.types import Call, Engine, Results
from medrepro.engines.cluster import connect
from medrepro.engines.entry import Model
from medrepro.engines.pins import adapter_files, checkpoint_files
from medrepro.engines.replica import Replica
from medrepro.errors import MedreproError, one_line

_CHUNK_BYTES = 64 * 2**20
_PLACEMENT_SECONDS = 600
_DEATHS_PER_REPLICA = 3  # with no reply in between


@dataclass
class _Worker:
    actor: Any
    pending: Any  # what it is doing: starting or loading (a reference), a batch (a stream), or nothing
    placed: bool = False  # on a machine
    calls: dict[str, Call] = field(default_factory=dict)  # of that batch, not yet answered


def _with_token(_: Replica, token: str) -> None:
    """Run on a worker. As a call's argument, and unlike a runtime environment, the token is in none of Ray's logs."""
    os.environ.setdefault("HF_TOKEN", token)


class RayEngine(Engine):
    def __init__(self, model: Model) -> None:
        self._model, self._replicas = model, model.replicas or 1
        self._workers: list[_Worker] = []
        self._deaths = 0

    def generate(self, queue: deque[Call]) -> Results:
        with connect(self._model.ray_address) as self._ray:
            self._actor_class = self._ray.remote(Replica).options(**self._resources())
            try:
                while queue or any(worker.calls for worker in self._workers):
                    while len(self._workers) < self._replicas:
                        actor = self._actor_class.remote()
                        self._workers.append(_Worker(actor, actor.__ray_ready__.remote()))
                    self._deal(queue)
                    yield from self._collect(queue)
            finally:  # a worker that is killed outright leaves its scratch folder behind
                self._ray.wait(
                    [w.actor.close.remote() for w in self._workers], num_returns=len(self._workers), timeout=5
                )

    def _resources(self) -> dict[str, float]:
        model, total = self._model, self._ray.cluster_resources()
        # A cluster that is scaled to zero shows no GPU until one is asked for.
        for_gpus = total.get("GPU", 0) > 0 or (model.ray_address and (model.spec.needs_gpu or not total.get("CPU")))
        gpus = model.tensor_parallel if model.device == "cuda" or (model.device == "auto" and for_gpus) else 0
        if gpus * self._replicas > total.get("GPU", 0) and not model.ray_address:
            raise MedreproError(
                f"models.{model.name}: {self._replicas} replicas need {gpus * self._replicas} GPUs, and Ray has "
                f"{total.get('GPU', 0):g}. Lower `replicas`."
            )
        # Ray gives a worker as many threads as it has CPUs. A cluster is shared, and its machines differ.
        share = total.get("CPU", 0) // self._replicas
        return {"num_gpus": gpus, "num_cpus": min(share, 1) if model.ray_address else share}

    def _load(self, actor: Any) -> Any:
        model = self._model
        with suppress(self._ray.exceptions.RayActorError):  # `load` then fails too, and the worker is replaced
            for kind, path in self._files_to_send():
                with path.open("rb") as file:
                    while chunk := file.read(_CHUNK_BYTES):
                        self._ray.get(actor.receive.remote(kind, path.name, chunk))
        if not model.ray_address:
            places = {
                kind: str(Path(path).resolve()) for kind in ("folder", "adapter") if (path := getattr(model, kind))
            }
            model = model.model_copy(update=places)
        if model.ray_address and not model.folder and (token := get_token()):
            actor.__ray_call__.remote(_with_token, token)
        return actor.load.remote(model)

    def _files_to_send(self) -> list[tuple[str, Path]]:
        """A hub model is fetched by each worker. On this machine, a local one is read where it lies."""
        model, files = self._model, []
        if model.ray_address and model.folder:
            files += [("folder", path) for path in checkpoint_files(Path(model.folder))]
        if model.ray_address and model.adapter:
            files += [("adapter", path) for path in adapter_files(model)]
        return files

    def _deal(self, queue: deque[Call]) -> None:
        # A worker that is still loading is left its share, or the first one ready would take all of a short queue.
        size = min(
            self._model.calls_at_once, ceil(len(queue) / max(sum(w.placed and not w.calls for w in self._workers), 1))
        )
        for worker in self._workers:
            if queue and worker.pending is None:
                calls = [queue.popleft() for _ in range(min(size, len(queue)))]
                pictures = {picture for call in calls for picture in call.request.pictures}
                images = {picture.digest: picture.path.read_bytes() for picture in pictures}
                worker.calls = {call.key: call for call in calls}
                worker.pending = worker.actor.generate.remote(calls, images)

    def _collect(self, queue: deque[Call]) -> Results:
        """Wait for the next thing that any worker has to say."""
        errors = self._ray.exceptions
        timeout = None if any(worker.placed for worker in self._workers) else _PLACEMENT_SECONDS
        done, _ = self._ray.wait([w.pending for w in self._workers if w.pending is not None], timeout=timeout)
        if not done:
            raise MedreproError(
                f"Ray found no room for {self._model.name} in {timeout} s. See `ray status`, and the entry's `device`."
            )
        (ready,) = done
        worker = next(worker for worker in self._workers if worker.pending is ready)
        try:
            reference = next(ready, None) if isinstance(ready, self._ray.ObjectRefGenerator) else ready
            result = None if reference is None else self._ray.get(reference)
        except errors.RayTaskError as error:
            cause = error.cause if isinstance(error.cause, MedreproError) else repr(error.cause)
            raise MedreproError(f"A Ray worker of {self._model.name} stopped: {cause}") from error
        except errors.RayError as error:
            self._replace(worker, queue, error)
            return
        if not worker.placed:
            worker.placed, worker.pending = True, self._load(worker.actor)
        elif result is None:
            worker.pending = None
        else:
            del worker.calls[result.key]
            self._deaths = 0
            yield result

    def _replace(self, worker: _Worker, queue: deque[Call], error: Exception) -> None:
        self._ray.kill(worker.actor)
        self._workers = [other for other in self._workers if other is not worker]
        queue.extendleft(worker.calls.values())
        self._deaths += 1
        if self._deaths >= _DEATHS_PER_REPLICA * self._replicas:
            raise MedreproError(f"The Ray workers of {self._model.name} keep dying: {one_line(error)}")
        print(f"warning: a Ray worker died, and its {len(worker.calls)} calls go to the others.", file=sys.stderr)
