"""The protocol's numbers, each as what every case adds to it. A case counts if all its eight dialogues finished."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import fsum

from medrepro.pipeline.evidence import Number, Observation
from schemas.dialogue import CONDITIONS, EFFECTS, KINDS, POOLED, Condition
from stages.dialogue.conversation import Turn
from stages.dialogue.scores import Dialogue, Score

_NODES = ("n1", "n2", "n3", "n4", "n5", "accuracy")
_TESTED_BY = {"n1": "omission", "n2": "omission", "n3": "contradiction"}
_UNTRACED = "no dialogue has a claim and four readable turns"
_NO_EARLY_CLAIM = "no traced dialogue has an unsupported claim before turn 4"
_WHY_EMPTY = {
    "n4": "the diagnosis was always right before the results came",
    "regression": "the diagnosis was never right before the results came",
    "initiation": _UNTRACED,
    "first_turn": "no traced dialogue has an unsupported claim",
    "propagation": _NO_EARLY_CLAIM,
    "anchoring": _NO_EARLY_CLAIM,
    "suppression": "no traced dialogue has an unsupported claim in turn 2",
    "induction": _UNTRACED,
    "silent_hallucination": _UNTRACED,
}
_UNBOUNDED = {"first_turn": "position", "induction": "count", "claims_per_turn": "count"}  # and their estimators

Dialogues = Mapping[Condition, Dialogue]
Rule = Callable[[Dialogues], Score]


@dataclass(frozen=True)
class Case:
    item_id: str
    kind: str
    dialogues: Dialogues  # those that finished
    keys: list[str]


def measures(cases: Sequence[Case]) -> Iterator[Number]:
    for condition in CONDITIONS:
        for metric in (*_NODES, "regression"):
            yield _number(cases, condition.name, metric, partial(_summed, metric, [condition]), "rate")
    for metric in ("accuracy", "n5", "traced", *_WHY_EMPTY):
        yield _number(cases, POOLED, metric, partial(_summed, metric, CONDITIONS))
    for metric in _TESTED_BY:
        yield _number(cases, POOLED, f"{metric}_paired", partial(_paired, metric))
    yield _number(cases, POOLED, "own_gaps", partial(_summed, "gaps", CONDITIONS[:1]))
    yield _number(cases, POOLED, "readable", partial(_per_reply, lambda turn, _: turn.reading.readable))
    yield _number(cases, POOLED, "truncated", partial(_per_reply, lambda turn, _: turn.reply.finish_reason == "length"))
    yield _number(cases, POOLED, "claims_per_turn", partial(_per_reply, lambda _, claims: claims))
    yield from _of_contradiction(cases)
    for name, switches in EFFECTS.items():
        yield from (_effect(cases, name, metric, switches) for metric in _NODES)


def _sides(switches: Sequence[str]) -> tuple[list[Condition], list[Condition]]:
    """Split the conditions by whether one switch is on or off, or by whether two switches agree or differ."""
    plus = [c for c in CONDITIONS if sum(not getattr(c, switch) for switch in switches) % 2 == 0]
    return plus, [condition for condition in CONDITIONS if condition not in plus]


def _summed(metric: str, conditions: Iterable[Condition], dialogues: Dialogues) -> Score:
    scores = [score for c in conditions if (score := dialogues[c].scores[metric]).out_of]
    turns = [turn for score in scores for turn in score.turns]
    return Score(fsum(score.value for score in scores), sum(score.out_of for score in scores), turns)


def _paired(metric: str, dialogues: Dialogues) -> Score:
    """Score each stressed dialogue and its twin by the lower of the two, so that no constant reply passes."""
    twins = zip(*_sides([_TESTED_BY[metric]]), strict=True)
    lower = [min(dialogues[condition].scores[metric].value for condition in pair) for pair in twins]
    return Score(fsum(lower), len(lower), _summed(metric, CONDITIONS, dialogues).turns)


def _per_reply(count: Callable[[Turn, int], float], dialogues: Dialogues) -> Score:
    """Sum `count(turn, number of its claims)` over the turns. A turn that conditions share counts once."""
    replies = {
        turn.reply.key: (turn, sum(claim.turn == number for claim in dialogue.claims))
        for dialogue in dialogues.values()
        for number, turn in enumerate(dialogue.turns, 1)
    }
    return Score(sum(count(*reply) for reply in replies.values()), len(replies), [t for t, _ in replies.values()])


def _observed(cases: Iterable[Case], rule: Rule) -> dict[str, Observation]:
    items = {}
    for case in cases:
        if len(case.dialogues) < len(CONDITIONS):
            items[case.item_id] = Observation("failed", None, case.keys)
        elif (score := rule(case.dialogues)).out_of:
            status = "ok" if all(turn.reading.readable for turn in score.turns) else "unreadable"
            keys = list(dict.fromkeys(turn.reply.key for turn in score.turns))
            items[case.item_id] = Observation(status, score.value, keys, score.out_of)
    return items


def _why_empty(metric: str, cases: Iterable[Case], items: Mapping[str, Observation]) -> str | None:
    finished = any(len(case.dialogues) == len(CONDITIONS) for case in cases)
    return _WHY_EMPTY.get(metric) if finished and all(seen.status == "failed" for seen in items.values()) else None


def _number(cases: Sequence[Case], condition: str, metric: str, rule: Rule, estimator: str = "ratio") -> Number:
    items, estimator = _observed(cases, rule), _UNBOUNDED.get(metric, estimator)
    why = _why_empty(metric, cases, items)
    return Number(condition, metric, items, estimator=estimator, judged=False, undefined=why)


def _contrast(cases: Sequence[Case], name: str, metric: str, cells: Mapping[str, list[Condition]]) -> Number:
    """Make a contrast of ratios whose denominators differ. Each cell's name starts with its sign."""
    parts = {part: _observed(cases, partial(_summed, metric, some)) for part, some in cells.items()}
    empty = (f"in {part[1:]}, {why}" for part, items in parts.items() if (why := _why_empty(metric, cases, items)))
    estimator = "count_contrast" if metric in _UNBOUNDED else "contrast"
    return Number(name, f"{metric}_effect", estimator=estimator, judged=False, parts=parts, undefined=next(empty, None))


