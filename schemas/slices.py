"""Slices: the items that have one value of a column, and the names of their numbers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import pandera.polars as pa

from medrepro.files.hashing import digest
from medrepro.files.tables import Table

FILE = "slices.parquet"  # beside a data set's items, if its entry names any
KIND = "kind"  # of question; every data set of questions has this column
MOST_VALUES, LONGEST_VALUE = 50, 60


class Slices(Table):
    """One row per item and column. An item whose cell is empty has no row, and is in no slice of that column."""

    item_id: str
    column: str
    value: str = pa.Field(str_length={"min_value": 1, "max_value": LONGEST_VALUE})

    class Config:
        unique = ["item_id", "column"]


def content_hash(items: Sequence[Mapping[str, Any]], slices: Sequence[Mapping[str, str]]) -> str:
    """Hash a data set's items, and its slices if it has any."""
    return digest(items, sorted((s["item_id"], s["column"], s["value"]) for s in slices)) if slices else digest(items)


def sliced(metric: str, column: str, value: str) -> str:
    """Name a metric on the items with one value of a column. Bytes that an id may not hold are escaped."""
    return ".".join([metric, *map(_escaped, (column, value))])


def _escaped(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", lambda found: "".join(f"+{byte:02X}" for byte in found[0].encode()), text)


def value_of_slice(metric: str) -> str:
    return unquote(metric.rpartition(".")[2].replace("+", "%"))
