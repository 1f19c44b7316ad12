"""Where things lie in a study folder. dvc.yaml names the same places."""

from functools import partial
from pathlib import Path

PARAMS = Path("params.yaml")
CONFIG = Path("artifacts/config")
DATA = Path("artifacts/data")
RUNS = Path("artifacts/runs")
ADAPTERS = Path("artifacts/adapters")
METRICS = Path("artifacts/metrics.parquet")
CURVES = Path("artifacts/curves.parquet")
FOR_DVC = Path("artifacts/metrics.json")
COMPARISON = Path("artifacts/comparison.parquet")
REPORT = Path("reports/out")
STORE = Path(".replies/replies.sqlite")
CHECKPOINTS = Path(".replies/checkpoints")
LAST_ERROR = Path(".replies/last-error.txt")
SOURCES = Path(".sources")


def settings(*name: str) -> Path:
    return CONFIG / f"{'-'.join(name)}.json"


def link(*name: str) -> Path:
    """Leads to a file or folder that params.yaml names, or is a stand-in folder: DVC always depends on it."""
    return SOURCES / "-".join(name)


def adapter(model: str) -> Path:
    """The adapter that the study trains under that name, or a stand-in folder: DVC orders stages by it."""
    return ADAPTERS / model


def loss(dataset: str, model: str) -> Path:
    return finetune(dataset, model, "loss.csv")


def run_folder(protocol: str, dataset: str, model: str, stage: str) -> Path:
    return RUNS / protocol / dataset / model / stage


def dataset_of(folder: Path) -> str:
    return folder.relative_to(RUNS).parts[1]


stagewise = partial(run_folder, "stagewise")
finetune = partial(run_folder, "finetune")
traps = partial(run_folder, "traps")
detection = partial(run_folder, "detection")
factcheck = partial(run_folder, "factcheck")
dialogue = partial(run_folder, "dialogue")
agents = partial(run_folder, "agents")
