"""Reading artifacts that may be damaged, with errors that quote no row."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from pandera.errors import SchemaError, SchemaErrors

from medrepro.errors import MedreproError
from schemas.replies import Replies


@contextmanager
def reading(what: Path | str) -> Iterator[None]:
    try:
        yield
    except MedreproError as error:
        if not isinstance(cause := error.__cause__, SchemaError | SchemaErrors):
            raise MedreproError(" ".join(str(error).split())) from None
        check = getattr(cause, "check", None)  # the message itself quotes the rows that fail it
        rule = f" ({getattr(check, 'name', check)})" if check else ""
        raise MedreproError(f"{what} does not fit its schema{rule}. Run `dvc checkout` or `dvc repro`.") from None
    except (OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise MedreproError(f"{what} is missing or damaged. Run `dvc pull`, `dvc checkout` or `dvc repro`.") from None


def about(file: Path | str) -> dict[str, Any]:
    """Return a Parquet file's metadata: its `table`, `format_version` and `libraries`."""
    with reading(file):
        return dict(json.loads(pl.read_parquet_metadata(Path(file)).get("medrepro", "{}")))


def is_record(file: Path | str) -> bool:
    """Tell whether a Parquet file is a stage's record of calls, whatever its name."""
    return about(file).get("table") == Replies.__name__


def models_in(file: Path | str) -> list[str]:
    """List the pins of each model in a record of calls, as JSON. Any other table has none."""
    with reading(file):
        return scan(file).select("model").unique().collect()["model"].to_list() if is_record(file) else []


def scan(file: Path | str) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False)
