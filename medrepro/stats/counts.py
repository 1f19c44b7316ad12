"""Estimators of counts that have no upper bound, and of contrasts between ratios: their cells and pseudo-clusters."""

import numpy as np

from medrepro.stats.arrays import Floats
from medrepro.stats.sample import Sample

# A few clusters often show none of the rare high values, so the upper end cannot rest on what was seen alone. This is
# a dialogue's last turn, and one more than the claims that a turn asks for.
_LOWEST_TOP = 4


def ratios_by_part(sample: Sample) -> Floats:
    """Give each row a numerator and a denominator column per part, with zeros outside its own part."""
    parts = sample.part_of_rows()
    cells = np.zeros((len(parts), parts.max() + 1, 2))
    cells[np.arange(len(parts)), parts] = np.column_stack([sample.value, sample.truth])
    return cells.reshape(len(parts), -1)


def contrast(totals: Floats) -> Floats:
    added, subtracted = np.split(totals[..., ::2] / totals[..., 1::2], 2, axis=-1)
    return np.asarray(added.mean(axis=-1) - subtracted.mean(axis=-1))


def _sizes_and_highest(totals: Floats) -> tuple[Floats, float]:
    """Return each part's mean denominator, and the highest ratio that any cluster has."""
    counts, sizes = totals[:, ::2], totals[:, 1::2]
    return sizes.sum(axis=0) / np.count_nonzero(sizes, axis=0), float((counts[sizes > 0] / sizes[sizes > 0]).max())


def ends_of_count(totals: Floats) -> Floats:
    sizes, highest = _sizes_and_highest(totals)
    return np.asarray(sizes[0] * np.array([[0, 1], [max(highest + 1, _LOWEST_TOP), 1]]))


def ends_of_position(totals: Floats) -> Floats:
    sizes, highest = _sizes_and_highest(totals)
    return np.asarray(sizes[0] * np.array([[1, 1], [max(highest, _LOWEST_TOP), 1]]))


def ends_of_contrast(totals: Floats, *, shares: bool) -> Floats:
    """Make two pseudo-clusters: one is highest in the added parts and 0 in the rest, the other the reverse."""
    sizes, highest = _sizes_and_highest(totals)
    top, added = 1 if shares else max(highest + 1, _LOWEST_TOP), np.arange(len(sizes)) < len(sizes) / 2
    return np.array([np.column_stack([top * sizes * at_top, sizes]).ravel() for at_top in (added, ~added)])
