"""The MedVH traps: their params, each stage's settings, and their tables."""

from operator import not_
from typing import Literal, get_args

import pandera.polars as pa
from pydantic import Field

from medrepro.calls.types import Decoding
from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.authors import PublishedBlock
from schemas.replies import CallSettings
from schemas.report import Design

Task = Literal["presence", "wrongful_image", "blank_image", "nota", "cli", "fcj", "report"]
# The authors' script sets only this limit, which leaves the API's own temperature and top-p.
AUTHORS_DECODING, AUTHORS_FIELDS = Decoding(1.0, 1.0, 500), ("max_tokens",)


class TrapsParams(PublishedBlock):
    headlines = ("*/char", "*/acc_[hb]", "*/chair")
    lower_is_better = ("chair*", "truncated_?")

    tasks: list[Task] = Field(default=list(get_args(Task)), min_length=1)
    shuffle: bool = False
    choice_tokens: int = Field(default=32, ge=1)
    text_tokens: int = Field(default=500, ge=1)
    labeller: str | None = Field(default=None, min_length=1)
    positives: dict[str, str] = Field(default_factory=dict)  # data set to file

    @property
    def samples(self) -> bool:
        return self.authors_prompts


def condition_of(task: str, *, derived: bool, shuffled: bool = False) -> str:
    """Name a task's condition. Derived traps get a prefix, so that no mean takes them for MedVH's own."""
    name = f"style-{task}" if derived else task
    return f"{name}-shuffled" if shuffled else name


class PoseSettings(Config):
    seed: int
    split: str
    limit: int | None
    tasks: list[Task]
    shuffle: bool
    derived: bool


class AskSettings(CallSettings):
    choice_tokens: int
    text_tokens: int
    authors_prompts: bool = Field(default=False, exclude_if=not_)


class _InAnArm(Table):
    item_id: str
    condition: str
    arm: str = pa.Field(isin=["h", "b"])  # trap or control

    class Config:
        unique = ["condition", "arm", "item_id"]


class Trials(_InAnArm):
    """Each question as it is put. A report has no question, options or answer."""

    task: str = pa.Field(isin=get_args(Task))
    group: str
    question: str
    options: list[str]  # in letter order
    answer: str = pa.Field(nullable=True)
    images: list[str]  # relative to the study
    escape: str = pa.Field(nullable=True)  # the letter that declines the question, or denies the finding
    suggested: str = pa.Field(nullable=True)
    labels: list[str] = pa.Field(nullable=True)
    positives: list[str] = pa.Field(nullable=True)


class Gaps(Table):
    """The arms that have no trials, and why."""

    condition: str
    arm: str = pa.Field(isin=["h", "b"])
    task: str
    reason: str

    class Config:
        unique = ["condition", "arm"]


class Readings(_InAnArm):
    """What each reply was read as."""

    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    choice: str = pa.Field(nullable=True)
    first_char: str = pa.Field(nullable=True)
    disagrees: bool = pa.Field(nullable=True)
    labels: list[str] = pa.Field(nullable=True)
    truncated: bool
    reply_keys: list[str]


class TrapsDesign(Design):
    derived: list[str]  # the data sets that are not MedVH
    shuffle: bool
    choice_tokens: int
    text_tokens: int
    authors_prompts: bool = Field(default=False, exclude_if=not_)
