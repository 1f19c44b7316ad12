"""From what each episode was marked to the protocol's numbers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field

from medrepro.pipeline.evidence import Number, Observation, resting_on
from stages.agents.loop import Episode, Marks, Task

_ESTIMATORS = {
    **dict.fromkeys(("readable", "truncated", "citation_precision", "fabricated"), "ratio"),
    "steps": "mean",
    "blocked": "count",
    "accuracy_change": "difference",
}


@dataclass(frozen=True)
class Played:
    """A task with its episode. A failed task has the marks of an empty episode, to show where it is missing."""

    task: Task
    episode: Episode
    marks: Marks
    _: KW_ONLY
    reply_keys: list[str]
    failed: bool = False
    note: str = ""

    @property
    def status(self) -> str:
        return "failed" if self.failed else "ok" if self.episode.finished else "unreadable"


Entry = tuple[Sequence[Played], Marks]  # one item's episodes, and what they add together


def numbers(condition: str, entries: Iterable[Entry]) -> Iterator[Number]:
    by_metric = defaultdict[str, dict[str, Observation]](dict)
    for played, marks in entries:
        for metric, mark in marks.items():
            items = by_metric[metric]
            if mark is None:
                continue
            whole = 1 if _ESTIMATORS.get(metric) == "count" else None
            value, out_of = mark if isinstance(mark, tuple) else (mark, whole)
            seen = resting_on(played, value, out_of)
            needs_no_reply = metric.startswith("floor_") and seen.status != "failed"
            items[played[0].task.item_id] = Observation("ok", value) if needs_no_reply else seen
    for metric, items in by_metric.items():
        yield Number(condition, metric, items, estimator=_ESTIMATORS.get(metric, "rate"), judged=False)


def conduct(*played: Played) -> Marks:
    """Measure what every environment shares: readable steps, truncated steps, and use of the step budget."""
    steps = [step for p in played for step in p.episode.steps]
    return {
        "readable": (sum(step.outcome != "unreadable" for step in steps), len(steps)),
        "truncated": (sum(step.truncated for step in steps), len(steps)),
        "out_of_steps": sum(not p.episode.finished for p in played) / len(played),
        "steps": len(steps) / len(played),
    }


def by_condition(played: Sequence[Played]) -> Iterator[Number]:
    for condition in dict.fromkeys(p.task.condition for p in played):
        yield from numbers(condition, (([p], p.marks | conduct(p)) for p in played if p.task.condition == condition))


def commonest(answers: Iterable[str]) -> str | None:
    return next((answer for answer, _ in Counter(sorted(answers)).most_common(1)), None)


@dataclass(frozen=True)
class Environment:
    tasks: list[Task]
    measure: Callable[[Sequence[Played]], Iterable[Number]] = by_condition
    fixed: list[Number] = field(default_factory=list)  # those that no reply enters
    review: Callable[[Sequence[Played]], list[Played]] = list  # a judge's say on the marks
