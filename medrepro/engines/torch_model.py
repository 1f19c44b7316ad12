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
from transformers.utils.import_utils import is_torchvision_available

from medrepro.calls.types import Call, Engine, Failure, Finish, Reply, Results
from medrepro.engines.checkpoint import load_part
from medrepro.engines.devices import placement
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
    options |= placement(model, folder, device)
    network, report = load_part(loader, model, folder, **options)
    if "disk" in getattr(network, "hf_device_map", {}).values():  # they would be read again for each token
        raise MedreproError(
            f"models.{model.name}: the weights of {model.id} do not fit in the GPUs' free memory. "
            "Try `dtype: bfloat16` or `quantization: int8`."
        )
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
        self.calls_at_once = model.calls_at_once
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
            yield from self._isolating(queue)

    def answer(self, queue: deque[Call], taken: dict[str, Call]) -> Iterator[Reply | Failure]:
        """Take some calls from the queue, note each in `taken` before any work on it, and yield their results."""
        # The oldest call, and those most like it: a batch is padded to its longest, and lasts as its slowest.
        near = [queue.popleft() for _ in range(min(len(queue), _BATCHES_AHEAD * self.calls_at_once))]
        oldest = _shape(near[0])
        batch = nsmallest(self.calls_at_once, near, key=lambda call: _distance(_shape(call), oldest))
        taken.update((call.key, call) for call in batch)
        queue.extendleft(call for call in reversed(near) if call.key not in taken)
        refused = {call.key: failure for call in batch if (failure := unmet(call, self.entry))}
        yield from refused.values()
        if rest := [call for call in batch if call.key not in refused]:
            yield from self.run_batch(rest)

    def _isolating(self, queue: deque[Call], *, alone: bool = False) -> Results:
        """Halve a batch that raises, so that one bad call, or too little memory, fails no other call."""
        left: dict[str, Call] = {}
        try:
            for result in self.answer(queue, left):
                del left[result.key]
                yield result
            return
        except Exception as error:
            if isinstance(error, MedreproError) or not left:
                raise
            cause = f"{type(error).__name__}: {error}"
        # Outside the handler, whose traceback holds the batch's tensors.
        rest = list(left.values())
        if re.search("(?i)out of memory|allocate memory|MemoryError", cause):
            self.forget()
            if len(rest) > 1:
                self.calls_at_once = min(self.calls_at_once, len(rest) // 2)
        if alone:
            yield Failure(rest[0].key, cause)
            return
        for half in (deque(rest[: len(rest) // 2]), deque(rest[len(rest) // 2 :])):
            while half:
                yield from self._isolating(half, alone=len(half) == 1)


def _shape(call: Call) -> tuple[int, int, int]:
    request = call.request
    characters = sum(len(part) for message in request.messages for part in message.parts if isinstance(part, str))
    return len(request.pictures), request.decoding.max_tokens, characters


def _distance(one: tuple[int, ...], other: tuple[int, ...]) -> list[int]:
    return [abs(a - b) for a, b in zip(one, other, strict=True)]
