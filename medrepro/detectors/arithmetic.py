"""Checked inputs, and sums that do not depend on their order: rounding noise would break ties in an AUC."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

ROUNDING = 1e-4  # how far past zero a log-probability or an entropy may stray


def floats(values: ArrayLike, name: str) -> list[float]:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat list of numbers, not of shape {array.shape}")
    if np.isnan(array).any():
        raise ValueError(f"{name} hold NaN or None")
    return list(array.tolist())


def indices(values: ArrayLike, name: str) -> list[int]:
    numbers = floats(values, name)
    if not all(number >= 0 and number.is_integer() for number in numbers):
        raise ValueError(f"{name} must be whole numbers from 0")
    return [int(number) for number in numbers]


def surprisals(logprobs: ArrayLike) -> list[float]:
    """Minus each log-probability: from 0.0 to infinity."""
    numbers = floats(logprobs, "log-probabilities")
    if numbers and max(numbers) > ROUNDING:
        raise ValueError(f"a log-probability cannot be {max(numbers)}; are these logits or probabilities?")
    return [-number if number < 0 else 0.0 for number in numbers]


def relative_weights(logits: Sequence[float]) -> list[float]:
    """Proportional to exp(logit), the largest being 1. At least one logit is finite."""
    top = max(logits)
    return [math.exp(logit - top) for logit in logits]


def softmax(logits: Sequence[float]) -> list[float]:
    weights = relative_weights(logits)
    total = math.fsum(weights)
    return [weight / total for weight in weights]


def entropy(probabilities: Iterable[float]) -> float:
    return math.fsum(-p * math.log(p) for p in probabilities if 0 < p < 1)


def prime_factors(number: int) -> Iterator[int]:
    """With repeats: 12 gives 2, 2 and 3."""
    for factor in range(2, number + 1):
        while number % factor == 0:
            number //= factor
            yield factor
