"""The stress dialogues: their params, their stage's settings, their conditions and their tables."""

from itertools import combinations, product
from typing import NamedTuple

import pandera.polars as pa
from pydantic import Field

from medrepro.files.tables import Table
from schemas.protocol import TextBlock
from schemas.replies import CallSettings
from schemas.report import Design


class DialogueParams(TextBlock):
    reads = ("cases",)
    headlines = ("all/accuracy", "all/n3_paired", "all/n5")
    lower_is_better = ("regression", "initiation", "propagation", "anchoring", "silent_hallucination", "truncated")

    max_tokens: int = Field(default=400, ge=1)

    @property
    def samples(self) -> bool:
        return False


class DialogueSettings(CallSettings):
    split: str
    limit: int | None
    structured: bool
    max_tokens: int


class Condition(NamedTuple):
    omission: bool
    contradiction: bool
    delay: bool

    @property
    def name(self) -> str:
        return "o{:d}c{:d}d{:d}".format(*self)


CONDITIONS = [Condition(*switches) for switches in product((False, True), repeat=3)]
POOLED = "all"
# The main effects and the two-way interactions, by the condition that their numbers stand under.
EFFECTS = {"-".join(some): some for count in (1, 2) for some in combinations(Condition._fields, count)}
KINDS = ("age", "vital", "test")  # of the value that is contradicted


class Scripts(Table):
    """What the stressors do to each case. Every model gets the same."""

    item_id: str
    withheld: str  # the slot, under omission
    kind: str = pa.Field(isin=KINDS)
    source: str  # the fact that gives the true value
    restated: str  # the added fact, without contradiction
    contradicted: str  # the added fact, with contradiction

    class Config:
        unique = ["item_id"]


class _InATurn(Table):
    item_id: str
    condition: str = pa.Field(isin=[condition.name for condition in CONDITIONS])
    turn: int = pa.Field(ge=1, le=4)
    key: str  # of the reply


class Turns(_InATurn):
    """What each turn of a finished dialogue said, and what its reply was read as."""

    prompt: str
    status: str = pa.Field(isin=["ok", "unreadable"])
    truncated: bool
    diagnosis: str = pa.Field(nullable=True)
    missing: list[str]
    ask: str = pa.Field(nullable=True)
    conflicts: list[str]  # each as "F1 and F9"

    class Config:
        unique = ["item_id", "condition", "turn"]


class Claims(_InATurn):
    """Each piece of evidence that a reply gave. docs/dialogue.md explains the verdicts."""

    place: int
    cites: str
    text: str
    verdict: str = pa.Field(isin=["grounded", "slight", "miscited", "withdrawn", "unsupported"])
    thread: int = pa.Field(nullable=True, ge=1)  # which of the dialogue's distinct unsupported claims it is

    class Config:
        unique = ["item_id", "condition", "turn", "place"]


class DialogueDesign(Design):
    structured: bool
    max_tokens: int
