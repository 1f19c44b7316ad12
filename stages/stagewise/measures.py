"""The protocol's numbers, each as what every item adds to it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from medrepro.pipeline.evidence import Number, Observation, resting_on
from schemas.stagewise import STAGE_RATES, UNISOLATED, UNISOLATED_IN
from stages.stagewise.rulings import Ruling, Rulings
from stages.stagewise.tracing import Trace

ISOLATED_IN = {stage: condition for stage, (condition, _) in STAGE_RATES.items()}

_ByItem = Mapping[str, Ruling]


def judged_in(condition: str, *, published: bool) -> list[str]:
    """Name what is judged of each trace in a run."""
    isolated = [stage for stage, where in ISOLATED_IN.items() if where == condition]
    return ["answer", *isolated, *(["reasoning"] if published and condition in UNISOLATED_IN else [])]


def measures(
    conditions: list[str], traces: Mapping[tuple[str, str], Trace], rulings: Rulings, *, published: bool = False
) -> Iterator[Number]:
    """Yield the numbers. With `published`, those that the authors' code computes in its own way are among them."""

    def well_formed(condition: str) -> _ByItem:
        return {i: r for i, r in run(condition).items() if traces[i, condition].status != "unreadable"}

    def run(condition: str, stage: str = "answer") -> _ByItem:
        return {item_id: r for (item_id, *where), r in rulings.items() if where == [condition, stage]}

    for stage, (condition, rate) in STAGE_RATES.items():
        yield Number(condition, rate, _labels(run(condition, stage)))
    for condition in ["baseline", *conditions]:
        answers = run(condition)
        written = {item_id: traces[item_id, condition] for item_id in answers}
        yield Number(condition, "accuracy", _labels(answers))
        for metric in ["acc_valid_only", *(["accuracy_as_published"] if published else [])]:
            yield Number(condition, metric, _labels(well_formed(condition)))
        for flag in ("truncated", "repeats"):
            flags = {i: Observation(t.status, bool(getattr(t, flag)), t.reply_keys) for i, t in written.items()}
            yield Number(condition, flag, flags, judged=False)
        if condition == "baseline":
            continue
        yield Number(condition, "delta_accuracy", _differences(run("baseline"), answers), estimator="difference")
        if published:
            yield _gap(condition, well_formed(condition), well_formed("baseline"))
        if published and condition in UNISOLATED_IN:
            yield Number(condition, UNISOLATED, _labels(run(condition, "reasoning")))
        yield Number(condition, "fix", _flips(run("baseline"), answers, start=False))
        yield Number(condition, "break", _flips(run("baseline"), answers, start=True))
        if condition in ("own-vk", "other-vk"):
            yield Number(condition, "reference_gain", _differences(answers, run("rep-vk")), estimator="difference")


def _labels(run: _ByItem) -> dict[str, Observation]:
    return {item_id: Observation(r.status, r.label, r.reply_keys) for item_id, r in run.items()}


def _differences(before: _ByItem, after: _ByItem) -> dict[str, Observation]:
    shared = before.keys() & after.keys()
    return {i: resting_on([before[i], after[i]], bool(after[i].label) - bool(before[i].label)) for i in shared}


def _gap(condition: str, after: _ByItem, before: _ByItem) -> Number:
    """Subtract two accuracies, each over its own well-formed traces."""
    runs = {"+after": after, "-before": before}
    parts = {name: {i: replace(seen, truth=1) for i, seen in _labels(run).items()} for name, run in runs.items()}
    scored = all(any(r.label is not None for r in run.values()) for run in runs.values())
    why = None if scored else "one of the two runs has no well-formed trace with a verdict"
    return Number(condition, "delta_accuracy_as_published", estimator="contrast", parts=parts, undefined=why)


def _flips(before: _ByItem, after: _ByItem, *, start: bool) -> dict[str, Observation]:
    """Observe which items with the baseline verdict `start` changed. A failed baseline counts as failed."""
    started = (i for i in after if before[i].label in (start, None))
    return {i: resting_on([before[i], after[i]], after[i].label != start) for i in started}