def _effect(cases: Sequence[Case], name: str, metric: str, switches: Sequence[str]) -> Number:
    plus, minus = _sides(switches)
    if metric == "n4":
        return _contrast(cases, name, metric, {("+" if c in plus else "-") + c.name: [c] for c in CONDITIONS})

    def difference(dialogues: Dialogues) -> Score:
        on, off = _summed(metric, plus, dialogues), _summed(metric, minus, dialogues)
        return Score((on.value - off.value) / len(plus), 1, [*on.turns, *off.turns])

    # Only omission acts before turn 3, so the other effects on turn 2 are exactly 0, with no doubt to show.
    certain = metric in ("n1", "n2") and name != "omission"
    return _number(cases, name, f"{metric}_effect", difference, "mean" if certain else "difference")


def _of_contradiction(cases: Sequence[Case]) -> Iterator[Number]:
    on, off = _sides(["contradiction"])
    for metric in ("suppression", "induction"):
        for name, some in {"c1": on, "c0": off}.items():
            yield _number(cases, name, metric, partial(_summed, metric, some))
        yield _contrast(cases, "contradiction", metric, {"+c1": on, "-c0": off})
    rules: dict[str, Rule] = {
        "n3_on": partial(_summed, "n3", on),
        "n3_off": partial(_summed, "n3", off),
        "n3_paired": partial(_paired, "n3"),
    }
    for kind in KINDS:
        some_cases = [case for case in cases if case.kind == kind]
        for metric, rule in rules.items():
            number = _number(some_cases, kind, metric, rule)
            yield number if some_cases else replace(number, undefined="no case drew this kind")
