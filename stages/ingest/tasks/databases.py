"""Copies the plain tables out of a SQLite file. Its views, triggers and computed columns are never run."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from medrepro.files.content import MAX_TABLE_BYTES, ContentError, require_size
from medrepro.files.sql import identifier


def read_database(path: Path) -> list[dict[str, Any]]:
    """As the rows of a `Database` table."""
    require_size(str(path), path.stat().st_size, MAX_TABLE_BYTES)
    journals = (path.with_name(path.name + end) for end in ("-wal", "-journal"))
    if any(journal.is_file() and journal.stat().st_size for journal in journals):
        raise ContentError(f"{path} has changes that are not yet in it. Close the program that has it open")
    try:
        # Immutable, so that no lock or journal appears in a folder that DVC watches.
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            listed = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND name NOT GLOB 'sqlite_*'"
            return [row for (name,) in database.execute(listed).fetchall() for row in _columns(database, name, path)]
    except sqlite3.Error as error:
        raise ContentError(f"{path} is damaged, or is not a SQLite database", str(error)) from error


def _columns(database: sqlite3.Connection, table: str, path: Path) -> list[dict[str, Any]]:
    columns = database.execute("SELECT name, type, hidden FROM pragma_table_xinfo(?)", (table,)).fetchall()
    if any(hidden for _, _, hidden in columns):
        raise ContentError(f"{path} has a computed column. Store its values", table)
    rows = database.execute(f"SELECT * FROM {identifier(table)} NOT INDEXED").fetchall()
    try:
        return [
            {"table": table, "position": at, "name": name, "type": kind, "values": json.dumps([r[at] for r in rows])}
            for at, (name, kind, _) in enumerate(columns)
        ]
    except TypeError as error:
        raise ContentError(f"{path} has binary values. Drop their column", table) from error
