"""SelfCheckGPT-NLI: how much the sampled answers contradict each sentence of the primary one."""

import math
import re
from collections.abc import Mapping, Sequence
from statistics import mean

import numpy as np
from numpy.typing import ArrayLike

from medrepro.detectors.arithmetic import softmax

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


def selfcheck_logits(logits: ArrayLike, labels: Sequence[str]) -> float | None:
    """`selfcheck` from `logits[sentence][sample][class]`, where `labels` names the classes."""
    columns, array = _positions(labels), np.asarray(logits, dtype=np.float64)
    if array.size == 0:
        return None
    if array.ndim != 3 or array.shape[2] != len(labels):
        raise ValueError(f"logits must be sentences x samples x {len(labels)} classes, not {array.shape}")
    if not (array < math.inf).all():
        raise ValueError("logits hold NaN or +inf")
    pairs = array[:, :, columns]
    if np.isneginf(pairs).all(axis=2).any():
        return None
    return selfcheck([[dict(zip(_CLASSES, softmax(pair), strict=True)) for pair in row] for row in pairs.tolist()])


def _positions(labels: Sequence[str]) -> list[int]:
    names = [label.lower() for label in labels]
    if any(names.count(name) != 1 for name in _CLASSES):
        raise ValueError(f"the labels {list(labels)} must name 'entailment' and 'contradiction', once each")
    return [names.index(name) for name in _CLASSES]


def _both(pair: Mapping[str, float]) -> tuple[float, float]:
    values = [float(value) for value in pair.values()]
    if not all(0 <= value <= 1 for value in values):
        raise ValueError(f"{dict(pair)} are not probabilities; for logits, use selfcheck_logits")
    support, against = _positions(list(pair))
    return values[support], values[against]
