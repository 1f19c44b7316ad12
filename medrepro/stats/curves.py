"""ROC and precision-recall curves, as (x, y) points to be joined by straight lines."""

import numpy as np

from medrepro.stats.arrays import Bools, Ints, Numbers, scored_rows
from medrepro.stats.ranking import has_both_classes

MAX_POINTS = 200

Points = list[tuple[float, float]]


def roc_curve(labels: Numbers, scores: Numbers) -> Points | None:
    """List (false positive rate, recall) from (0, 0) to (1, 1). Missing scores are treated as in `auc`."""
    if (counts := _counts(labels, scores)) is None:
        return None
    true, false = counts
    up, right = np.diff(true), np.diff(false)
    corners = np.r_[True, up[:-1] * right[1:] != up[1:] * right[:-1], True]
    true, false = true[corners], false[corners]
    kept = _thinned(true * false[-1] + false * true[-1], MAX_POINTS - 1)
    return list(zip((false[kept] / false[-1]).tolist(), (true[kept] / true[-1]).tolist(), strict=True))


def pr_curve(labels: Numbers, scores: Numbers) -> Points | None:
    """List (recall, precision) at both ends of each step, so that the area under them is `auprc`."""
    if (counts := _counts(labels, scores)) is None:
        return None
    true, false = counts
    rises = np.flatnonzero(np.diff(true)) + 1
    heights = true[rises] / (true[rises] + false[rises])
    ends = np.r_[heights[:-1] != heights[1:], True]
    edges, heights = np.r_[0, true[rises[ends]]], heights[ends]
    if not (kept := _thinned(edges, MAX_POINTS // 2)).all():
        # Steps that merge take their mean height, which keeps the area.
        heights = np.add.reduceat(heights * np.diff(edges), np.flatnonzero(kept)[:-1]) / np.diff(edges[kept])
    recalls = (edges[kept] / edges[-1]).repeat(2)[1:-1]
    return list(zip(recalls.tolist(), heights.repeat(2).tolist(), strict=True))


def _counts(labels: Numbers, scores: Numbers) -> tuple[Ints, Ints] | None:
    """Count the true and false positives at each threshold from the highest down, starting with (0, 0)."""
    truth, values = scored_rows(labels, scores)
    if not has_both_classes(truth):
        return None
    levels, ranks = np.unique(-values, return_inverse=True)
    true, false = (np.bincount(ranks[rows] + 1, minlength=len(levels) + 1).cumsum() for rows in (truth, ~truth))
    return true, false


def _thinned(distances: Ints, segments: int) -> Bools:
    """Mark evenly spread points that bound at most `segments` segments. A long one, such as a tie, stays whole."""
    if len(distances) <= segments + 1:
        return np.ones(len(distances), dtype=bool)
    crossed = np.diff(distances * segments // distances[-1])
    return np.asarray(np.r_[True, crossed > 0] | np.r_[crossed > 1, False])
