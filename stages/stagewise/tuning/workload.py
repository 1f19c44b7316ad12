"""How many calls an adapter's training traces still need, in a dry run's scratch folder."""

from collections.abc import Sequence

from medrepro.engines.pins import ADAPTER
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Step, Unseen
from medrepro.pipeline.workload import Workload
from medrepro.tuning.keeping import TRAINING
from schemas.finetune import Training
from schemas.stagewise import StagewiseParams
from stages.stagewise.tuning import finetune
from stages.stagewise.workload import reference_workloads


def workloads(steps: Sequence[Step[StagewiseParams]], unseen: Unseen) -> list[Workload]:
    found = []
    for adapter in dict.fromkeys(step.model for step in steps):
        reference, filtering, _ = (step for step in steps if step.model == adapter)
        entry, items = reference.params.finetune[adapter], None
        if unseen is None:
            reference.run()
            filtering.run()
        else:
            items = min(rows := unseen.get(entry.split, 0), entry.limit or rows)
        counted, undecided = reference_workloads(reference, filtering, items)
        if unseen is None and not undecided:
            _take_if_current(entry.dataset, adapter)
        found += counted
    return found


def _take_if_current(dataset: str, adapter: str) -> None:
    """Put the study's adapter in place of its stand-in, if training it again would give the same one."""
    try:
        files = {name: (paths.TRAINED / adapter / name).resolve(strict=True) for name in ADAPTER}
        trained = Training.read(paths.TRAINED / adapter / TRAINING)
    except (OSError, MedreproError):  # it is not trained yet
        return
    if trained.recipe == finetune.recipe_of(dataset, adapter).digest():
        for name, file in files.items():
            (paths.adapter(adapter) / name).unlink()
            (paths.adapter(adapter) / name).symlink_to(file)
