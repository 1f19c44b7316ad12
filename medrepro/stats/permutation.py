"""The paired permutation test of two detectors' AUCs, and the correction for several tests."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from medrepro.stats.arrays import Bools, Floats, Ints, Names, Numbers, as_codes, as_floats, as_labels, check_lengths
from medrepro.stats.ranking import has_both_classes

_DRAWS_AT_ONCE = 100


@dataclass(frozen=True, kw_only=True)
class Permutation:
    delta_auc: float
    p: float  # two-sided
    n_patterns: int  # the patterns of swaps that were tried
    n_extreme: int  # those with a difference at least as far from 0 as the real one
    exact: bool  # every pattern was tried


@dataclass(frozen=True)
class Adjusted:
    p: float
    significant: bool


def permutation_test(
    labels: Numbers, a: Numbers, b: Numbers, groups: Names | None = None, *, draws: int | None = 2000, seed: int = 0
) -> Permutation | None:
    """Test AUC(a) = AUC(b) by swapping the two midranks of each row, or of all rows of each group.

    It is exact if there are no more patterns than `draws`, or `draws` is None. Rows that lack either score are left
    out. Return None if the rest do not hold both labels.
    """
    check_lengths(labels=labels, a=a, b=b, **({} if groups is None else {"groups": groups}))
    if draws is not None and draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}.")
    truth, first, second = as_labels(labels), as_floats(a, "a"), as_floats(b, "b")
    rows = np.lexsort((second, first, truth))  # so that the order of the rows does not pick their swaps
    rows = rows[~np.isnan(first[rows]) & ~np.isnan(second[rows])]
    if not has_both_classes(truth := truth[rows]):
        return None

    shares = _shares(truth, first[rows], second[rows])
    if groups is not None:
        shares = np.bincount(np.unique(as_codes(groups)[rows], return_inverse=True)[1], shares).astype(np.int64)
    observed = int(shares.sum())
    delta = observed / (4 * int(truth.sum()) * int((~truth).sum()))
    patterns = 2 ** len(shares)
    if draws is None or patterns <= draws:
        extreme = sum(count for total, count in _every_total(shares).items() if abs(total) >= abs(observed))
        return Permutation(delta_auc=delta, p=extreme / patterns, n_patterns=patterns, n_extreme=extreme, exact=True)
    totals = np.concatenate([observed - 2 * (swapped @ shares) for swapped in swaps(len(shares), draws, seed)])
    extreme = int(np.count_nonzero(abs(totals) >= abs(observed)))
    return Permutation(delta_auc=delta, p=(1 + extreme) / (1 + draws), n_patterns=draws, n_extreme=extreme, exact=False)


def swaps(units: int, draws: int, seed: int) -> Iterator[Bools]:
    """Yield batches of fair coin flips, with a row per draw and a column per unit that may be swapped."""
    random = np.random.default_rng(seed)
    for done in range(0, draws, _DRAWS_AT_ONCE):
        yield random.integers(2, size=(min(_DRAWS_AT_ONCE, draws - done), units), dtype=bool)


def _shares(labels: Bools, a: Floats, b: Floats) -> Ints:
    """Compute each row's share of AUC(a) - AUC(b), in quarters of a pair. Swapping a row turns its share's sign.

    Swapping both rows of a pair negates what the pair adds to the difference, so that is a sum of one term per row.
    Over all its pairs, a row's term is how far its two ranks lie apart among both detectors' ranks of the other class.
    """
    ranks = np.array([_twice_below(a, a), _twice_below(b, b)], dtype=float)
    shares = np.empty(len(labels), dtype=np.int64)
    for rows, sign in ((labels, 1), (~labels, -1)):
        first, second = _twice_below(ranks[:, rows], ranks[:, ~rows].ravel())
        shares[rows] = sign * (first - second)
    return shares


def _twice_below(values: Floats, among: Floats) -> Ints:
    """Count twice the entries of `among` that lie below each value, and once those that equal it."""
    ordered = np.sort(among)
    return np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")


def _every_total(shares: Ints) -> Counter[int]:
    """Count how many patterns of signs give each total."""
    totals = Counter([0])
    for share in shares.tolist():
        added, subtracted = (Counter({total + step: n for total, n in totals.items()}) for step in (share, -share))
        totals = added + subtracted
    return totals


def bonferroni(p_values: Numbers, alpha: float = 0.05) -> list[Adjusted]:
    """Adjust each of m p-values to min(1, m·p), and call it significant if p < alpha / m."""
    values = as_floats(p_values, "p_values")
    if not ((values >= 0) & (values <= 1)).all() or not 0 < alpha <= 1:
        raise ValueError("p_values must lie from 0 to 1, and alpha above 0 and at most 1.")
    return [Adjusted(min(1.0, len(values) * p), p < alpha / len(values)) for p in values.tolist()]
