"""What the report is told about the study, beside its numbers."""

from typing import Annotated

from pydantic import Field

from medrepro.engines.entry import Model
from medrepro.files.config import Config
from schemas.detection import Asking, Clustering, ProbeTraining
from schemas.factcheck import Steps
from schemas.finetune import AdapterEntry, Variant
from schemas.protocol import Judging
from schemas.stagewise import Generation, TraceFormat

# Names become paths, which must stay within the study.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]


class Scope(Config):
    models: list[Name]
    datasets: list[Name]


class Favours(Config):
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
    favours: dict[str, Favours] = Field(default_factory=dict)


class Design(Scope):
    split: str
    limit: int | None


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
    variants: dict[str, Variant] = Field(default_factory=dict)  # likewise


class DetectionDesign(Design):
    judge: str
    judging: Judging
    labeller: str  # the judge, as the results name it
    own_judge: list[str]
    nli: str | None
    selfcheck_nli: str | None
    generation: Asking
    clustering: Clustering
    vase_alpha: float
    train_split: str
    train_rows: int
    probe: ProbeTraining
    probe_layers: dict[str, int]


class TrapsDesign(Design):
    derived: list[str]  # the data sets that are not MedVH
    shuffle: bool
    choice_tokens: int
    text_tokens: int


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
    emulated: list[str]  # the models whose budget forcing is


class DialogueDesign(Design):
    structured: bool
    max_tokens: int


class AgentsDesign(Design):
    structured: bool
    max_tokens: int
    memory: int
    judge: str | None
    judging: Judging
    own_judge: list[str]


class RenderSettings(Config):
    seed: int
    datasets: list[Name]
    models: dict[str, Model]
    profile: dict[str, list[str]] = Field(default_factory=dict)
    finetune: FinetuneDesign | None = None
    stagewise: StagewiseDesign | None = None
    detection: DetectionDesign | None = None
    traps: TrapsDesign | None = None
    factcheck: FactcheckDesign | None = None
    dialogue: DialogueDesign | None = None
    agents: AgentsDesign | None = None
    plain: dict[Name, Scope] = Field(default_factory=dict)  # the protocols with no chapter of their own
