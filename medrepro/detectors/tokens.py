"""Detectors that read one answer's token distributions. They take its valid tokens: all but the special ones."""

import math
from statistics import mean, pstdev  # exact, so equal numbers have that mean and no spread

from numpy.typing import ArrayLike

from medrepro.detectors.arithmetic import ROUNDING, floats, surprisals


def avgprob(logprobs: ArrayLike) -> float | None:
    """The mean of -ln p, whatever its published name suggests. Infinite if a token had probability 0."""
    values = surprisals(logprobs)
    return mean(values) if values else None


def maxprob(logprobs: ArrayLike) -> float | None:
    """-ln p of the least probable token. Infinite if it had probability 0."""
    return max(surprisals(logprobs), default=None)


def logprob_sd(logprobs: ArrayLike) -> float | None:
    """Compute the population standard deviation of the tokens' log-probabilities, which divides by their number.

    It is 0 for one token, None for no token, and infinite if a token had probability 0.
    """
    values = surprisals(logprobs)
    if math.inf in values:
        return math.inf
    return pstdev(values) if values else None


def avgent(entropies: ArrayLike) -> float | None:
    """The mean entropy of the distributions that the tokens were drawn from."""
    values = _entropies(entropies)
    return mean(values) if values else None


def maxent(entropies: ArrayLike) -> float | None:
    """The largest entropy among the distributions that the tokens were drawn from."""
    return max(_entropies(entropies), default=None)


def _entropies(entropies: ArrayLike) -> list[float]:
    values = floats(entropies, "entropies")
    if not all(-ROUNDING <= value < math.inf for value in values):
        raise ValueError("entropies must be finite and not negative")
    return [value if value > 0 else 0.0 for value in values]
