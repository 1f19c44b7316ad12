"""Where things lie in a study folder. dvc.yaml names the same places."""

from pathlib import Path

PARAMS = Path("params.yaml")
CONFIG = Path("artifacts/config")
DATA = Path("artifacts/data")
RUNS = Path("artifacts/runs")
METRICS = Path("artifacts/metrics.parquet")
CURVES = Path("artifacts/curves.parquet")
REPORT = Path("reports/out")
STORE = Path(".replies/replies.sqlite")
SOURCES = Path(".sources")


def settings(*name: str) -> Path:
    return CONFIG / f"{'-'.join(name)}.json"


def link(*name: str) -> Path:
    """Leads to a file or folder that params.yaml names, or is a stand-in folder: DVC always depends on it."""
    return SOURCES / "-".join(name)


def stagewise(dataset: str, model: str, stage: str) -> Path:
    return RUNS / "stagewise" / dataset / model / stage
