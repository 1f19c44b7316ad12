"""A pack's numbers against those derived again."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from medrepro.provenance.numbers import differing

_ESTIMATES = ("value", "ci_low", "ci_high")
_COUNTS = ("n", "n_failed", "n_unreadable", "n_clusters")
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
        elif not (apart := [column for column in differing(theirs, ours[name]) if column in _ESTIMATES + _COUNTS]):
            found.equal += 1
        else:
            (found.close if _drifted(theirs, ours[name], apart) else found.different)[name] = "; ".join(
                f"{column} {_shown(theirs[column])} packed, {_shown(ours[name][column])} derived" for column in apart
            )
    return found


def _drifted(theirs: dict[str, Any], ours: dict[str, Any], apart: list[str]) -> bool:
    return ours["condition"] in _RETRAINED and all(
        column in _ESTIMATES
        and None not in (theirs[column], ours[column])
        and abs(theirs[column] - ours[column]) <= DRIFT
        for column in apart
    )


def _shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.10g}"
