"""Numbers: where their evidence lies, when two are the same, and how one is written."""

from collections.abc import Iterable
from math import isclose
from pathlib import Path
from typing import NamedTuple

from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.provenance.tables import reading
from schemas.results import AVERAGE, NAMES, Metrics
from stages.score import Name, Row

# Processors differ in the last bits of a sum, which can tip a bound's sixth decimal place.
_TOLERANCE = {"value": 1e-12, "ci_low": 1.5e-6, "ci_high": 1.5e-6}


class RunId(NamedTuple):
    protocol: str
    dataset: str
    model: str

    @property
    def folder(self) -> str:
        return "/".join([str(paths.RUNS), *self])


def run_of(path: str) -> RunId:
    return RunId(*Path(path).relative_to(paths.RUNS).parts[:3])


def name_of(number: Row) -> Name:
    return Name(*(number[column] for column in NAMES))


def runs_of(numbers: Iterable[Row]) -> list[RunId]:
    runs = {RunId(number["protocol"], number["dataset"], number["model"]) for number in numbers}
    return sorted(run for run in runs if AVERAGE not in (run.dataset, run.model))


def read_numbers(file: Path) -> dict[str, Row]:
    with reading(file):
        return {row["id"]: row for row in read_table(Metrics, file).to_dicts()}


def differing(one: Row, other: Row) -> list[str]:
    """Name the columns in which two numbers differ."""

    def same(column: str) -> bool:
        if column in _TOLERANCE and one[column] is not None and other[column] is not None:
            return isclose(one[column], other[column], rel_tol=1e-12, abs_tol=_TOLERANCE[column])
        return bool(one[column] == other[column])

    return [column for column in one if not same(column)]


def shown(number: Row) -> str:
    if number["value"] is None:
        return f"undefined ({number['undefined']})"
    interval = "" if number["ci_low"] is None else f" [{number['ci_low']:.4g}, {number['ci_high']:.4g}]"
    return f"{number['value']:.4g}{interval}, n = {number['n']:,}"


def contrast(one: Row, other: Row, between: str) -> str:
    """Write both numbers, and whatever differs between them that their short forms would hide."""
    visible = {"value", "ci_low", "ci_high", "n", "undefined"} if shown(one) != shown(other) else set()
    hidden = [f"{name}: {one[name]}{between}{other[name]}" for name in differing(one, other) if name not in visible]
    return "; ".join([shown(one) + between + shown(other) if visible else shown(one), *hidden])
