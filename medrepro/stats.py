"""Estimates with 95% intervals that respect clusters (questions on one image are not independent).

The interval is a Bayesian bootstrap over clusters, with half a pseudo-cluster at each extreme outcome. A plain
bootstrap gives "0% (0 to 0)" for 0 of 5. This one does not, and on one item per cluster it is the Jeffreys interval.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_DRAWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Estimator:
    cells: Callable[[Floats, Floats], Floats]  # (truth, value) to one row of additive counts per item
    statistic: Callable[[Floats], Floats]  # of summed cells, along the last axis
    extremes: tuple[tuple[float, float], ...]  # (truth, value) of the pseudo-clusters
    undefined: str = ""


def _sum_and_count(_: Floats, value: Floats) -> Floats:
    return np.column_stack([value, np.ones_like(value)])


def _mean(totals: Floats) -> Floats:
    return np.asarray(totals[..., 0] / totals[..., 1])


def _two_by_two(truth: Floats, value: Floats) -> Floats:
    return np.asarray(np.eye(4)[(2 * truth + value).astype(int)])


def _kappa(totals: Floats) -> Floats:
    neither, second, first, both = np.moveaxis(totals, -1, 0)
    chance_disagreement = (both + first) * (first + neither) + (both + second) * (second + neither)
    return np.asarray(2 * (both * neither - first * second) / chance_disagreement)


ESTIMATORS = {
    "rate": Estimator(_sum_and_count, _mean, ((0, 0), (0, 1))),
    # Its values are per-item differences, which pairs the two arms.
    "difference": Estimator(_sum_and_count, _mean, ((0, -1), (0, 1))),
    "kappa": Estimator(
        _two_by_two, _kappa, ((0, 0), (0, 1), (1, 0), (1, 1)), "both raters gave every item the same label"
    ),
}


@dataclass(frozen=True)
class Sample:
    """The items behind one number; there is at least one."""

    estimator: Estimator
    clusters: NDArray[np.int64]
    truth: Floats
    value: Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def estimate(samples: Sequence[Sample], seed: int) -> Estimate | None:
    """The unweighted mean of the samples' statistics, or None if one is undefined. Shared clusters move together."""
    clusters = np.unique(np.concatenate([sample.clusters for sample in samples]))
    totals = [_cluster_totals(sample, clusters) for sample in samples]
    with np.errstate(invalid="ignore"):
        point = float(np.mean([s.estimator.statistic(t.sum(axis=0)) for s, t in zip(samples, totals, strict=True)]))
    if np.isnan(point):
        return None

    # Each cluster's weight is Gamma(1), so m clusters with equal totals can share one Gamma(m).
    patterns, counts = np.unique(np.hstack(totals), axis=0, return_counts=True)
    random = np.random.default_rng(seed)
    shape = (_DRAWS_AT_ONCE, len(counts))
    size = 100_000 if len(clusters) < 100 else 10_000  # a wide interval needs more draws for the same precision
    drawn = np.vstack([random.standard_gamma(counts, shape) @ patterns for _ in range(size // _DRAWS_AT_ONCE)])
    columns = np.split(drawn, np.cumsum([total.shape[1] for total in totals])[:-1], axis=1)
    # The parts share the half pseudo-cluster: its pull towards the middle would not average out.
    draws = [
        s.estimator.statistic(c + _prior(s, random, size, 0.5 / len(samples)))
        for s, c in zip(samples, columns, strict=True)
    ]
    low, high = np.quantile(np.mean(draws, axis=0), [0.025, 0.975])
    # Rounded so that the last bits of a matrix product, which vary by processor, do not reach an artifact.
    return Estimate(point, min(round(float(low), 6), point), max(round(float(high), 6), point))


def _cluster_totals(sample: Sample, clusters: NDArray[np.int64]) -> Floats:
    cells = sample.estimator.cells(sample.truth, sample.value)
    totals = np.zeros((len(clusters), cells.shape[1]))
    np.add.at(totals, np.searchsorted(clusters, sample.clusters), cells)
    return totals


def _prior(sample: Sample, random: np.random.Generator, size: int, weight: float) -> Floats:
    truth, value = np.array(sample.estimator.extremes, dtype=float).T
    mean_size = len(sample.clusters) / len(np.unique(sample.clusters))
    return random.standard_gamma(weight, (size, len(value))) @ (mean_size * sample.estimator.cells(truth, value))
