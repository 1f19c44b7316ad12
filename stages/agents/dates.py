"""SQLite's date functions on a clock that stands still, in UTC."""

import sqlite3
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

NOW = "2100-12-31 23:59:00"  # EHRSQL's
_TIME_AT = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "strftime": 1}  # which argument is the time
# EHRSQL's gold queries mean the whole timestamp by current_time.
_KEYWORDS = {"current_time": NOW, "current_timestamp": NOW, "current_date": NOW[:10]}
NAMES = {*_TIME_AT, *_KEYWORDS}


def stop_the_clock(database: sqlite3.Connection, plain: sqlite3.Connection, charge: Callable[[], None]) -> None:
    """Replace the date functions of `database` with those of `plain` at a fixed time. Each call runs `charge`."""

    @lru_cache(maxsize=2**17, typed=True)
    def built_in(name: str, *arguments: Any) -> Any:
        at = _TIME_AT[name]
        time, *modifiers = arguments[at:] or ["now"]
        time = NOW if _word(time) in ("now", "subsec", "subsecond") else time
        given = [*arguments[:at], time, *(m for m in modifiers if _word(m) not in ("localtime", "utc"))]
        return plain.execute(f"SELECT {name}({', '.join('?' * len(given))})", given).fetchone()[0]

    def call(name: str, *arguments: Any) -> Any:
        charge()
        return built_in(name, *arguments)

    for name in _TIME_AT:
        database.create_function(name, -1, partial(call, name), deterministic=True)
    for name, value in _KEYWORDS.items():
        database.create_function(name, 0, partial(str, value), deterministic=True)


def _word(value: Any) -> str:
    """Normalise a date function's argument as SQLite does before it compares it with a keyword."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text.partition("\0")[0].lower()
