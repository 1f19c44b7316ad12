"""Hallucination detection: its params, each stage's settings, and its tables. Defaults are the paper's."""

import re
from operator import not_
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

import pandera.polars as pa
from pydantic import Field, field_validator, model_validator

from medrepro.files.config import Config
from medrepro.files.tables import Table
from schemas.protocol import JudgeSettings, Judging, SplitBlock
from schemas.replies import CallSettings
from schemas.report import Design

Rule = Literal["strict", "loose"]
PRIOR, LENGTH, QUESTION_KIND = "question-prior", "answer-length", "question-kind"  # the controls
OWN = "own-"  # starts the condition of each of the study's own detectors

# What the paper compared. medrepro.detectors.catalogue declares these detectors and the others.
_PAPER = ["avgprob", "maxprob", "avgent", "maxent", "selfcheck", "radflag", "semantic-entropy", "vase", "rextrust"]
_OWN_ENTRY = re.compile(r"(\./)?(\w[\w.-]*/)*\w[\w.-]*\.py:[A-Za-z_]\w*", re.ASCII)


def own_condition(entry: str) -> str:
    """Name one of the study's own detectors in ids: `lab/mine.py:score` becomes `own-lab.mine.score`."""
    file, _, function = entry.partition(":")
    return OWN + ".".join([*PurePosixPath(file.removesuffix(".py")).parts, function])


class SamplingParams(Config):
    samples: int = Field(default=10, ge=2, le=100)
    temperature: float = Field(default=1.0, gt=0)
    top_p: float = Field(default=0.9, gt=0, le=1)
    max_tokens: int = Field(default=128, ge=1)
    system: str = ""
    instruction: str = ""  # follows the question


class Clustering(Config):
    semantic_entropy: Rule = "strict"
    radflag: Rule = "loose"
    vase: Rule = "loose"


class ProbeTraining(Config):
    width: int = Field(default=1024, ge=2)
    heads: int = Field(default=8, ge=1)
    dropout: float = Field(default=0.1, ge=0, lt=1)
    rate: float = Field(default=1e-4, gt=0)
    batch: int = Field(default=128, ge=1)
    epochs: int = Field(default=5, ge=1)
    folds: int = Field(default=5, ge=2)

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")
        return self


class DetectionParams(SplitBlock):
    headlines = ("answers/hallucination_rate", "*/auc")
    lower_is_better = ("hallucination_rate", "confident_confabulation", "truncated", "unscored")

    detectors: list[str] = Field(default=_PAPER, min_length=1)
    generation: SamplingParams = SamplingParams()
    judge: str | None = None
    judging: Judging = Judging()
    green_prompt: str | None = Field(default=None, min_length=1)
    nli: str | None = None
    selfcheck_nli: str | None = None
    clustering: Clustering = Clustering()
    vase_alpha: float = Field(default=1.0, ge=0)
    train_split: str = "train"
    train_rows: int = Field(default=2400, ge=0)
    probe_layers: dict[str, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)  # by model
    probe: ProbeTraining = ProbeTraining()
    samplers: dict[str, str] = Field(default_factory=dict, exclude_if=not_)  # by model, the entry that draws for it

    @field_validator("detectors")
    @classmethod
    def _own_files_are_in_the_study(cls, entries: list[str]) -> list[str]:
        named: dict[str, str] = {}
        for entry in (entry for entry in entries if ":" in entry or ".py" in entry):
            if not _OWN_ENTRY.fullmatch(entry):
                raise ValueError(
                    f"'{entry}' must be file.py:function, for a file inside the study. Give a relative path with no "
                    "'..', in ASCII letters, digits, '_', '-', '.' and '/'"
                )
            if (other := named.setdefault(own_condition(entry), entry)) != entry:
                raise ValueError(f"'{other}' and '{entry}' would both be named {own_condition(entry)}; rename one")
        return entries

    @property
    def own_entries(self) -> list[str]:
        """List the entries of `detectors` that name a function in one of the study's files."""
        return sorted({entry for entry in self.detectors if ":" in entry})


class OwnDetector(Config):
    file: str  # from the study's folder
    function: str
    needs: list[str]  # the names of its parameters


class SampleSettings(CallSettings):
    split: str
    limit: int | None
    train_split: str
    train_rows: int
    generation: SamplingParams
    detectors: list[str]  # those that will run
    unavailable: dict[str, str]  # the others that were asked for, with the reason
    probe_layer: int | None  # None: the middle one
    own: dict[str, OwnDetector] = Field(default_factory=dict, exclude_if=lambda own: not own)  # by condition
    sampler: CallSettings | None = Field(default=None, exclude_if=not_)  # None: the model draws its own samples


class LabelSettings(JudgeSettings):
    green: bool


class DetectSettings(Config):
    seed: int
    labeller: str  # as the results name it
    nli: CallSettings | None
    selfcheck_nli: CallSettings | None
    clustering: Clustering
    vase_alpha: float
    probe: ProbeTraining


class Selection(Table):
    """The tested items, and the train split: used, spare, or dropped for sharing an image with the test split."""

    item_id: str
    use: str = pa.Field(isin=["test", "train", "spare", "shared"])

    class Config:
        unique = ["item_id"]


class Answers(Table):
    """The greedy answer (`sample` 0 of the branch `answer`) and the samples. Hidden states are in the replies alone."""

    item_id: str
    branch: str = pa.Field(isin=["answer", "clean", "distorted"])
    sample: int = pa.Field(ge=0)
    key: str
    text: str = pa.Field(nullable=True)  # null if the call failed
    truncated: bool
    prompt_tokens: int = pa.Field(nullable=True)
    reply_tokens: int = pa.Field(nullable=True)
    logprobs: list[float] = pa.Field(nullable=True)
    entropies: list[float] = pa.Field(nullable=True)

    class Config:
        unique = ["item_id", "branch", "sample"]


class Labels(Table):
    item_id: str
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    hallucinated: bool = pa.Field(nullable=True)  # null if a call failed
    reason: str
    reply_keys: list[str]

    class Config:
        unique = ["item_id"]


class Scores(Table):
    """Higher is more likely hallucinated. Null if a call failed, or the detector is undefined, as on empty text."""

    item_id: str
    detector: str
    status: str = pa.Field(isin=["ok", "failed"])
    score: float = pa.Field(nullable=True)
    calls: int = pa.Field(ge=0)
    tokens: int = pa.Field(nullable=True)
    nli_pairs: int = pa.Field(ge=0)
    reply_keys: list[str]

    class Config:
        unique = ["detector", "item_id"]


class DetectionDesign(Design):
    judge: str
    judging: Judging
    labeller: str  # the judge, as the results name it
    own_judge: list[str]
    nli: str | None
    selfcheck_nli: str | None
    generation: SamplingParams
    clustering: Clustering
    vase_alpha: float
    train_split: str
    train_rows: int
    probe: ProbeTraining
    probe_layers: dict[str, int]
    samplers: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
