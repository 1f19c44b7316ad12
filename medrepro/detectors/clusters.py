"""Grouping answers by meaning, from an NLI model's verdicts on pairs of them."""

from collections.abc import Generator, Sequence
from typing import Literal

Rule = Literal["strict", "loose"]

_TOLERATED = {"strict": {"entailment"}, "loose": {"entailment", "neutral"}}
_INITIALS = {"E": "entailment", "N": "neutral", "C": "contradiction"}


def clustering(count: int, rule: Rule) -> Generator[tuple[int, int], str, list[int]]:
    """Yield (premise, hypothesis) positions, be sent the verdict on each, and return every text's cluster id.

    Two texts are equivalent under "strict" if each entails the other, and under "loose" if one entails the other
    and neither contradicts. A text with no cluster opens one and takes every later equivalent text into it, even
    from another cluster, as the published code does.
    """
    if rule not in _TOLERATED:
        raise ValueError(f"the rule must be 'strict' or 'loose', not {rule!r}")
    if count < 0:
        raise ValueError(f"cannot cluster {count} texts")
    ids: dict[int, int] = {}
    opened = 0
    for first in range(count):
        if first in ids:
            continue
        ids[first] = opened
        for later in range(first + 1, count):
            if (yield from _equivalent(first, later, rule)):
                ids[later] = opened
        opened += 1
    return [ids[text] for text in range(count)]


def cluster(verdicts: Sequence[Sequence[str]], rule: Rule) -> list[int]:
    """`clustering` of a full table: `verdicts[premise][hypothesis]` is a label, or its initial (E, N or C)."""
    if any(len(row) != len(verdicts) for row in verdicts):
        raise ValueError("verdicts must be square: one row and one column for each text")
    steps = clustering(len(verdicts), rule)
    try:
        premise, hypothesis = next(steps)
        while True:
            premise, hypothesis = steps.send(verdicts[premise][hypothesis])
    except StopIteration as end:
        return list(end.value)


def _equivalent(first: int, second: int, rule: Rule) -> Generator[tuple[int, int], str, bool]:
    forward = _label((yield first, second))
    if forward not in _TOLERATED[rule]:
        return False
    backward = _label((yield second, first))
    return backward in _TOLERATED[rule] and "entailment" in (forward, backward)


def _label(verdict: str) -> str:
    label = _INITIALS.get(verdict, str(verdict).lower())
    if label not in _INITIALS.values():
        raise ValueError(f"a verdict is entailment, neutral or contradiction, not {verdict!r}")
    return label
