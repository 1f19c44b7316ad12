"""What every stage that calls a model is given, and the record it leaves."""

from operator import not_

import pandera.polars as pa
from pydantic import Field

from medrepro.engines.entry import Model, Price
from medrepro.files.config import Config
from medrepro.files.tables import Table

IMPORTED = "imported"  # the role and the runtime of a reply that was made elsewhere
IMPORTED_RECORD = "imported.parquet"  # the record of such replies, in a stage's output


class CallSettings(Config):
    seed: int
    max_failed: float
    model: Model
    dry_run: bool = False  # for `medrepro plan`: a call that is not stored fails, and nothing is loaded
    repeats: int = Field(default=1, exclude_if=lambda repeats: repeats == 1)  # only a tested model has more


class Passes(Config):
    """How often a stage goes over its items, and with which folder of the tested model's own prompts."""

    repeats: int = 1
    prompts: str | None = None


class CallPolicy(Config):
    """What a stage checks before it loads a model, and how it is run. An output depends only on its own settings."""

    upcoming: dict[str, list[Model]]  # the models that work after a stage's own, by stage
    approved: dict[str, list[str]]  # for each credentialed data set, the models that may be sent its rows
    passes: dict[str, Passes] = Field(default_factory=dict, exclude_if=not_)  # by a stage's module and arguments
    prices: dict[str, Price] = Field(default_factory=dict, exclude_if=not_)  # by model
    budget: float | None = Field(default=None, exclude_if=lambda budget: budget is None)


class Replies(Table):
    """One row per call. `text` is null if the call failed; a judge's unreadable text is kept, as failed."""

    item_id: str
    step: str
    turn: int  # the call's place among those of its item and step
    key: str
    model: str  # JSON: all about the model that is in the key
    request: str  # JSON: messages (images by hash), decoding as it was sent, role, attempt, sample
    seed: int
    status: str = pa.Field(isin=["ok", "failed"])
    error: str = pa.Field(nullable=True)
    text: str = pa.Field(nullable=True)
    finish_reason: str = pa.Field(nullable=True)  # stop, length, empty, refusal; on a failed call, the server's
    prompt_tokens: int = pa.Field(nullable=True)
    reply_tokens: int = pa.Field(nullable=True)
    model_digest: str = pa.Field(nullable=True)
    runtime: str = pa.Field(nullable=True)
    reasoning: str = pa.Field(nullable=True)
    logprobs: list[float] = pa.Field(nullable=True)  # one per valid token
    entropies: list[float] = pa.Field(nullable=True)  # likewise
    hidden: bytes = pa.Field(nullable=True)  # for `medrepro.calls.states.unpack_states`

    class Config:
        unique = ["item_id", "step", "turn"]
