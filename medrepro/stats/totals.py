"""Estimators that are functions of sums over rows, and their draws."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from medrepro.stats.arrays import Floats, Ints
from medrepro.stats.counts import contrast, ends_of_contrast, ends_of_count, ends_of_position, ratios_by_part
from medrepro.stats.sample import Sample, numbers_of

_DRAWS, _FEWEST_DRAWS, _WEIGHTS = 10_000, 2000, 2_500_000
_DRAWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Estimator:
    cells: Callable[[Sample], Floats]  # one row of additive counts per row of the sample
    statistic: Callable[[Floats], Floats]  # of summed cells, along the last axis
    extremes: Callable[[Floats], Floats]  # from the clusters' summed cells, those of the pseudo-clusters
    undefined: str = ""


def _sum_and_count(sample: Sample) -> Floats:
    return np.column_stack([sample.value, np.ones_like(sample.value)])


def _sum_and_denominator(sample: Sample) -> Floats:
    return np.column_stack([sample.value, sample.truth])


def _two_ratios(sample: Sample) -> Floats:
    return np.hstack([_sum_and_denominator(sample) * (sample.part_of_rows() == part)[:, None] for part in (0, 1)])


def _two_by_two(sample: Sample) -> Floats:
    return np.asarray(np.eye(4)[(2 * sample.truth + sample.value).astype(int)])


def _ratio(totals: Floats) -> Floats:
    return np.asarray(totals[..., 0] / totals[..., 1])


def _harmonic(totals: Floats) -> Floats:
    first, second = _ratio(totals[..., :2]), _ratio(totals[..., 2:])
    return np.asarray(2 * first * second / np.where(first + second == 0, 1, first + second))


def _balanced(totals: Floats) -> Floats:
    return np.asarray((_ratio(totals[..., :2]) + _ratio(totals[..., 2:])) / 2)


def _macro(totals: Floats) -> Floats:
    """Average the parts' ratios. In a paired difference, a part that only the other side has is left out."""
    sizes = totals[..., 1::2]
    return np.asarray((totals[..., ::2] / np.where(sizes, sizes, 1)).sum(axis=-1) / np.count_nonzero(sizes, axis=-1))


def _kappa(totals: Floats) -> Floats:
    neither, second, first, both = np.moveaxis(totals, -1, 0)
    chance_disagreement = (both + first) * (first + neither) + (both + second) * (second + neither)
    return np.asarray(2 * (both * neither - first * second) / chance_disagreement)


def _mean_size(sizes: Floats) -> float:
    return float(sizes.sum() / max(1, np.count_nonzero(sizes)))


def _ends(totals: Floats, lowest: float = 0) -> Floats:
    return np.asarray(_mean_size(totals[:, 1]) * np.array([[lowest, 1], [1, 1]], dtype=float))


def _ends_of_each(totals: Floats) -> Floats:
    ends = np.zeros((totals.shape[1], totals.shape[1]))
    for part in (slice(at, at + 2) for at in range(0, len(ends), 2)):
        ends[part, part] = _ends(totals[:, part])
    return ends


def _every_cell(totals: Floats) -> Floats:
    return _mean_size(totals.sum(axis=1)) * np.eye(4)


def _unbounded(_: Floats) -> Floats:
    return np.empty((0, 2))


ESTIMATORS = {
    "rate": Estimator(_sum_and_count, _ratio, _ends),
    # Its values are per-item differences, which pairs the two arms.
    "difference": Estimator(_sum_and_count, _ratio, partial(_ends, lowest=-1)),
    "mean": Estimator(_sum_and_count, _ratio, _unbounded),
    "ratio": Estimator(_sum_and_denominator, _ratio, _ends, "its denominator is 0"),
    "harmonic": Estimator(
        _two_ratios, _harmonic, _ends_of_each, "one of its two parts has no scored item, or a denominator of 0"
    ),
    "balanced": Estimator(_two_ratios, _balanced, _ends_of_each, "one of its two classes has no scored item"),
    "macro": Estimator(ratios_by_part, _macro, _ends_of_each),
    "count": Estimator(_sum_and_denominator, _ratio, ends_of_count),
    "position": Estimator(_sum_and_denominator, _ratio, ends_of_position),
    "contrast": Estimator(ratios_by_part, contrast, partial(ends_of_contrast, shares=True)),
    "count_contrast": Estimator(ratios_by_part, contrast, partial(ends_of_contrast, shares=False)),
    "kappa": Estimator(_two_by_two, _kappa, _every_cell, "both raters gave every item the same label"),
}


