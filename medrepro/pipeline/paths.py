"""Where things lie in a study folder."""

import re
from contextvars import ContextVar
from functools import partial
from pathlib import Path

PARAMS = Path("params.yaml")
PIPELINE = Path("dvc.yaml")
LOCK = Path("dvc.lock")
PIN = Path("medrepro-version.txt")
CONFIG = Path("artifacts/config")
POLICY = CONFIG / "conduct.json"
CODE = Path("artifacts/code")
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
BATCH_FAILURES = Path(".replies/batch-failures.json")
JPEGS = Path(".replies/jpeg")  # copies of images, for a protocol whose authors sent those
DRAWS = Path(".replies/draws")  # of `medrepro review export`, until their labels come back
LAST_ERROR = Path(".replies/last-error.txt")
LAST_REPORT = Path(".replies/last-good-report")
SOURCES = Path(".sources")
TRAINED = Path("trained")  # in a dry run's folder, it leads to the study's own adapters

repeat: ContextVar[int | None] = ContextVar("repeat", default=None)  # the one that is being run, counted from 1
_SHARED = ("floors", "references")  # these stand for the model in the outputs that all repeats share


def settings(*name: str) -> Path:
    return CONFIG / f"{'-'.join(name)}.json"


def fingerprint(settings_file: Path) -> Path:
    """Return the list of the code that the stage with these settings runs."""
    return CODE / settings_file.name


def authors_prompts(protocol: str) -> Path:
    """Return the prompts of a paper's authors. They are pinned by a hash in the code, so no stage has to watch them."""
    return CONFIG / f"{protocol}.authors.json"


def wordings(dataset: str) -> Path:
    return stagewise(dataset, "references", "reference") / "wordings.parquet"


def own_protocol(name: str) -> Path:
    return Path("protocols", f"{name}.py")


def link(*name: str) -> Path:
    """Return the link to a file or folder that params.yaml names. If it names none, a stand-in folder lies there."""
    return SOURCES / "-".join(name)


def adapter(model: str) -> Path:
    """Return the folder of an adapter that the study trains. Other models have a stand-in, for DVC to depend on."""
    return ADAPTERS / model


def loss(dataset: str, model: str) -> Path:
    return finetune(dataset, model, "loss.csv")


def run_folder(protocol: str, dataset: str, model: str, stage: str) -> Path:
    """Return the folder of a stage's output, in the repeat that is being run."""
    return in_repeat(RUNS / protocol / dataset / model / stage, 1 if model in _SHARED else repeat.get() or 1)


def in_repeat(folder: Path, number: int) -> Path:
    return folder if number == 1 else folder / f"repeat-{number}"


def repeat_of(file: Path) -> int:
    """Return the repeat that wrote a file."""
    found = re.fullmatch(r"repeat-(\d+)", file.parent.name)
    return int(found[1]) if found else 1


def stage_folder(folder: Path) -> Path:
    """Return the folder of a stage's output, given that of any of its repeats."""
    return folder if repeat_of(folder / "file") == 1 else folder.parent


def dataset_of(folder: Path) -> str:
    return folder.relative_to(RUNS).parts[1]


qa = partial(run_folder, "qa")
stagewise = partial(run_folder, "stagewise")
finetune = partial(run_folder, "finetune")
traps = partial(run_folder, "traps")
detection = partial(run_folder, "detection")
factcheck = partial(run_folder, "factcheck")
dialogue = partial(run_folder, "dialogue")
agents = partial(run_folder, "agents")
