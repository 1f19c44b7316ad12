"""Parquet artifacts: sorted, versioned, and validated on write and on read."""

import json
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import islice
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
        checked, parts = ascending(), list[Path]()
        while len(frame := _frame(table, islice(checked, _ROW_GROUP), path)) or not parts:
            parts.append(Path(spool, f"{len(parts)}.parquet"))
            _write(table, frame.lazy(), parts[-1])
        _write(table, pl.scan_parquet(parts, glob=False, low_memory=True), path)


def _frame(table: type[Table], rows: Iterable[Mapping[str, Any]], path: Path) -> pl.DataFrame:
    dtypes = {name: column.dtype.type for name, column in table.to_schema().columns.items()}
    return _validated(table, pl.DataFrame([{name: row[name] for name in dtypes} for row in rows], schema=dtypes), path)


def _write(table: type[Table], frame: pl.LazyFrame, path: Path) -> None:
    about = {
        "table": table.__name__,
        "format_version": table._format_version,
        "libraries": {name: version(name) for name in ("pandera", "polars")},
    }
    try:
        with replacing(path) as scratch:
            frame.sink_parquet(scratch, row_group_size=_ROW_GROUP, metadata={"medrepro": json.dumps(about)})
    except (OSError, pl.exceptions.ComputeError) as error:
        raise MedreproError(f"Cannot write {path}: {error}") from error


def read_table(table: type[Table], path: Path) -> pl.DataFrame:
    try:
        about = json.loads(pl.read_parquet_metadata(path).get("medrepro", "{}"))
        frame = pl.read_parquet(path, glob=False)
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        raise MedreproError(f"Cannot read {path}: {error}. Run `dvc checkout` or `dvc repro`.") from error
    if about.get("table") != table.__name__:
        raise MedreproError(f"{path} is not a {table.__name__} table written by medrepro. Run `dvc repro`.")
    if about["format_version"] != table._format_version:
        raise MedreproError(
            f"{path} has format version {about['format_version']}, and this medrepro reads "
            f"{table._format_version}. Upgrade medrepro."
        )
    return _validated(table, frame, path)
