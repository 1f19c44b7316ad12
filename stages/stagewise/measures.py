"""The protocol's numbers, each as what every item adds to it."""

from collections.abc import Iterator, Mapping

from medrepro.pipeline.evidence import Number, Observation, resting_on
from schemas.stagewise import STAGE_RATES
from stages.stagewise.rulings import Ruling, Rulings
from stages.stagewise.tracing import Trace

ISOLATED_IN = {stage: condition for stage, (condition, _) in STAGE_RATES.items()}

_ByItem = Mapping[str, Ruling]


def measures(conditions: list[str], traces: Mapping[tuple[str, str], Trace], rulings: Rulings) -> Iterator[Number]:
    def run(condition: str, stage: str = "answer") -> _ByItem:
        return {item_id: r for (item_id, *where), r in rulings.items() if where == [condition, stage]}

    for stage, (condition, rate) in STAGE_RATES.items():
        yield Number(condition, rate, _labels(run(condition, stage)))
    for condition in ["baseline", *conditions]:
        answers = run(condition)
        written = {item_id: traces[item_id, condition] for item_id in answers}
        yield Number(condition, "accuracy", _labels(answers))
        valid = {item_id: r for item_id, r in answers.items() if written[item_id].status != "unreadable"}
        yield Number(condition, "acc_valid_only", _labels(valid))
        for flag in ("truncated", "repeats"):
            flags = {i: Observation(t.status, bool(getattr(t, flag)), t.reply_keys) for i, t in written.items()}
            yield Number(condition, flag, flags, judged=False)
        if condition == "baseline":
            continue
        yield Number(condition, "delta_accuracy", _differences(run("baseline"), answers), estimator="difference")
        yield Number(condition, "fix", _flips(run("baseline"), answers, start=False))
        yield Number(condition, "break", _flips(run("baseline"), answers, start=True))
        if condition in ("own-vk", "other-vk"):
            yield Number(condition, "reference_gain", _differences(answers, run("rep-vk")), estimator="difference")


def _labels(run: _ByItem) -> dict[str, Observation]:
    return {item_id: Observation(r.status, r.label, r.reply_keys) for item_id, r in run.items()}


def _differences(before: _ByItem, after: _ByItem) -> dict[str, Observation]:
    shared = before.keys() & after.keys()
    return {i: resting_on([before[i], after[i]], bool(after[i].label) - bool(before[i].label)) for i in shared}


def _flips(before: _ByItem, after: _ByItem, *, start: bool) -> dict[str, Observation]:
    """Observe which items with the baseline verdict `start` changed. A failed baseline counts as failed."""
    started = (i for i in after if before[i].label in (start, None))
    return {i: resting_on([before[i], after[i]], after[i].label != start) for i in started}
