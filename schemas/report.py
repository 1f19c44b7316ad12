"""What the report is told about the study, beside its numbers."""

from medrepro.engines.entry import Model
from medrepro.files.config import Config
from schemas.detection import Asking, ProbeTraining
from schemas.stagewise import Generation, TraceFormat


class StagewiseDesign(Config):
    models: list[str]
    datasets: list[str]
    reference: str | None  # None if every data set's references were imported
    imported: list[str]
    judge: str
    own_reference: list[str]
    own_judge: list[str]
    split: str
    trace_formats: dict[str, TraceFormat]
    generation: Generation


class DetectionDesign(Config):
    models: list[str]
    datasets: list[str]
    judge: str
    labeller: str  # the judge, as the results name it
    own_judge: list[str]
    nli: str | None
    selfcheck_nli: str | None
    generation: Asking
    probe: ProbeTraining
    probe_layers: dict[str, int]


class TrapsDesign(Config):
    models: list[str]
    datasets: list[str]
    derived: list[str]  # the data sets that are not MedVH


class RenderSettings(Config):
    seed: int
    datasets: list[str]
    models: dict[str, Model]
    stagewise: StagewiseDesign | None = None
    detection: DetectionDesign | None = None
    traps: TrapsDesign | None = None
