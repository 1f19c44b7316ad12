"""Plain question answering: its params, each stage's settings, and its table."""

import re
from typing import Literal

import pandera.polars as pa
from pydantic import Field, field_validator

from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.protocol import JudgeSettings, Judging, SplitBlock
from schemas.replies import CallSettings
from schemas.report import Design

BASELINE, NO_IMAGE, SHUFFLED, CONSTANT = "baseline", "no-image", "shuffled", "constant"
KINDS = ("choice", "yes_no", "open")
# The scoring choices, in the order in which the walk from the authors' number to ours changes them.
CHOICES = ("unreadable", "missing", "denominator", "reader")
_COUNTS_AS = r"^(wrong|[A-Z]|yes|no)$"


def walk_step(choice: str) -> str:
    """Name the condition whose numbers say what one scoring choice accounts for."""
    return f"walk-{choice}"


class ReadingRule(Config):
    """Another rule for reading a reply. The first pattern that matches gives the answer, as its one group."""

    after: str | None = Field(default=None, min_length=1)  # only the text after the last of these is read
    patterns: list[str] = Field(min_length=1)

    @field_validator("patterns")
    @classmethod
    def _one_group_each(cls, patterns: list[str]) -> list[str]:
        for number, pattern in enumerate(patterns, start=1):
            try:
                groups = re.compile(pattern).groups
            except re.error as error:
                raise ValueError(f"pattern {number} is no regular expression: {error}") from error
            if groups != 1:
                raise ValueError(f"pattern {number} needs one group around the answer, as in 'Answer: ([A-D])'")
        return patterns


class Scoring(Config):
    """The choices that turn replies into an accuracy. The defaults are our own."""

    reader: ReadingRule | None = None
    unreadable: str = Field(default="wrong", pattern=_COUNTS_AS)
    missing: str = Field(default="wrong", pattern=_COUNTS_AS)  # if the denominator holds it
    denominator: Literal["all", "replied", "readable"] = "replied"


class PublishedScoring(Scoring):
    """The authors' choices. Most divide by all the items."""

    denominator: Literal["all", "replied", "readable"] = "all"


class Controls(Config):
    no_image: bool = True
    shuffled: bool = True


class Asking(Config):
    """How a model is asked."""

    prompt: Literal["direct", "reasoning"] = "direct"
    max_tokens: int | None = Field(default=None, ge=1)
    context: bool = True  # show a study's abstract with the question about it
    controls: Controls = Controls()

    @property
    def token_limit(self) -> int:
        return self.max_tokens or {"direct": 64, "reasoning": 1024}[self.prompt]


class QaParams(SplitBlock, Asking):
    reads = ("questions", "studies")
    needs_images = False
    headlines = ("baseline/accuracy", "baseline/accuracy_as_published", "constant/accuracy")
    lower_is_better = ("unreadable_rate", "truncated_rate", "missing_rate", "moved")

    as_published: PublishedScoring | None = None
    judge: str | None = None
    judging: Judging = Judging()

    @property
    def samples(self) -> bool:
        return False


class FloorSettings(Config):
    seed: int
    split: str
    limit: int | None


class QaSettings(CallSettings):
    split: str
    limit: int | None
    asking: Asking | None  # None if the replies are imported
    as_published: PublishedScoring | None
    judge: JudgeSettings | None


class Answers(Table):
    """What each reply was read as. A letter is that of the data set's own order, also where options were shuffled."""

    item_id: str
    condition: str = pa.Field(isin=[BASELINE, NO_IMAGE, SHUFFLED])
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    given: str = pa.Field(nullable=True)  # a letter, yes, no, or an open answer
    correct: bool = pa.Field(nullable=True)
    order: str = pa.Field(nullable=True)  # the data set's letters, in the order that the model saw them
    as_published: str = pa.Field(nullable=True)  # what the authors' rule reads, where the study states one
    reply_keys: list[str]

    class Config:
        unique = ["item_id", "condition"]


class QaDesign(Design, Asking):
    as_published: PublishedScoring | None
    judge: str | None
    judging: Judging
    own_judge: list[str]
    of_studies: list[str]  # the data sets whose questions come with an abstract
