"""CSV files in which numbers are numbers, and no text is a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from medrepro.files.atomic import replacing
from medrepro.files.sheets import inert
from reports.page import Cell, Chapter, Grid

Value = str | float | None


def write_spreadsheets(chapters: list[Chapter], metrics: pl.DataFrame, folder: Path) -> None:
    metrics = metrics.select("id", pl.exclude("id"))
    _write([metrics.columns, *metrics.iter_rows()], folder / "numbers.csv")
    for grid in (grid for chapter in chapters for grid in chapter.grids):
        _write(zip(*_columns(grid), strict=True), folder / f"tables/{grid.name}.csv")


def _columns(grid: Grid) -> Iterator[list[Value]]:
    """Yield a table's columns, each followed by those of its interval, n, note and id that are not empty."""
    for place, heading in enumerate(grid.header):
        heading, cells = heading.rstrip("↑↓ "), [row[place] for row in grid.rows]
        yield [heading, *(cell.amount.value if cell.amount else cell.code or cell.text for cell in cells)]
        beside = [_beside(cell) for cell in cells]
        for name in ("low", "high", "n", "note", "id"):
            if any(values.get(name) is not None for values in beside):
                yield [f"{heading} {name}", *(values.get(name) for values in beside)]


def _beside(cell: Cell) -> dict[str, Value]:
    amount: dict[str, Value] = dict(cell.amount._asdict()) if cell.amount else {}
    note = cell.detail if amount.get("value") is None else ""
    return amount | {"note": note or None, "id": cell.number_id or None}


def _safe(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    return value.replace("−", "-") if re.fullmatch(r"[-+−]?[0-9]+(\.[0-9]+)?", value) else inert(value)


def _write(rows: Iterable[Sequence[Value]], path: Path) -> None:
    """Write a CSV file with a byte order mark, without which Excel does not read UTF-8."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(_safe, row) for row in rows)
