"""The stage-wise diagnosis: its params, each stage's settings, and its tables. Defaults are the paper's."""

from operator import not_
from typing import Literal

import pandera.polars as pa
from pydantic import Field

from medrepro.engines.entry import Sampling
from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.authors import PublishedBlock
from schemas.protocol import JudgeSettings, Judging
from schemas.replies import CallSettings
from schemas.report import Design

TraceFormat = Literal["one-call", "sections"]
Variant = Literal["answer", "v", "k", "vk", "vkr"]  # what an adapter is trained on
# Each stage's rate of errors, as a condition and a metric: the run is that in which its errors are its own.
STAGE_RATES = {"visual": ("rep-k", "h_v"), "knowledge": ("rep-v", "h_k"), "reasoning": ("rep-vk", "h_r")}
# The authors' code also judges the reasoning in these runs, where it may carry on an earlier stage's error.
UNISOLATED, UNISOLATED_IN = "h_r_unisolated", ("rep-v", "rep-k")
AUTHORS_FIELDS = ("temperature", "top_p", "max_tokens", "chat_template_kwargs")  # all that it sets in a request


class Generation(Sampling):
    temperature: float = Field(default=0.7, ge=0)
    top_p: float = Field(default=0.9, gt=0, le=1)
    max_tokens: int = Field(default=4096, ge=1)
    attempts: int = Field(default=51, ge=1)
    section_tokens: int = Field(default=32, ge=4)


class Controls(Config):
    own_stages: bool = False
    other_reference: bool = False
    no_image: bool = False
    giveaway: bool = False


class StagewiseParams(PublishedBlock):
    headlines = ("baseline/accuracy", "*/h_[vkr]")
    lower_is_better = ("h_?", UNISOLATED, "break", "truncated", "repeats")

    reference: str | None = None
    judge: str | None = None
    trace_format: TraceFormat = "one-call"
    trace_format_for: dict[str, TraceFormat] = Field(default_factory=dict)  # by model
    generation: Generation = Generation()
    judging: Judging = Judging()
    case_reports: bool = False
    controls: Controls = Controls()
    gold: dict[str, str] = Field(default_factory=dict)  # data set to file
    labels: dict[str, dict[str, str]] = Field(default_factory=dict)  # data set, then model, to file

    def format_of(self, model: str) -> TraceFormat:
        return self.trace_format_for.get(model, self.trace_format)

    def inherit(self, model: str, base: str) -> None:
        if base in self.trace_format_for:
            self.trace_format_for.setdefault(model, self.trace_format_for[base])

    @property
    def samples(self) -> bool:
        return self.generation.temperature > 0


class WriterSettings(CallSettings):
    trace_format: TraceFormat
    generation: Generation
    authors_prompts: bool = Field(default=False, exclude_if=not_)


class ReferenceSettings(Config):
    seed: int
    split: str
    limit: int | None
    writer: WriterSettings | None  # None: import them


class InterveneSettings(WriterSettings):
    conditions: list[str]


class RulingSettings(JudgeSettings):
    authors_prompts: bool = Field(default=False, exclude_if=not_)


class FilterSettings(RulingSettings):
    case_reports: bool
    giveaway: bool


class Traces(Table):
    """One row per item and condition. A stage that was not written is empty."""

    item_id: str
    condition: str
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    visual: str
    knowledge: str
    reasoning: str
    answer: str
    repeats: int = pa.Field(ge=0)  # given stages that the reply wrote again, which were ignored
    truncated: bool
    reply_keys: list[str]

    class Config:
        unique = ["item_id", "condition"]


class Drafts(Traces):
    """References before the filter: one row per tested item."""

    status: str = pa.Field(isin=["ok", "unreadable", "failed", "absent"])  # absent from the imported file
    imported_verdict: bool = pa.Field(nullable=True)


class Wordings(Table):
    """Each tested item as the file of imported references words it. It is empty where references are written."""

    item_id: str
    authors_id: str  # by which the authors' files know the item
    question: str
    options: list[str]  # each with its letter
    answer: str

    class Config:
        unique = ["item_id"]


class Verdicts(Table):
    """`label` is true for a correct answer or a hallucinated stage, and null if a call failed."""

    item_id: str
    condition: str
    stage: str = pa.Field(isin=["answer", "visual", "knowledge", "reasoning"])
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    label: bool = pa.Field(nullable=True)
    reason: str
    reply_keys: list[str]  # the trace's, then the judge's

    class Config:
        unique = ["item_id", "condition", "stage"]


class StagewiseDesign(Design):
    reference: str | None  # None if every data set's references were imported
    imported: list[str]
    judge: str
    judging: Judging
    own_reference: list[str]
    own_judge: list[str]
    trace_formats: dict[str, TraceFormat]
    generation: Generation
    bases: dict[str, str] = Field(default_factory=dict)  # of the tested adapters
    variants: dict[str, Variant] = Field(default_factory=dict)  # of the tested adapters
    authors_prompts: bool = Field(default=False, exclude_if=not_)
