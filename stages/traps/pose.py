"""A data set's trials, which every model gets alike, and what rules that never look at the image score on them."""

import sys

from medrepro.files.tables import write_table
from medrepro.pipeline import paths
from medrepro.pipeline.evidence import write_evidence
from schemas.results import FLOORS
from schemas.traps import Gaps, PoseSettings, Trials, condition_of
from stages.traps.derived import derived
from stages.traps.measures import floors
from stages.traps.released import released
from stages.traps.trials import ARMS, clusters, read_conditions, shuffled


def run(dataset: str) -> None:
    settings = PoseSettings.read(paths.settings("pose", dataset))
    out = paths.traps(dataset, FLOORS, "pose")
    trials, gaps = [], []
    for task, posed in derived(dataset, settings, out) if settings.derived else released(dataset, settings):
        orders = {False: [trial for _, trial in posed.trials]}
        if settings.shuffle and task != "report":
            orders[True] = [shuffled(trial, settings.seed, pair) for pair, trial in posed.trials]
        counts = {arm: sum(trial.arm == arm for trial in orders[False]) for arm in ARMS}
        empty = [arm for arm in (["h"] if task == "report" else ARMS) if not counts[arm]]
        for is_shuffled, ordered in orders.items():
            name = {"condition": condition_of(task, derived=settings.derived, shuffled=is_shuffled)}
            trials += [vars(trial) | name for trial in ordered]
            gaps += [name | {"arm": arm, "task": task, "reason": posed.why_none[arm]} for arm in empty]
        why = f" ({posed.why_none[empty[0]]})" if empty else ""
        print(f"{dataset}, {task}: {counts['h']} traps, {counts['b']} controls{why}", file=sys.stderr)
    write_table(Trials, trials, out / "trials.parquet")
    write_table(Gaps, gaps, out / "gaps.parquet")
    conditions = read_conditions(out)
    write_evidence((number for c in conditions for number in floors(c)), clusters(conditions), None, out)
