"""Trace-supervised fine-tuning: an adapter's params, its stage's settings, and what that leaves."""

from operator import not_
from pathlib import Path

from pydantic import Field

from medrepro.engines.entry import Lora, Model
from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.report import Scope
from schemas.stagewise import TraceFormat, Variant

ADAPTERS = Path("artifacts/adapters")

# The reference's stages that each variant is taught before the answer.
TAUGHT: dict[Variant, list[str]] = {
    "answer": [],
    "v": ["visual"],
    "k": ["knowledge"],
    "vk": ["visual", "knowledge"],
    "vkr": ["visual", "knowledge", "reasoning"],
}
TITLES = {variant: variant.upper() if stages else "Answer only" for variant, stages in TAUGHT.items()}


class AdapterEntry(Lora):
    base: str
    dataset: str
    variant: Variant = "vkr"
    split: str = "train"
    limit: int | None = Field(default=None, ge=1)
    gold: str | None = Field(default=None, min_length=1)

    @property
    def lora(self) -> Lora:
        return Lora(**self.model_dump(include=set(Lora.model_fields)))


class FinetuneSettings(Config):
    seed: int
    model: Model  # the base, as it is trained
    variant: Variant
    trace_format: TraceFormat
    authors_prompts: bool = Field(default=False, exclude_if=not_)
    lora: Lora


class Training(Config):
    """Beside an adapter's weights."""

    recipe: str  # a hash of the base, the settings, every prompt and reply, and the revision of training
    runtimes: list[str]  # several, if it was resumed elsewhere


class TrainedOn(Table):
    """The items whose traces an adapter saw, by hash, so that its folder holds none of their text."""

    item_id: str
    images: list[str]
    question: str  # with its options and images

    class Config:
        unique = ["item_id"]


class AdapterBiases(Config):
    """What in the study's design bears on an adapter's numbers."""

    reference: str | None  # the diagnosis's, if it has the weights of the adapter's base
    judge_in: list[str]  # the protocols whose judge has them
    uncounted_in: list[str]  # those that test it on questions, and count no overlap
    probe: bool  # its probe learns from the split that taught it


class FinetuneDesign(Scope):
    adapters: dict[str, AdapterEntry]
    reference: str | None  # None if every adapter's traces were imported
    judge: str
    losses: dict[str, str]  # each adapter's file
    favours: dict[str, AdapterBiases] = Field(default_factory=dict)
