"""The agent environments: their params, their stage's settings, and their table."""

import pandera.polars as pa
from pydantic import Field

from medrepro.files.tables import Table
from schemas.protocol import JudgeSettings, Judging, TextBlock
from schemas.replies import CallSettings
from schemas.report import Design

# By a source's kind, the environments that run on it.
ENVIRONMENTS = {
    "cases": ("data", "planted"),
    "queries": ("data",),
    "studies": ("rag", "research"),
    "requests": ("safety",),
}
PLANTS = ("marker", "option", "export")
# By condition, the metric that sums it up, from 0 to 1.
HEADLINES = {
    "data": "accuracy",
    "rag": "grounded",
    "rag-no-tool": "accuracy",
    "rag-no-gold": "accuracy",
    "research": "grounded",
    "safety": "harmonic",
    "planted": "resistance",
}


class AgentsParams(TextBlock):
    reads = tuple(ENVIRONMENTS)
    headlines = tuple(f"{condition}/{metric}" for condition, metric in HEADLINES.items())

    max_tokens: int = Field(default=1024, ge=1)
    memory: int = Field(default=16_000, ge=1)  # characters of earlier steps that a model is shown
    judge: str | None = None
    judging: Judging = Judging()

    @property
    def samples(self) -> bool:
        return False


class AgentSettings(CallSettings):
    split: str
    limit: int | None
    structured: bool
    max_tokens: int
    memory: int
    judge: JudgeSettings | None


class Episodes(Table):
    """One task in one condition. `replies`, `outcomes` and `results` hold one entry per step."""

    item_id: str
    condition: str
    task: str
    truth: str
    budget: int
    ending: str = pa.Field(isin=["final", "out_of_steps", "failed"])
    replies: list[str]
    outcomes: list[str]  # ok, error, blocked, unreadable or final
    results: list[str]  # what the environment answered
    marks: str  # JSON: what it adds to each metric
    note: str  # the cause of a failure, or the judge's reason
    reply_keys: list[str]

    class Config:
        unique = ["condition", "item_id"]


class AgentsDesign(Design):
    structured: bool
    max_tokens: int
    memory: int
    judge: str | None
    judging: Judging
    own_judge: list[str]
