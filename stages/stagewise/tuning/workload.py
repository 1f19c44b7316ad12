"""How many calls an adapter's training traces still need, in a rehearsal's scratch folder."""

from pathlib import Path

from medrepro.engines.pins import ADAPTER
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from medrepro.pipeline.workload import Workload
from schemas.finetune import Training
from schemas.stagewise import Drafts, FilterSettings, ReferenceSettings, Verdicts
from stages.stagewise.tuning import filter, finetune, reference
from stages.stagewise.workload import reference_workloads, waiting

_TRAINED = Path("trained")  # leads to the study's own adapters


def stand_in_for(adapters: list[str], trained: Path) -> None:
    """Files whose hash no reply has, so that every call of an adapter counts as needed until it proves current."""
    _TRAINED.symlink_to(trained)
    for adapter in adapters:
        for file in ADAPTER:
            write_text(paths.adapter(adapter) / file, adapter)


def rehearse_adapter(dataset: str, adapter: str) -> list[Workload]:
    reference.run(dataset, adapter)
    filter.run(dataset, adapter)
    unwritten = waiting(Drafts, paths.finetune(dataset, adapter, "train-reference") / "drafts.parquet")
    undecided = waiting(Verdicts, paths.finetune(dataset, adapter, "train-filter") / "verdicts.parquet")
    if not undecided:
        _take_if_current(dataset, adapter)
    return _workloads(dataset, adapter, len(unwritten), len(undecided))


def _take_if_current(dataset: str, adapter: str) -> None:
    try:
        files = {name: (_TRAINED / adapter / name).resolve(strict=True) for name in ADAPTER}
        trained = Training.read(_TRAINED / adapter / finetune.TRAINING)
    except (OSError, MedreproError):  # it is not trained yet
        return
    if trained.recipe == finetune.recipe_of(dataset, adapter).digest():
        for name, file in files.items():
            (paths.adapter(adapter) / name).unlink()
            (paths.adapter(adapter) / name).symlink_to(file)


def unseen_adapter(dataset: str, adapter: str, items: int) -> list[Workload]:
    return _workloads(dataset, adapter, items, items)


def _workloads(dataset: str, adapter: str, unwritten: int, undecided: int) -> list[Workload]:
    writer = ReferenceSettings.read(paths.settings("train-reference", adapter)).writer
    judging = FilterSettings.read(paths.settings("train-filter"))
    source, out = (paths.finetune(dataset, adapter, stage) for stage in ("train-reference", "train-filter"))
    return reference_workloads(adapter, writer, source, unwritten, judging, out, undecided)
