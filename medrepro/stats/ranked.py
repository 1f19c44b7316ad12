"""Estimators that are functions of a ranking, and their draws. `truth` is the label and `value` the score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from medrepro.stats.arrays import Bools, Floats, Ints
from medrepro.stats.confound import in_mixed_strata
from medrepro.stats.ranking import Ranking, Statistic, unweighted
from medrepro.stats.sample import Sample, numbers_of

# The pseudo-clusters: each class, at either end of the ranking.
_EXTREME_LABELS = np.array([True, True, False, False])
_EXTREME_SCORES = np.array([np.inf, -np.inf, np.inf, -np.inf])
_PRIOR = 0.25  # of each, so that half a pseudo-cluster ranks wrongly and half rightly, as for a rate

_BATCHES = 20  # so that a batch of draws stays in the processor's cache


@dataclass(frozen=True)
class Estimator:
    statistic: Statistic
    undefined: str = "every item has the same label"
    stratified: bool = False


ESTIMATORS = {
    "auc": Estimator(Ranking.auc),
    "auprc": Estimator(Ranking.auprc),
    "precision_at_80": Estimator(Ranking.precision_at_80),
    "auc_within": Estimator(Ranking.auc, "no question has both labels", stratified=True),
    "auc_difference": Estimator(Ranking.auc),
}


def point(sample: Sample) -> float | None:
    statistic = ESTIMATORS[sample.estimator].statistic
    used, labels, strata = _compared(sample)
    value = unweighted(statistic, labels, sample.value[used], strata)
    rival = 0 if sample.rival is None else unweighted(statistic, labels, sample.rival[used], strata)
    return None if value is None or rival is None else value - rival


def draws(samples: Sequence[Sample], clusters: Ints, random: np.random.Generator) -> list[Floats]:
    padded = [_Padded(sample, clusters) for sample in samples]
    return _drawn([sample.statistic for sample in padded], numbers_of(samples), clusters, random)


def draws_of_difference(
    a: Sequence[Sample], b: Sequence[Sample], clusters: Ints, random: np.random.Generator
) -> list[Floats]:
    """Draw each difference on shared weights. A pseudo-cluster is at one end of a ranking, and at the other's other."""

    def gap(ours: _Padded, theirs: _Padded, weights: Floats, prior: Floats) -> Floats:
        return ours.statistic(weights, prior) - theirs.statistic(weights, prior[[1, 0, 3, 2]])

    pairs = ((_Padded(one, clusters), _Padded(other, clusters)) for one, other in zip(a, b, strict=True))
    return _drawn([partial(gap, ours, theirs) for ours, theirs in pairs], numbers_of(a), clusters, random)


def _drawn(
    statistics: Sequence[Callable[[Floats, Floats], Floats]],
    numbers: list[int],
    clusters: Ints,
    random: np.random.Generator,
) -> list[Floats]:
    size = (10_000 if len(clusters) < 100 else 1000) // _BATCHES  # unlike a sum, a draw costs a pass over the rows
    batches, count = [], max(numbers) + 1
    for _ in range(_BATCHES):
        weights = random.standard_exponential((len(clusters), size))
        priors = random.standard_gamma(_PRIOR / count, (count, len(_EXTREME_LABELS), size))[numbers]
        batches.append([statistic(weights, prior) for statistic, prior in zip(statistics, priors, strict=True)])
    return list(np.hstack(batches))


def _compared(sample: Sample) -> tuple[Bools, Bools, Ints]:
    """Mark the rows whose stratum has both classes, and return that mask with their labels and strata."""
    labels = sample.truth == 1
    strata = sample.part_of_rows() if ESTIMATORS[sample.estimator].stratified else np.zeros_like(sample.clusters)
    used = in_mixed_strata(labels, strata)
    return used, labels[used], np.unique(strata[used], return_inverse=True)[1]


class _Padded:
    """A sample together with its pseudo-clusters, which are spread over the strata as their class is."""

    def __init__(self, sample: Sample, clusters: Ints) -> None:
        used, labels, strata = _compared(sample)
        owners, n_strata = np.searchsorted(clusters, sample.clusters[used]), strata.max() + 1
        # A pseudo-cluster has as many rows as a real one has of its class.
        classes = [labels == label for label in _EXTREME_LABELS]
        self._sizes = np.array([np.bincount(strata[rows]) / len(np.unique(owners[rows])) for rows in classes])
        self._statistic = ESTIMATORS[sample.estimator].statistic

        def ranking(scores: Floats, extremes: Floats) -> Ranking:
            return Ranking(
                np.concatenate([labels, _EXTREME_LABELS.repeat(n_strata)]),
                np.concatenate([scores[used], extremes.repeat(n_strata)]),
                np.concatenate([owners, len(clusters) + np.arange(self._sizes.size)]),
                np.concatenate([strata, np.tile(np.arange(n_strata), len(extremes))]),
            )

        self._ranking = ranking(sample.value, _EXTREME_SCORES)
        # The extremes of a difference are where the two disagree most.
        self._rival = None if sample.rival is None else ranking(sample.rival, -_EXTREME_SCORES)

    def statistic(self, cluster_weights: Floats, prior: Floats) -> Floats:
        # A tiny Gamma draw can underflow to 0, and the precision of no weight is 0/0.
        pseudo = self._sizes[:, :, None] * np.maximum(prior, 1e-100)[:, None, :]
        weights = np.vstack([cluster_weights, pseudo.reshape(self._sizes.size, -1)])
        value = self._statistic(self._ranking, weights)
        return value if self._rival is None else value - self._statistic(self._rival, weights)
