"""Fact-checking after MedFact: its params, each stage's settings, and its tables."""

from typing import Annotated, Literal, get_args

import pandera.polars as pa
from pydantic import Field

from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.protocol import JudgeSettings, Judging, TextBlock
from schemas.replies import CallSettings
from schemas.report import Design

Strategy = Literal["zero_shot", "cot", "medprompt", "rag", "mad", "mdagents", "budget_forcing"]
Matcher = Literal["sentence_id", "overlap", "judge"]
POOL = "medprompt-pool"  # the condition of MedPrompt's one pass over its pool


class Steps(Config):
    """The strategies to run, and their token budgets and counts of examples, votes, rounds and waits."""

    strategies: list[Strategy] = Field(default=list(get_args(Strategy)), min_length=1)
    answer_tokens: int = Field(default=512, ge=64)
    reasoning_tokens: int = Field(default=1024, ge=16)
    examples: int = Field(default=5, ge=1)
    votes: int = Field(default=5, ge=1)
    vote_temperature: float = Field(default=0.7, ge=0)
    rounds: int = Field(default=3, ge=1)
    waits: list[Annotated[int, Field(ge=0)]] = Field(default=[0, 1, 2, 4], min_length=1)
    budget_tokens: int = Field(default=4096, ge=1)

    @property
    def conditions(self) -> dict[str, tuple[Strategy, int]]:
        """Map each condition's name to its strategy and its number of waits."""
        found: dict[str, tuple[Strategy, int]] = {}
        for name in filter(self.strategies.__contains__, get_args(Strategy)):
            forced = {f"{name}-{waits}": (name, waits) for waits in sorted(self.waits)}
            found |= forced if name == "budget_forcing" else {name: (name, 0)}
        return found


class FactcheckParams(TextBlock, Steps):
    reads = ("texts",)
    headlines = ("*/vc_f1", "*/el_strict_f1", "*/over_criticism")
    lower_is_better = ("*over_criticism", "newly_flagged", "unparsed_rate", "truncated_rate")

    pool_split: str = "validation"
    pool_limit: int | None = Field(default=None, ge=1)
    corpus: dict[str, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)  # data set to file
    passages: int = Field(default=3, ge=1)
    matcher: Matcher | None = None
    judge: str | None = None
    judging: Judging = Judging()

    @property
    def steps(self) -> Steps:
        return Steps(**self.model_dump(include=set(Steps.model_fields)))

    @property
    def samples(self) -> bool:
        return "medprompt" in self.strategies and self.vote_temperature > 0


class GatherSettings(Config):
    seed: int
    split: str
    limit: int | None
    pool_split: str
    pool_limit: int | None  # 0 without MedPrompt
    passages: int  # 0 without RAG
    matcher: Matcher | None


class FactcheckSettings(CallSettings):
    structured: bool
    steps: Steps
    matcher: Matcher | None
    judge: JudgeSettings | None


class Gathered(Table):
    """The texts under test, each with its retrieved passages, and the texts of MedPrompt's pool."""

    item_id: str
    use: str = pa.Field(isin=["test", "pool"])
    passage_ids: list[str]  # the best first
    passages: list[str]

    class Config:
        unique = ["item_id"]


class Checks(Table):
    """What each strategy made of each text. An unreadable reply is not flagged."""

    item_id: str
    condition: str
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    flagged: bool = pa.Field(nullable=True)
    sentence_id: int = pa.Field(nullable=True)
    span: str = pa.Field(nullable=True)
    correction: str = pa.Field(nullable=True)
    hit: bool = pa.Field(nullable=True)  # null if the call or the judge failed, or the source marks no place
    examples: list[str]  # the pool's texts that MedPrompt showed
    reply_keys: list[str]

    class Config:
        unique = ["item_id", "condition"]


class FactcheckDesign(Design):
    sources: dict[str, str]  # by data set
    structured: bool
    steps: Steps
    pool_split: str
    pool_limit: int | None
    passages: int
    own_corpus: list[str]  # the data sets whose passages come from the user's file
    judge: str | None
    judging: Judging
    own_judge: list[str]
    imported: list[str] = Field(default_factory=list)  # the models whose replies were read from a file
    emulated: list[str]  # the models that cannot continue a reply, so that budget forcing takes a new turn
