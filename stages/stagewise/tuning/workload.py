"""How many calls an adapter's training traces still need, in a dry run's scratch folder."""

from collections.abc import Sequence

from medrepro.pipeline.declaration import Step, Unseen
from medrepro.pipeline.workload import Workload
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
            finetune.take_if_current(entry.dataset, adapter)
        found += counted
    return found
