"""Parquet artifacts: sorted, versioned, and validated on write and on read."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError, SchemaErrors

from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing

_ROW_GROUP = 5000  # fixed, so that the bytes do not depend on the number of cores
_GROUP_BYTES = 2**23  # of binary values; rows that carry them make smaller groups


class Table(pa.DataFrameModel):
    """A table's contract. `Config.unique` is also its sort order."""

    _format_version: ClassVar[int] = 1

    class Config:
        strict = True


def _validated(table: type[Table], frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    try:
        return table.to_schema().validate(frame)
    except (SchemaError, SchemaErrors) as error:
        raise MedreproError(f"{path} is not a valid {table.__name__} table: {error}") from error


@cache
def _dtypes(table: type[Table]) -> dict[str, Any]:
    return {name: column.dtype.type for name, column in table.to_schema().columns.items()}


def write_table(table: type[Table], rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    _write(table, _frame(table, rows, path).sort(table.to_schema().unique).rechunk().lazy(), path)


def stream_table(table: type[Table], rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    """For rows that come sorted, and may be too many to hold."""
    key, last = itemgetter(*table.to_schema().unique), None

    def ascending() -> Iterator[Mapping[str, Any]]:
        nonlocal last
        for row in rows:
            if last is not None and key(row) <= last:
                raise ValueError(f"{path}: the row {key(row)} is out of order")
            last = key(row)
            yield row

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as spool:
        checked, lengths = ascending(), dict[Path, int]()
        while len(frame := _frame(table, _one_group(checked), path)) or not lengths:
            part = Path(spool, f"{len(lengths)}.parquet")
            _write(table, frame.lazy(), part)
            lengths[part] = len(frame)
        # No longer than any full part, so that a group holds the bytes of two parts at most.
        row_group = min(list(lengths.values())[:-1], default=_ROW_GROUP)
        _write(table, pl.scan_parquet(list(lengths), glob=False, low_memory=True), path, row_group)


def _one_group(rows: Iterator[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    size = 0
    for count, row in enumerate(rows, start=1):
        yield row
        size += sum(len(value) for value in row.values() if isinstance(value, bytes))
        if count == _ROW_GROUP or size >= _GROUP_BYTES:
            return


def _frame(table: type[Table], rows: Iterable[Mapping[str, Any]], path: Path) -> pl.DataFrame:
    dtypes = _dtypes(table)
    frame = pl.DataFrame([{name: row[name] for name in dtypes} for row in rows], schema=dtypes)
    return _validated(table, frame, path) if len(frame) else frame


@cache
def _libraries() -> dict[str, str]:
    return {name: version(name) for name in ("pandera", "polars")}


def _write(table: type[Table], frame: pl.LazyFrame, path: Path, row_group: int = _ROW_GROUP) -> None:
    about = {
        "table": table.__name__,
        "format_version": table._format_version,
        "row_group": row_group,
        "libraries": _libraries(),
    }
    try:
        with replacing(path) as scratch:
            frame.sink_parquet(scratch, row_group_size=row_group, metadata={"medrepro": json.dumps(about)})
    except (OSError, pl.exceptions.ComputeError) as error:
        raise MedreproError(f"Cannot write {path}: {error}") from error


def read_table(table: type[Table], path: Path) -> pl.DataFrame:
    with _reading(table, path):
        return _validated(table, pl.read_parquet(path, glob=False), path)


def read_columns(table: type[Table], path: Path, names: list[str]) -> pl.DataFrame:
    """To choose rows for `read_rows`, which validates them. No other column is read."""
    with _reading(table, path):
        return pl.read_parquet(path, columns=names, glob=False)


def read_where(table: type[Table], path: Path, condition: pl.Expr) -> pl.DataFrame:
    """A few rows of a large table."""
    with _reading(table, path):
        return _validated(table, pl.scan_parquet(path, glob=False).filter(condition).collect(), path)


def read_rows(table: type[Table], path: Path, numbers: Iterable[int]) -> Iterator[pl.DataFrame]:
    """The rows of these ascending numbers, a row group at a time. Groups that hold none of them are not read."""
    with _reading(table, path) as about:
        size = about.get("row_group", _ROW_GROUP)
        for group, members in groupby(numbers, key=lambda number: number // size):
            frame = pl.scan_parquet(path, glob=False).slice(group * size, size).collect()
            yield _validated(table, frame[[number % size for number in members]], path)


@contextmanager
def _reading(table: type[Table], path: Path) -> Iterator[dict[str, Any]]:
    """Yield what the file says about itself, once that fits the table."""
    try:
        about = json.loads(pl.read_parquet_metadata(path).get("medrepro", "{}"))
        if about.get("table") != table.__name__:
            raise MedreproError(f"{path} is not a {table.__name__} table written by medrepro. Run `dvc repro`.")
        if about["format_version"] != table._format_version:
            raise MedreproError(
                f"{path} has format version {about['format_version']}, and this medrepro reads "
                f"{table._format_version}. Upgrade medrepro."
            )
        yield about
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise MedreproError(f"Cannot read {path}: {error}. Run `dvc checkout` or `dvc repro`.") from error
