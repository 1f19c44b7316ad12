"""The measurement of judges: its params, each stage's settings, and its table."""

import pandera.polars as pa
from pydantic import Field

from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.protocol import JudgeSettings, Judging, SplitBlock
from schemas.report import Design

JUDGES = "judges"
HUMANS, SUBSTRING = "humans-", "substring-"  # before a task, they are the conditions of the numbers that use no judge


class JudgesParams(SplitBlock):
    """Its `models` are the judges to measure."""

    reads = ("ratings",)
    needs_images = False
    tests_judges = True
    headlines = ("answer/kappa", "passage/kappa")

    judging: Judging = Judging()
    green_prompts: dict[str, str] = Field(default_factory=dict)  # by model, for those that are asked as GREEN is

    @property
    def samples(self) -> bool:
        return False


class BaselineSettings(Config):
    seed: int
    split: str
    limit: int | None


class AgreementSettings(JudgeSettings):
    split: str
    limit: int | None
    green: bool


class JudgedRatings(Table):
    """The judge's verdict on each item, beside that of the people."""

    item_id: str
    people_say_wrong: bool
    judge_says_wrong: bool = pa.Field(nullable=True)  # null if its call failed
    reason: str
    reply_keys: list[str]

    class Config:
        unique = ["item_id"]


class JudgesDesign(Design):
    judging: Judging
    green: list[str]
