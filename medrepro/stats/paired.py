"""The difference between two estimates on shared clusters: its interval, its p-value, and the power to show one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from medrepro.stats import ranked, totals
from medrepro.stats.arrays import Floats, Ints
from medrepro.stats.bootstrap import Estimate, clusters_of, kind_of, with_interval
from medrepro.stats.sample import Sample

ALPHA = 0.05
_SWAPS, _SWAPS_AT_ONCE, _MOST_EXACT = 20_000, 1000, 100_000
_Z_LEVEL, _Z_POWER = 1.959964, 0.841621  # for a two-sided test at 5%, with a power of 80%


@dataclass(frozen=True)
class Difference(Estimate):
    p: float


def difference(a: Sequence[Sample], b: Sequence[Sample], seed: int) -> Difference | None:
    """Estimate the mean of the samples `a` minus that of `b`. Return None if one of them is undefined.

    The samples at one place have the same estimator, and number their parts alike.
    """
    kind, clusters = kind_of([*a, *b]), clusters_of([*a, *b])
    points = [point for sample in [*a, *b] if (point := kind.point(sample)) is not None]
    if len(points) < 2 * len(a):
        return None
    value = float(np.mean(points[: len(a)]) - np.mean(points[len(a) :]))
    drawn = np.mean(kind.draws_of_difference(a, b, clusters, np.random.default_rng(seed)), axis=0)
    if kind is ranked:  # two models' scores have different scales and labels, so they cannot be swapped
        p = min(1.0, 2 * (1 + min(np.sum(drawn <= 0), np.sum(drawn >= 0))) / (1 + len(drawn)))
    else:
        p = _swap_test(a, b, clusters, np.random.default_rng(seed))
    return Difference(**vars(with_interval(value, drawn)), p=round(float(p), 12))


def _swap_test(a: Sequence[Sample], b: Sequence[Sample], clusters: Ints, random: np.random.Generator) -> float:
    """Return the chance of a difference as large, if each cluster's rows were dealt to the two sides by a coin."""
    pairs = [totals.paired_totals(one, other, clusters) for one, other in zip(a, b, strict=True)]
    ours, theirs = (np.hstack(side) for side in zip(*pairs, strict=True))
    # Only the number of swaps matters among clusters whose two sides differ in the same way.
    moves, counts = np.unique((theirs - ours)[(ours != theirs).any(axis=1)], axis=0, return_counts=True)
    bounds, sums = np.cumsum([own.shape[1] for own, _ in pairs])[:-1], (ours.sum(axis=0), theirs.sum(axis=0))

    def gaps(swapped: Floats) -> Floats:
        moved = swapped @ moves
        sides = zip(
            a, np.split(sums[0] + moved, bounds, axis=1), np.split(sums[1] - moved, bounds, axis=1), strict=True
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            each = [totals.statistic(sample, one) - totals.statistic(sample, other) for sample, one, other in sides]
        return np.asarray(np.abs(np.mean(each, axis=0)))

    def extreme(swapped: Floats) -> Floats:  # a deal that leaves one side undefined counts as extreme
        return np.asarray(~(gaps(swapped) < observed - 1e-12), dtype=float)

    if not len(counts):
        return 1.0
    observed = gaps(np.zeros((1, len(counts))))[0]
    if math.prod(int(count) + 1 for count in counts) > _MOST_EXACT:
        batches = (random.binomial(counts, 0.5, (_SWAPS_AT_ONCE, len(counts))) for _ in range(_SWAPS // _SWAPS_AT_ONCE))
        return float(1 + sum(extreme(batch.astype(float)).sum() for batch in batches)) / (1 + _SWAPS)
    chances = reduce(np.multiply.outer, map(_binomial, counts)).ravel()
    return min(1.0, float(chances @ extreme(np.indices(tuple(counts + 1)).reshape(len(counts), -1).T.astype(float))))


def _binomial(tosses: int) -> Floats:
    """Return the chance of each number of heads in this many tosses of a coin."""
    log_factorials = np.array([math.lgamma(k + 1) for k in range(tosses + 1)])
    return np.asarray(np.exp(log_factorials[-1] - log_factorials - log_factorials[::-1] - tosses * math.log(2)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, so that the chance of any false alarm among them is at most the level."""
    adjusted, highest = [0.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[place] = highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[place]))
    return adjusted


def detectable_difference(items: int, discordant: float) -> float | None:
    """Return the difference of two accuracies that the paired test shows with a power of 80%, or None if none is.

    `discordant` is the share of the independent items that one model gets right and the other wrong. The size follows
    Connor's formula, with a correction for continuity, since the test is exact.
    """
    gaps = np.linspace(0, discordant, 1001)
    needed = _Z_LEVEL * math.sqrt(discordant) + _Z_POWER * np.sqrt(discordant - gaps**2)
    shown = gaps[(gaps - 1 / max(items, 1)) * math.sqrt(items) >= needed]
    return float(shown[0]) if len(shown) else None
