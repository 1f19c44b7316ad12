"""What an adapter is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, cos, pi

from medrepro.calls.types import Request
from medrepro.engines.entry import Lora, Model
from medrepro.engines.pins import training_identity
from medrepro.files.hashing import digest

# Raise it when a fix changes what an adapter should have been. Every adapter is then trained again.
REVISION = 1
# Revision 1 enters a digest as these constants, the hashes of medrepro 0.1.0's files, so its checkpoints stay valid.
_REVISION_1 = {
    "__init__.py": "c05177eb9b3112aa29203bc49043e9a0e0f3fba4669a348ebc2998684f2ea077",
    "checkpoints.py": "4b2b393d795a021eb63bc5da8d41931b54a81d6e1a24dc5ddcff475809764849",
    "recipe.py": "575130e9daf84b69f950b3be561f6993a6cb4606a3bf3c458763d9ead325a80f",
    "student.py": "732e66c0c3fcf55fe5090aafc2673549d8c1e6223e92683ae4346c50ea44e90b",
    "training.py": "788718e87aa97f774aff6751a42f2b54afdfaafc8f8ce38fadee048fc7ee8dd7",
}


@dataclass(frozen=True)
class TrainingExample:
    """A request is paired with the reply to learn. If the request begins the reply, `reply` is the rest."""

    request: Request
    reply: str


@dataclass(frozen=True)
class Recipe:
    base: Model
    lora: Lora
    seed: int
    examples: Mapping[str, Sequence[TrainingExample]]  # by item id

    def digest(self) -> str:
        """Hash all that shapes the adapter: the base, the settings, the examples and the revision of training."""
        examples = {
            item_id: [(example.request.content()["messages"], example.reply) for example in some]
            for item_id, some in self.examples.items()
        }
        revision = _REVISION_1 if REVISION == 1 else REVISION
        return digest(training_identity(self.base), self.lora.model_dump(), self.seed, examples, revision)

    def batches(self) -> list[tuple[int, list[str]]]:
        """List each step's epoch and items. No random state carries over, so a resumed run takes the same steps."""
        found, size = [], self.lora.batch
        for epoch in range(1, self.lora.epochs + 1):
            order = [item_id for _, item_id in sorted((digest(self.seed, epoch, i), i) for i in self.examples)]
            found += [(epoch, order[at : at + size]) for at in range(0, len(order), size)]
        return found

    def rate(self, step: int, steps: int) -> float:
        """Return a step's learning rate, which rises linearly and then follows half a cosine. Steps count from 0."""
        rising = ceil(round(self.lora.warmup * steps, 9))
        if step < rising:
            return self.lora.rate * (step + 1) / rising
        return self.lora.rate * (1 + cos(pi * (step - rising) / (steps - rising))) / 2
