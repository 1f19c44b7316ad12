"""How well scores put the rows labelled 1 above those labelled 0."""

from collections.abc import Callable

import numpy as np

from medrepro.stats.arrays import Bools, Floats, Ints, Numbers, scored_rows


class Ranking:
    """Rows of both classes, sorted once, so that each weighting of them costs one pass.

    A statistic takes weights with one column per weighting, and a row's weight is in row `owners[row]` of them.
    Only `auc` knows of strata: it compares rows within them.
    """

    def __init__(self, labels: Bools, scores: Floats, owners: Ints, strata: Ints | None = None) -> None:
        levels, ranks = np.unique(-scores, return_inverse=True)
        floors = np.zeros_like(ranks) if strata is None else strata * len(levels)
        keys = floors + ranks
        order = np.lexsort((owners, keys))
        positive, negative = order[labels[order]], order[~labels[order]]
        self._positives, self._negatives = owners[positive], owners[negative]
        # For each positive row, the counts of rows before it, without and with its ties.
        self._negatives_above = np.searchsorted(keys[negative], keys[positive], "left")
        self._negatives_reached = np.searchsorted(keys[negative], keys[positive], "right")
        self._positives_reached = np.searchsorted(keys[positive], keys[positive], "right")
        # For each stratum, where its rows begin and end.
        bounds = np.unique(floors) + np.array([[0], [len(levels)]])
        self._positive_bounds = np.searchsorted(keys[positive], bounds)
        self._negative_bounds = np.searchsorted(keys[negative], bounds)

    def auc(self, weights: Floats) -> Floats:
        positives, true, false = self._running(weights)
        (true_before, true_after), (before, after) = true[self._positive_bounds], false[self._negative_bounds]
        in_stratum = true_after - true_before
        above = _dot(positives, false[self._negatives_above] + false[self._negatives_reached]) / 2
        return (_dot(in_stratum, after) - above) / _dot(in_stratum, after - before)

    def auprc(self, weights: Floats) -> Floats:
        positives, true, false = self._running(weights)
        found = true[self._positives_reached]
        return np.asarray(_dot(positives, found / (found + false[self._negatives_reached])) / true[-1])

    def precision_at_80(self, weights: Floats) -> Floats:
        _, true, false = self._running(weights)
        row = (5 * true[1:] >= 4 * true[-1]).argmax(axis=0)  # in whole numbers, so that 12 of 15 reaches 80%
        column = np.arange(weights.shape[1])
        found = true[self._positives_reached[row], column]
        return np.asarray(found / (found + false[self._negatives_reached[row], column]))

    def _running(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the positive rows' weights, and each class's running total from the highest score down."""
        positives = weights[self._positives]
        return positives, _running_total(positives), _running_total(weights[self._negatives])


Statistic = Callable[[Ranking, Floats], Floats]


def _running_total(weights: Floats) -> Floats:
    totals = np.empty((len(weights) + 1, weights.shape[1]))
    totals[0] = 0
    np.cumsum(weights, axis=0, out=totals[1:])
    return totals


def _dot(first: Floats, second: Floats) -> Floats:
    # Not a matrix product, whose last bits vary by processor.
    return np.asarray((first * second).sum(axis=0))


def has_both_classes(labels: Bools) -> bool:
    return bool(labels.any() and not labels.all())


def unweighted(statistic: Statistic, labels: Bools, scores: Floats, strata: Ints | None = None) -> float | None:
    if not has_both_classes(labels):
        return None
    ranking = Ranking(labels, scores, np.zeros(len(labels), dtype=np.int64), strata)
    return float(statistic(ranking, np.ones((1, 1)))[0])


def auc(labels: Numbers, scores: Numbers) -> float | None:
    """Compute the chance that a row labelled 1 outscores one labelled 0, ties counting half. It is never flipped.

    Rows whose score is None or NaN are left out. Return None if the rest do not hold both labels.
    """
    return unweighted(Ranking.auc, *scored_rows(labels, scores))


def auprc(labels: Numbers, scores: Numbers) -> float | None:
    """Compute average precision over the distinct thresholds. Missing scores are treated as in `auc`."""
    return unweighted(Ranking.auprc, *scored_rows(labels, scores))


def precision_at_80(labels: Numbers, scores: Numbers) -> float | None:
    """Compute precision at the highest threshold with 80% recall. Missing scores are treated as in `auc`."""
    return unweighted(Ranking.precision_at_80, *scored_rows(labels, scores))
