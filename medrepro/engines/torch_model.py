"""What the engines that run in this process share: loading, the device, and batches that survive a bad call."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import torch
import transformers

from medrepro.calls.types import Call, Failure, Reply
from medrepro.engines.entry import Model
from medrepro.engines.pins import model_files, setup_digest
from medrepro.errors import MedreproError


def pick_device(model: Model) -> torch.device:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if model.device == "auto":
        return torch.device(next(kind for kind, present in available.items() if present))
    device = torch.device(model.device)
    if not available[device.type]:
        raise MedreproError(f"models.{model.name}.device is {model.device}, which torch cannot use here. Try `auto`.")
    return device


class TorchEngine(ABC):
    def __init__(self, model: Model) -> None:
        transformers.logging.disable_progress_bar()
        self.entry = model
        self.device = pick_device(model)
        self.folder = model_files(model)
        self._digest = setup_digest(self.folder)
        self._runtime = (
            f"{self.device.type} {model.dtype} torch {torch.__version__} transformers {transformers.__version__}"
        )

    def load(self, loader: Any, **options: Any) -> Any:
        try:
            return loader.from_pretrained(self.folder, trust_remote_code=False, **options)
        except Exception as error:
            cause = " ".join(str(error).split())[:400]
            raise MedreproError(f"models.{self.entry.name}: cannot load {self.entry.id}: {cause}") from error

    def load_weights(self, loader: Any) -> Any:
        network, report = self.load(loader, dtype=getattr(torch, self.entry.dtype), output_loading_info=True)
        if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
            raise MedreproError(
                f"models.{self.entry.name}: {self.entry.id} has no weights for {', '.join(missing[:3])}. "
                f"Is `engine: {self.entry.engine}` right for it?"
            )
        return network.to(self.device).eval().requires_grad_(False)

    def reply(self, call: Call, text: str, finish: Literal["stop", "length"], prompt: int, written: int) -> Reply:
        return Reply(call.key, text, finish, prompt, written, self._digest, self._runtime)

    @abstractmethod
    def run_batch(self, calls: Sequence[Call]) -> Iterator[Reply]: ...

    def generate(self, calls: Sequence[Call]) -> Iterator[Reply | Failure]:
        for start in range(0, len(calls), self.entry.batch_size):
            yield from self._isolating(calls[start : start + self.entry.batch_size])

    def _isolating(self, calls: Sequence[Call]) -> Iterator[Reply | Failure]:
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
        if len(calls) == 1:
            yield Failure(calls[0].key, cause)
            return
        rest = list(left.values())
        for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            yield from self._isolating(half)
