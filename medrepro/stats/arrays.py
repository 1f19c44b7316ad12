"""A caller's lists as checked arrays."""

from collections.abc import Collection, Hashable, Sized

import numpy as np
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

Numbers = Collection[float | None]
Names = Collection[Hashable]


def check_lengths(**columns: Sized) -> None:
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(column)}" for name, column in columns.items())
        raise ValueError(f"The lists must be equally long, but {lengths}.")


def as_floats(values: Numbers, name: str) -> Floats:
    """Convert a flat list of numbers to an array, in which None becomes NaN."""
    array = np.asarray(values if isinstance(values, np.ndarray) and values.dtype != object else _with_nan(values))
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be a flat list of numbers.")
    return array.astype(float)


def _with_nan(values: Numbers) -> list[float]:
    return [np.nan if value is None else value for value in values]


def as_labels(values: Numbers, name: str = "labels") -> Bools:
    array = as_floats(values, name)
    if len(others := array[(array != 0) & (array != 1)]):
        raise ValueError(f"{name} must be 0 or 1, not {others[0]:g}.")
    return np.asarray(array == 1)


def as_codes(names: Names) -> Ints:
    """Number the distinct names from 0, in a way that does not depend on the order of the rows."""
    codes = {name: code for code, name in enumerate(sorted(set(names), key=str))}
    return np.array([codes[name] for name in names], dtype=np.int64)


def scored_rows(labels: Numbers, scores: Numbers) -> tuple[Bools, Floats]:
    """Return the labels and scores of the rows whose score is neither None nor NaN."""
    check_lengths(labels=labels, scores=scores)
    values = as_floats(scores, "scores")
    kept = ~np.isnan(values)
    return as_labels(labels)[kept], values[kept]