def point(sample: Sample) -> float | None:
    totals = _cluster_totals(sample, np.unique(sample.clusters))
    with np.errstate(invalid="ignore"):
        value = float(ESTIMATORS[sample.estimator].statistic(np.sort(totals, axis=0).sum(axis=0)))
    return None if np.isnan(value) else value


def statistic(sample: Sample, totals: Floats) -> Floats:
    return ESTIMATORS[sample.estimator].statistic(totals)


def draws(samples: Sequence[Sample], clusters: Ints, random: np.random.Generator) -> list[Floats]:
    totals = [_cluster_totals(sample, clusters) for sample in samples]
    columns, extremes = weighted(totals, random), list(map(_extremes, samples, totals))
    priors = _priors(samples, extremes, len(columns[0]), random)
    return [
        statistic(sample, column + prior @ ends)
        for sample, column, prior, ends in zip(samples, columns, priors, extremes, strict=True)
    ]


def _extremes(sample: Sample, totals: Floats) -> Floats:
    return ESTIMATORS[sample.estimator].extremes(totals)


def _priors(
    samples: Sequence[Sample], extremes: Sequence[Floats], size: int, random: np.random.Generator
) -> list[Floats]:
    """Draw the weights of each sample's pseudo-clusters.

    The numbers of a mean share the half pseudo-cluster, as its pull towards the middle would not average out.
    """
    numbers = numbers_of(samples)
    widths = [0] * (max(numbers) + 1)
    for number, ends in zip(numbers, extremes, strict=True):
        widths[number] = max(widths[number], len(ends))  # the repeats of a macro mean can differ in their parts
    weights = [random.standard_gamma(0.5 / len(widths), (size, width)) for width in widths]
    return [weights[number][:, : len(ends)] for number, ends in zip(numbers, extremes, strict=True)]


def draws_of_difference(
    a: Sequence[Sample], b: Sequence[Sample], clusters: Ints, random: np.random.Generator
) -> list[Floats]:
    """Draw each difference on shared weights. A pseudo-cluster is at one extreme in `a`, and at the other in `b`."""
    totals = [side for pair in zip(a, b, strict=True) for side in paired_totals(*pair, clusters)]
    columns, results = weighted(totals, random), []
    extremes = list(map(_extremes, a, totals[::2]))
    priors = _priors(a, extremes, len(columns[0]), random)
    for sample, ours, weights, at in zip(a, extremes, priors, range(0, len(totals), 2), strict=True):
        theirs = _extremes(sample, totals[at + 1])
        opposite = theirs[np.arange(len(theirs)) ^ 1]  # the extremes come in pairs
        sides = columns[at] + weights @ ours, columns[at + 1] + weights @ opposite
        results.append(statistic(sample, sides[0]) - statistic(sample, sides[1]))
    return results


def paired_totals(a: Sample, b: Sample, clusters: Ints) -> tuple[Floats, Floats]:
    """Sum both samples' cells by cluster. The last parts of one may be empty."""
    ours, theirs = _cluster_totals(a, clusters), _cluster_totals(b, clusters)
    width = max(ours.shape[1], theirs.shape[1])
    return np.pad(ours, [(0, 0), (0, width - ours.shape[1])]), np.pad(theirs, [(0, 0), (0, width - theirs.shape[1])])


def weighted(totals: Sequence[Floats], random: np.random.Generator) -> list[Floats]:
    """Sum each sample's totals under every draw of the clusters' weights."""
    # Each cluster's weight is Gamma(1), so m clusters with equal totals can share one Gamma(m).
    patterns, counts = np.unique(np.hstack(totals), axis=0, return_counts=True)
    shape = (_DRAWS_AT_ONCE, len(counts))
    size = _DRAWS * (10 if len(totals[0]) < 100 else 1)  # a wide interval needs more draws for the same precision
    # A mean of many numbers has a pattern for nearly every cluster, and would take most of a study's scoring time.
    affordable = _WEIGHTS // (len(counts) + 4 * len(totals)) // _DRAWS_AT_ONCE * _DRAWS_AT_ONCE
    size = min(size, max(affordable, _FEWEST_DRAWS))
    drawn = np.vstack([random.standard_gamma(counts, shape) @ patterns for _ in range(size // _DRAWS_AT_ONCE)])
    return np.split(drawn, np.cumsum([total.shape[1] for total in totals])[:-1], axis=1)


def _cluster_totals(sample: Sample, clusters: Ints) -> Floats:
    cells = ESTIMATORS[sample.estimator].cells(sample)
    order = np.lexsort(cells.T)  # a sum of fractions depends on their order
    totals = np.zeros((len(clusters), cells.shape[1]))
    np.add.at(totals, np.searchsorted(clusters, sample.clusters[order]), cells[order])
    return totals
