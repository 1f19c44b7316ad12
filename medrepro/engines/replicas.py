"""`replicas`: the model's own engine, several times over, as Ray actors. Replies come back here, to the one store."""

import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any

from medrepro.calls.types import Call, Results
from medrepro.engines.cluster import connect
from medrepro.engines.entry import Model
from medrepro.engines.pins import adapter_files, checkpoint_files
from medrepro.engines.replica import Replica
from medrepro.errors import MedreproError

_CHUNK_BYTES = 64 * 2**20
_DEATHS_PER_REPLICA = 3  # with no reply in between


@dataclass
class _Worker:
    actor: Any
    pending: Any = None  # what it is doing: loading (a reference), or a batch (a stream)
    calls: dict[str, Call] = field(default_factory=dict)  # of that batch, not yet answered


class RayEngine:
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
                        self._start()
                    self._deal(queue)
                    yield from self._collect(queue)
            finally:  # a worker that is killed outright leaves its scratch folder behind
                self._ray.wait(
                    [w.actor.close.remote() for w in self._workers], num_returns=len(self._workers), timeout=5
                )

    def _resources(self) -> dict[str, float]:
        model, total = self._model, self._ray.cluster_resources()
        on_gpus = model.device == "cuda" or (model.device == "auto" and total.get("GPU", 0) > 0)
        gpus = model.tensor_parallel if on_gpus else 0
        if gpus * self._replicas > total.get("GPU", 0):  # Ray would wait for ever
            raise MedreproError(
                f"models.{model.name}: {self._replicas} replicas need {gpus * self._replicas} GPUs, and Ray has "
                f"{total.get('GPU', 0):g}. Lower `replicas`."
            )
        # Ray gives a worker as many threads as it has CPUs. A cluster is shared, and its machines differ.
        share = total.get("CPU", 0) // self._replicas
        return {"num_gpus": gpus, "num_cpus": min(share, 1) if model.ray_address else share}

    def _start(self) -> None:
        model, actor = self._model, self._actor_class.remote()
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
        self._workers.append(_Worker(actor, actor.load.remote(model)))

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
        size = min(self._model.calls_at_once, ceil(len(queue) / max(sum(not w.calls for w in self._workers), 1)))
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
        (ready,), _ = self._ray.wait([worker.pending for worker in self._workers if worker.pending is not None])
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
        if result is None:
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
        cause = " ".join(str(error).split())[:400]
        if self._deaths >= _DEATHS_PER_REPLICA * self._replicas:
            raise MedreproError(f"The Ray workers of {self._model.name} keep dying: {cause}")
        print(f"warning: a Ray worker died, and its {len(worker.calls)} calls go to the others.", file=sys.stderr)
