"""Estimates with 95% intervals that respect clusters (questions on one image are not independent).

The interval is a Bayesian bootstrap over clusters, with half a pseudo-cluster at each extreme outcome. A plain
bootstrap gives "0% (0 to 0)" for 0 of 5. This one does not, and on one item per cluster it is the Jeffreys interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from medrepro.stats import ranked, totals
from medrepro.stats.arrays import Floats, Ints
from medrepro.stats.sample import Sample


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def estimate(samples: Sequence[Sample], seed: int) -> Estimate | None:
    """Estimate the unweighted mean of the samples' statistics. Return None if one of them is undefined."""
    kind = kind_of(samples)
    points = [point for sample in samples if (point := kind.point(sample)) is not None]
    if len(points) < len(samples):
        return None
    drawn = np.mean(kind.draws(samples, clusters_of(samples), np.random.default_rng(seed)), axis=0)
    return with_interval(float(np.mean(points)), drawn)


def kind_of(samples: Sequence[Sample]) -> ModuleType:
    """Return the module that estimates these samples: `totals` or `ranked`."""
    estimators = {sample.estimator for sample in samples}
    for kind in (totals, ranked):
        if estimators <= kind.ESTIMATORS.keys():
            return kind
    raise ValueError(f"There is no estimate for a mean of {sorted(estimators)}.")


def clusters_of(samples: Sequence[Sample]) -> Ints:
    return np.unique(np.concatenate([sample.clusters for sample in samples]))


def with_interval(point: float, drawn: Floats) -> Estimate:
    low, high = np.quantile(drawn, [0.025, 0.975])
    # Rounded so that the last bits of a matrix product, which vary by processor, do not reach an artifact.
    return Estimate(point, min(round(float(low), 6), point), max(round(float(high), 6), point))


def why_undefined(estimator: str) -> str:
    """Say why this estimator can have scored rows and still no value."""
    return (totals.ESTIMATORS.get(estimator) or ranked.ESTIMATORS[estimator]).undefined
