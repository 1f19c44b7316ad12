"""A SQLite database in memory that can only be read, and gives the same answer to a query wherever it runs."""

import json
import re
import sqlite3
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

from medrepro.files.sql import identifier
from stages.agents import dates
from stages.agents.results import Result, TooLarge, result_of

STEPS, STEPS_PER_ROW = 10_000_000, 3_000  # of SQLite's virtual machine, for one query
_TICK, _DATE_STEPS = 1_000, 25  # a date function leaves SQLite, and costs about as much as this many steps
SECONDS = 300  # of processor time: a last resort, as a query can be made of very slow steps
_LONGEST_VALUE, _HEAP = 50_000, 1 << 30

# Those that every build of SQLite has, and that depend on their arguments alone.
_FUNCTIONS = dates.NAMES | {
    *("abs", "char", "coalesce", "glob", "hex", "ifnull", "iif", "instr", "length", "like", "lower", "ltrim", "nullif"),
    *("printf", "quote", "replace", "round", "rtrim", "substr", "substring", "trim", "typeof", "unicode", "upper"),
    *("avg", "count", "group_concat", "max", "min", "sum", "total", "row_number", "rank", "dense_rank", "ntile"),
    *("percent_rank", "cume_dist", "lag", "lead", "first_value", "last_value", "nth_value"),
}
_FORBIDDEN = {"load_extension", "random", "randomblob"}
_NOT_A_READ = re.compile(
    r"(?:[\s;\ufeff]|--[^\n]*+|/\*(?>.*?\*/))*+(?:alter|analyze|attach|begin|commit|create|delete|detach|drop|end"
    r"|explain|insert|pragma|reindex|release|replace|rollback|savepoint|update|vacuum)\b",
    re.IGNORECASE | re.DOTALL,
)
_BUILT_IN_TABLE = re.compile(r"pragma_|sqlite_(?!master|schema)|dbstat|jsonb?_|fts\d|bytecode|tables_used", re.I)
# Other messages are worded differently from one release to the next.
_STABLE_ERROR = re.compile(
    r'(?:no such (?:table|column|function)|ambiguous column name): [\w.]+|near ".*": syntax error'
)
_AFFINITIES = {"INT": "INTEGER", "CHAR|CLOB|TEXT": "TEXT", "BLOB|^$": "BLOB", "REAL|FLOA|DOUB": "REAL", "": "NUMERIC"}
_ONLY_READS = "only a SELECT on the database's own tables is allowed"


class Sandbox:
    def __init__(self, columns: Iterable[Mapping[str, Any]]) -> None:
        """Load the rows of a `Database` table, which must be in their stored order."""
        self._db = sqlite3.connect(":memory:", isolation_level=None, cached_statements=0)
        self._plain = sqlite3.connect(":memory:")
        # The heap limit holds for all of SQLite in this process. The reply store needs a few megabytes.
        self._db.executescript(f"PRAGMA temp_store = MEMORY; PRAGMA hard_heap_limit = {_HEAP};")
        tables = {name: list(own) for name, own in groupby(columns, itemgetter("table"))}
        self._budget = STEPS + STEPS_PER_ROW * sum(self._load(name, own) for name, own in tables.items())
        self.schema = "\n".join(
            f"{name}({', '.join(' '.join(itemgetter('name', 'type')(c)).strip() for c in own)})"
            for name, own in tables.items()
        )
        self._results: dict[str, Result] = {}
        self._spent, self._deadline, self._denied = 0, 0.0, list[Result]()
        dates.stop_the_clock(self._db, self._plain, self._charge)
        self._db.execute("PRAGMA query_only = ON")
        self._db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        self._db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_VALUE)
        self._db.text_factory = lambda data: data.decode(errors="replace")
        self._db.set_authorizer(self._authorize)
        self._db.set_progress_handler(self._tick, _TICK)

    def close(self) -> None:
        self._db.close()
        self._plain.close()

    def _load(self, table: str, columns: list[Mapping[str, Any]]) -> int:
        def affinity(declared: str) -> str:
            return next(name for pattern, name in _AFFINITIES.items() if re.search(pattern, declared, re.IGNORECASE))

        definitions = ", ".join(f"{identifier(column['name'])} {affinity(column['type'])}" for column in columns)
        self._db.execute(f"CREATE TABLE {identifier(table)} ({definitions})")
        rows = zip(*(json.loads(column["values"]) for column in columns), strict=True)
        return self._db.executemany(
            f"INSERT INTO {identifier(table)} VALUES ({','.join('?' * len(columns))})", rows
        ).rowcount

    def run(self, query: str) -> Result:
        if query not in self._results:
            self._results[query] = _blocked(_ONLY_READS) if _NOT_A_READ.match(query) else self._execute(query)
        return self._results[query]

    def _execute(self, query: str) -> Result:
        self._spent, self._deadline, self._denied = 0, time.thread_time() + SECONDS, []
        try:
            with closing(self._db.execute(query)) as cursor:
                if cursor.description is None:
                    return Result("error", "Error: the query is empty.")
                return result_of(cursor, ordered=bool(re.search(r"(?i)\border\s+by\b", query)))
        except (TooLarge, MemoryError):
            return _blocked("the result is too large")
        except (sqlite3.Error, ValueError) as error:
            return self._fault(error)

    def _fault(self, error: Exception) -> Result:
        code = getattr(error, "sqlite_errorcode", None)
        if self._denied:
            return self._denied[0]
        if code == sqlite3.SQLITE_INTERRUPT:
            return _blocked("the query takes too much work")
        if code == sqlite3.SQLITE_TOOBIG:
            return _blocked("a value is too large")
        if "one statement at a time" in str(error):
            return _blocked("only one statement is allowed")
        if "no such function: load_extension" in str(error).lower():  # in a build without extensions
            return _blocked("load_extension() is not allowed")
        known = _STABLE_ERROR.match(str(error))
        words = known[0].lower() if known and "function" in known[0] else known and known[0]
        return Result("error", f"Error: {words or 'the query is not valid SQLite'}.")

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_FUNCTION:
            if (name := (second or "").lower()) in _FUNCTIONS:
                return sqlite3.SQLITE_OK
            unknown = Result("error", f"Error: no such function: {name}.")
            self._denied.append(_blocked(f"{name}() is not allowed") if name in _FORBIDDEN else unknown)
        elif action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE) or (
            action == sqlite3.SQLITE_READ and not _BUILT_IN_TABLE.match(first or "")
        ):
            return sqlite3.SQLITE_OK
        else:
            self._denied.append(_blocked(_ONLY_READS))
        return sqlite3.SQLITE_DENY

    def _charge(self) -> None:
        self._spent += _DATE_STEPS

    def _tick(self) -> bool:
        self._spent += _TICK
        return self._spent > self._budget or time.thread_time() > self._deadline


def _blocked(why: str) -> Result:
    return Result("blocked", f"Refused: {why}.")
