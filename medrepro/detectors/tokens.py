"""Detectors that read one answer's token distributions. They take its valid tokens: all but the special ones."""

import math
from collections.abc import Iterable
from statistics import mean  # exact, so the mean of equal numbers is that number

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medrepro.detectors.arithmetic import ROUNDING, entropy, floats, indices, surprisals

_MOST_MASS = 1.05  # log-probabilities in half precision can add up to a little over 1


def avgprob(logprobs: ArrayLike) -> float | None:
    """The mean of -ln p, whatever its published name suggests. Infinite if a token had probability 0."""
    values = surprisals(logprobs)
    return mean(values) if values else None


def maxprob(logprobs: ArrayLike) -> float | None:
    """-ln p of the least probable token. Infinite if it had probability 0."""
    return max(surprisals(logprobs), default=None)


def avgent(entropies: ArrayLike) -> float | None:
    """The mean entropy of the distributions that the tokens were drawn from."""
    values = _entropies(entropies)
    return mean(values) if values else None


def maxent(entropies: ArrayLike) -> float | None:
    """The largest entropy among the distributions that the tokens were drawn from."""
    return max(_entropies(entropies), default=None)


def token_statistics(
    logits: ArrayLike, token_ids: ArrayLike, special_ids: Iterable[int]
) -> tuple[list[float], list[float]]:
    """Each valid token's log-probability and entropy, from raw logits (steps x vocabulary)."""
    steps, tokens, special = np.asarray(logits), indices(token_ids, "token ids"), {int(id_) for id_ in special_ids}
    if steps.shape[:1] != (len(tokens),) or (tokens and steps.ndim != 2):
        raise ValueError(f"{len(tokens)} tokens need one row of logits each, not logits of shape {steps.shape}")
    found = [
        _step(np.asarray(row, dtype=np.float64), token)
        for row, token in zip(steps, tokens, strict=True)
        if token not in special
    ]
    return [logprob for logprob, _ in found], [spread for _, spread in found]


def topk_entropy(top_logprobs: ArrayLike) -> float | None:
    """A lower bound on one step's entropy: the tokens that are not listed count as one outcome."""
    probabilities = [math.exp(-value) for value in surprisals(top_logprobs)]
    mass = math.fsum(probabilities)
    if mass > _MOST_MASS:
        raise ValueError(f"these probabilities add up to {mass:.3g}, so they are not those of one step")
    return entropy([*probabilities, 1 - mass]) if probabilities else None


def _entropies(entropies: ArrayLike) -> list[float]:
    values = floats(entropies, "entropies")
    if not all(-ROUNDING <= value < math.inf for value in values):
        raise ValueError("entropies must be finite and not negative")
    return [value if value > 0 else 0.0 for value in values]


def _step(logits: NDArray[np.float64], token: int) -> tuple[float, float]:
    if token >= len(logits):
        raise ValueError(f"token {token} is outside a vocabulary of {len(logits)}")
    if not math.isfinite(top := logits.max()):
        raise ValueError("a step's logits hold NaN or +inf, or are all -inf")
    below = np.sort(logits[logits > -math.inf] - top)
    weights = np.exp(below)
    others = weights[:-1].sum()  # kept apart from the top token's 1, so that near-certain steps still differ
    normaliser = math.log1p(others)
    logprob = logits[token] - top - normaliser
    return float(logprob) + 0.0, float(normaliser - (weights * below).sum() / (1 + others))
