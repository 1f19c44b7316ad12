"""What an adapter is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, cos, pi
from pathlib import Path

from medrepro.calls.types import Request
from medrepro.engines.entry import Lora, Model
from medrepro.engines.pins import identity
from medrepro.files.hashing import digest, file_digest


@dataclass(frozen=True)
class TrainingExample:
    """If the request begins the reply, `reply` is the rest."""

    request: Request
    reply: str


@dataclass(frozen=True)
class Recipe:
    base: Model
    lora: Lora
    seed: int
    lessons: Mapping[str, Sequence[TrainingExample]]  # by item id

    def digest(self) -> str:
        """Of all that shapes the adapter, the code in this package too."""
        lessons = {
            item_id: [(lesson.request.content()["messages"], lesson.reply) for lesson in some]
            for item_id, some in self.lessons.items()
        }
        code = {path.name: file_digest(path) for path in Path(__file__).parent.glob("*.py")}
        return digest(identity(self.base), self.lora.model_dump(), self.seed, lessons, code)

    def batches(self) -> list[tuple[int, list[str]]]:
        """Each step's epoch and items. No random state carries over, so a resumed run takes the same steps."""
        found, size = [], self.lora.batch
        for epoch in range(1, self.lora.epochs + 1):
            order = [item_id for _, item_id in sorted((digest(self.seed, epoch, i), i) for i in self.lessons)]
            found += [(epoch, order[at : at + size]) for at in range(0, len(order), size)]
        return found

    def rate(self, step: int, steps: int) -> float:
        """A linear rise, then half a cosine. Steps count from 0."""
        rising = ceil(round(self.lora.warmup * steps, 9))
        if step < rising:
            return self.lora.rate * (step + 1) / rising
        return self.lora.rate * (1 + cos(pi * (step - rising) / (steps - rising))) / 2
