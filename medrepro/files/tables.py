"""Parquet artifacts: sorted, versioned, and validated on write and on read."""

import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaError, SchemaErrors

from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing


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
    schema = table.to_schema()
    dtypes = {name: column.dtype.type for name, column in schema.columns.items()}
    frame = pl.DataFrame([{name: row[name] for name in dtypes} for row in rows], schema=dtypes)
    about = {
        "table": table.__name__,
        "format_version": table._format_version,
        "libraries": {name: version(name) for name in ("pandera", "polars")},
    }
    with replacing(path) as scratch:
        # A fixed row group size keeps the bytes independent of the number of cores.
        _validated(table, frame, path).sort(schema.unique).rechunk().write_parquet(
            scratch, row_group_size=100_000, metadata={"medrepro": json.dumps(about)}
        )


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
