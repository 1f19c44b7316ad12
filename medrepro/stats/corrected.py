"""A judged rate, corrected by people's labels of a random draw of its rows; and the judge's errors, from the same draw.

The rows fall into strata, each with one verdict of the judge. A stratum's labels give its true rate, which is weighted
by its share of all rows. The interval is a Bayesian bootstrap over clusters, of the shares and the rates together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from medrepro.stats.arrays import Floats
from medrepro.stats.bootstrap import Estimate, with_interval
from medrepro.stats.sample import Sample
from medrepro.stats.totals import weighted

SETTLED = -1  # the stratum of rows that count by definition, such as unreadable replies. They need no label
# Each stratum gets one pseudo-label, of which this much lies on the side away from the end that is being found. At one
# half, which is Jeffreys' interval, a rate of 2% is covered less than 93% of the time.
_AWAY = 0.25


@dataclass(frozen=True)
class _Statistic:
    """A function of the shares of all rows that have the verdict and the label (1, 1), (1, 0), (0, 1) and (0, 0)."""

    of: Callable[[Floats, Floats, Floats, Floats], Floats]
    rises_with_misses: bool  # with the labels of 1 among the verdicts of 0; all rise with those among the verdicts of 1
    undefined: str = ""


def _kappa(both: Floats, judge: Floats, people: Floats, neither: Floats) -> Floats:
    chance_disagreement = (both + judge) * (judge + neither) + (both + people) * (people + neither)
    return 2 * (both * neither - judge * people) / chance_disagreement


STATISTICS = {
    "corrected": _Statistic(lambda both, judge, people, neither: both + people, True),
    "sensitivity": _Statistic(lambda both, judge, people, neither: both / (both + people), False, "no label is yes"),
    "specificity": _Statistic(
        lambda both, judge, people, neither: neither / (neither + judge), False, "no label is no"
    ),
    "weighted_kappa": _Statistic(_kappa, False, "the judge and the labels give every item the same verdict"),
}


def corrected_rate(
    judge: ArrayLike, human: Sequence[float | bool | None] | ArrayLike, clusters: ArrayLike | None = None
) -> tuple[float, float, float]:
    """Return the rate that people's labels of all rows would give, and the ends of its 95% interval.

    `judge` has a verdict of 0 or 1 for each row. `human` has a label, or None, and the labelled rows must be a random
    draw within each verdict, at any shares. Rows with the same value in `clusters` are not independent. A verdict
    with no label at all is taken to be right, and only the interval shows the doubt.
    """
    verdicts, labels = np.asarray(judge, dtype=float), np.asarray(human, dtype=float)
    groups = np.arange(verdicts.size) if clusters is None else np.unique(np.asarray(clusters), return_inverse=True)[1]
    if verdicts.ndim != 1 or not verdicts.shape == labels.shape == groups.shape:
        raise ValueError("judge, human and clusters must each have one value for every row.")
    if not np.isin(verdicts, (0, 1)).all() or not np.isin(labels[~np.isnan(labels)], (0, 1)).all():
        raise ValueError("A verdict must be 0 or 1, and a label 0, 1 or None.")
    if np.isnan(labels).all():
        raise ValueError("No row has a label.")
    found = estimate(Sample("corrected", groups, truth=labels, value=verdicts, parts=verdicts.astype(np.int64)), seed=0)
    assert found
    return found.value, found.low, found.high


def estimate(sample: Sample, seed: int) -> Estimate | None:
    """Estimate from verdicts in `value`, labels or NaN in `truth`, and strata in `parts`. A tie is a label of 0.5."""
    statistic, parts = STATISTICS[sample.estimator], sample.part_of_rows()
    # The judge has no part in the settled rows, so they enter only the rate.
    rows = (parts != SETTLED) | (sample.estimator == "corrected")
    strata, stratum = np.unique(np.column_stack([parts, sample.value])[rows], axis=0, return_inverse=True)
    if not len(strata):
        return None
    verdict, settled, labels = strata[:, 1], strata[:, 0] == SETTLED, sample.truth[rows]
    names, cluster = np.unique(sample.clusters[rows], return_inverse=True)
    totals = np.zeros((len(names), len(strata), 3))  # rows, labels of 1, labels of 0
    np.add.at(
        totals, (cluster, stratum.ravel()), np.nan_to_num(np.column_stack([np.ones_like(labels), labels, 1 - labels]))
    )

    def value(cells: Floats, yes: Floats | float, no: Floats | float) -> Floats:
        share, said = (
            cells[..., 0] / cells[..., 0].sum(axis=-1, keepdims=True),
            cells[..., 1] + cells[..., 2] + yes + no,
        )
        with np.errstate(invalid="ignore"):
            rate = np.where(settled | (said == 0), verdict, (cells[..., 1] + yes) / said)  # with no label, the judge's
            corners = (
                (share * judged * labelled).sum(axis=-1)
                for judged in (verdict, 1 - verdict)
                for labelled in (rate, 1 - rate)
            )
            return statistic.of(*corners)

    if np.isnan(point := float(value(totals.sum(axis=0), 0, 0))):
        return None
    random = np.random.default_rng(seed)
    cells = weighted([totals.reshape(len(names), -1)], random)[0].reshape(-1, len(strata), 3)
    up, down, either = (random.standard_gamma(size, cells.shape[:2]) for size in (_AWAY, _AWAY, 1 - 2 * _AWAY))
    raises = (verdict == 1) | statistic.rises_with_misses  # where a label of 1 raises the statistic
    low, high = (value(cells, up + either * side, down + either * ~side) for side in (~raises, raises))
    return Estimate(point, with_interval(point, low).low, with_interval(point, high).high)


def allocation(sizes: Sequence[int], labels: int) -> list[int]:
    """Share out labels among strata of these sizes.

    The power 3/4 favours the rarer verdict, on which a judge errs most, but less than an equal split would: that is
    worse than no judge at all for a rare error.
    """
    counts, weights = [0] * len(sizes), [size**0.75 for size in sizes]
    for _ in range(min(labels, sum(sizes))):
        unfilled = (at for at, size in enumerate(sizes) if counts[at] < size)
        counts[min(unfilled, key=lambda at: (counts[at] > 0, (counts[at] + 0.5) / weights[at]))] += 1
    return counts
