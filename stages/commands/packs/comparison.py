"""A pack's numbers against those derived again."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

_ESTIMATES = ("value", "ci_low", "ci_high")
_COUNTS = ("n", "n_failed", "n_unreadable", "n_clusters")
_ROUNDING = 1e-9
# These conditions' numbers come from a network that is trained again, and another processor rounds its way elsewhere.
_RETRAINED = ("rextrust",)
DRIFT = 0.01


@dataclass
class Comparison:
    equal: int = 0
    close: dict[str, str] = field(default_factory=dict)  # by id, what differs
    different: dict[str, str] = field(default_factory=dict)


def compare(packed: pl.DataFrame, derived: pl.DataFrame) -> Comparison:
    ours, found = {row["id"]: row for row in derived.iter_rows(named=True)}, Comparison()
    for theirs in packed.iter_rows(named=True):
        name = theirs["id"]
        if name not in ours:
            found.different[name] = "the replay gives no such number"
        elif not (gaps := _gaps(theirs, ours[name], _ROUNDING)):
            found.equal += 1
        elif ours[name]["condition"] in _RETRAINED and not _gaps(theirs, ours[name], DRIFT):
            found.close[name] = gaps
        else:
            found.different[name] = gaps
    return found


def _gaps(theirs: dict[str, Any], ours: dict[str, Any], tolerance: float) -> str:
    apart = [column for column in _ESTIMATES if not _near(theirs[column], ours[column], tolerance)]
    apart += [column for column in _COUNTS if theirs[column] != ours[column]]
    return "; ".join(f"{column} {_shown(theirs[column])} packed, {_shown(ours[column])} derived" for column in apart)


def _near(one: float | None, other: float | None, tolerance: float) -> bool:
    return one is other if one is None or other is None else abs(one - other) <= tolerance


def _shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.10g}"
