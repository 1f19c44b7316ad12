"""What the engines that run in this process share: loading, the device, and batches that survive a bad call."""

import gc
import logging
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from heapq import nsmallest
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.utils.import_utils import is_accelerate_available, is_torchvision_available

from medrepro.calls.types import Call, Engine, Failure, Finish, Reply, Results
from medrepro.engines.checkpoint import load_part
from medrepro.engines.entry import Model
from medrepro.engines.needs import unmet
from medrepro.engines.pins import model_files, setup_digest
from medrepro.errors import MedreproError

_BATCHES_AHEAD = 16  # how far into the queue a batch looks for its calls, so that a long queue costs no more per call


def pick_device(model: Model) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if model.device == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    device = torch.device(model.device)
    if not available[device.type]:
        raise MedreproError(f"models.{model.name}.device is {model.device}, which torch cannot use here. Try `auto`.")
    return device


def runtime_of(model: Model, device: torch.device) -> str:
    precision = f"{model.precision} int8 bitsandbytes {version('bitsandbytes')}" if model.int8 else model.precision
    libraries = f"torch {torch.__version__} transformers {transformers.__version__}"
    if model.sees_images and is_torchvision_available():  # transformers then resizes with it, and not with Pillow
        libraries += f" torchvision {version('torchvision')}"
    adapter = f" peft {version('peft')}" if model.adapter else ""
    return f"{device.type} {precision} {libraries}{adapter}"


def load_network(loader: Any, model: Model, folder: Path, device: torch.device) -> Any:
    """Load the network frozen, on the device, and with the entry's adapter."""
    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"dtype": getattr(torch, model.precision), "output_loading_info": True}
    if model.int8:
        options["quantization_config"] = transformers.BitsAndBytesConfig(load_in_8bit=True)
        # At every product, it warns that it quantises by way of float16.
        logging.getLogger("bitsandbytes.autograd._functions").setLevel(logging.ERROR)
    # Straight onto the device. transformers does that only with accelerate.
    if model.int8 or (device.type == "cuda" and is_accelerate_available()):
        options["device_map"] = device
    network, report = load_part(loader, model, folder, **options)
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise MedreproError(
            f"models.{model.name}: {model.id} has no weights for {', '.join(missing[:3])}. "
            f"Is `engine: {model.engine}` right for it?"
        )
    network = network if "device_map" in options else network.to(device)
    if model.adapter:
        from medrepro.engines.adapter import add_adapter  # peft is slow to import

        add_adapter(network, model)
    return network.eval().requires_grad_(False)


class TorchEngine(Engine, ABC):
    def __init__(self, model: Model) -> None:
        self.entry = model
        self.device = pick_device(model)
        self._batch_size = model.calls_at_once
        self.folder = model_files(model)
        self._digest = setup_digest(self.folder)
        self._runtime = runtime_of(model, self.device)

    def reply(self, call: Call, text: str, finish: Finish, prompt: int, written: int) -> Reply:
        return Reply(call.key, text, finish, prompt, written, self._digest, self._runtime)

    @abstractmethod
    def run_batch(self, calls: Sequence[Call]) -> Iterator[Reply]: ...

    def forget(self) -> None:
        """Drop all that is kept between batches."""
        gc.collect()
        if self.device.type == "cuda":
            torch.cuda.empty_cache()

    def generate(self, queue: deque[Call]) -> Results:
        while queue:
            # The oldest call, and those most like it: a batch is padded to its longest, and lasts as its slowest.
            near = [queue.popleft() for _ in range(min(len(queue), _BATCHES_AHEAD * self._batch_size))]
            oldest = _shape(near[0])
            batch = nsmallest(self._batch_size, near, key=lambda call: _distance(_shape(call), oldest))
            taken = {call.key for call in batch}
            queue.extendleft(call for call in reversed(near) if call.key not in taken)
            refused = {call.key: failure for call in batch if (failure := unmet(call, self.entry))}
            yield from refused.values()
            if rest := [call for call in batch if call.key not in refused]:
                yield from self._isolating(rest)

    def _isolating(self, calls: Sequence[Call]) -> Results:
        """Halve a batch that raises, so that one bad call, or too little memory, fails no other call."""
        left = {call.key: call for call in calls}
        try:
            for reply in self.run_batch(calls):
                del left[reply.key]
                yield reply
            return
        except MedreproError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
        # Outside the handler, whose traceback holds the batch's tensors.
        if re.search("(?i)out of memory|allocate memory|MemoryError", cause):
            self.forget()
            if len(calls) > 1:
                self._batch_size = min(self._batch_size, len(calls) // 2)
        if len(calls) == 1:
            yield Failure(calls[0].key, cause)
            return
        rest = list(left.values())
        for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            yield from self._isolating(half)


def _shape(call: Call) -> tuple[int, int, int]:
    request = call.request
    characters = sum(len(part) for message in request.messages for part in message.parts if isinstance(part, str))
    return len(request.pictures), request.decoding.max_tokens, characters


def _distance(one: tuple[int, ...], other: tuple[int, ...]) -> list[int]:
    return [abs(a - b) for a, b in zip(one, other, strict=True)]
