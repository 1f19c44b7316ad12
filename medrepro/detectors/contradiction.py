"""SelfCheckGPT-NLI: how much the sampled answers contradict each sentence of the primary one."""

import re
from collections.abc import Mapping, Sequence
from statistics import mean

_CLASSES = ("entailment", "contradiction")


def sentences(text: str) -> list[str]:
    """Split after each full stop, question mark or exclamation mark that whitespace follows."""
    return [sentence for sentence in re.split(r"(?<=[.!?])\s+", text.strip()) if sentence]


def selfcheck(probabilities: Sequence[Sequence[Mapping[str, float]]]) -> float | None:
    """The mean of contradiction / (contradiction + entailment).

    `probabilities[sentence][sample]` maps labels to probabilities for the pair (sentence, whole sample), in that
    order. None without a sentence or a sample, or if some pair gives both labels probability 0.
    """
    if len({len(row) for row in probabilities}) > 1:
        raise ValueError("every sentence must be held against the same number of samples")
    pairs = [_both(pair) for row in probabilities for pair in row]
    if not pairs or (0, 0) in pairs:
        return None
    return mean(against / (against + support) for support, against in pairs)


def _positions(labels: Sequence[str]) -> list[int]:
    names = [label.lower() for label in labels]
    if any(names.count(name) != 1 for name in _CLASSES):
        raise ValueError(f"the labels {list(labels)} must name 'entailment' and 'contradiction', once each")
    return [names.index(name) for name in _CLASSES]


def _both(pair: Mapping[str, float]) -> tuple[float, float]:
    values = [float(value) for value in pair.values()]
    if not all(0 <= value <= 1 for value in values):
        raise ValueError(f"{dict(pair)} are not probabilities")
    support, against = _positions(list(pair))
    return values[support], values[against]
