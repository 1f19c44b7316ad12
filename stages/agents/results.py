"""A query's result: what the model is shown of it, and what it is compared by."""

import math
import sqlite3
from dataclasses import dataclass
from typing import Any

from medrepro.files import sql
from medrepro.files.hashing import digest

_MOST_CHARACTERS = 2_000_000
_SHOWN_ROWS, _SHOWN_CHARACTERS = 50, 2_000


class TooLarge(Exception):
    pass


@dataclass(frozen=True)
class Result:
    outcome: str  # ok, error or blocked
    shown: str
    key: str | None = None  # equal for two results that are the same multiset of rows
    empty: bool = False  # it holds no value but NULL


def result_of(cursor: sqlite3.Cursor, *, ordered: bool) -> Result:
    """Read a query's rows. Unless the query orders them, they are shown sorted, whatever the planner did."""
    rows, size, empty = [], 0, True
    for row in cursor:
        rows.append(line := " | ".join(map(_literal, row)))
        empty = empty and all(value is None for value in row)
        if (size := size + len(line) + 1) > _MOST_CHARACTERS:
            raise TooLarge
    heading = " | ".join(column[0] for column in cursor.description)
    text = "\n".join([heading, *(rows if ordered else sorted(rows))[:_SHOWN_ROWS]])
    cut = ", not all shown" if len(rows) > _SHOWN_ROWS or len(text) > _SHOWN_CHARACTERS else ""
    count = f"({len(rows)} {'row' if len(rows) == 1 else 'rows'}{cut})"
    return Result("ok", f"{text[:_SHOWN_CHARACTERS]}\n{count}", digest(sorted(rows)), empty)


def _literal(value: Any) -> str:
    """Write a value as SQL does, with numbers at 3 decimals, so that 2 equals 2.0 and differs from '2'."""
    if isinstance(value, float) and math.isfinite(value):
        # Rounded twice, or a sum's last bit would decide on which side of a half it falls.
        return f"{round(value, 8):z.3f}".rstrip("0").rstrip(".")
    if isinstance(value, str):
        return sql.string(value)
    return "NULL" if value is None else f"x'{value.hex()}'" if isinstance(value, bytes) else str(value)
