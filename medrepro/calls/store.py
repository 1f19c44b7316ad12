"""The reply store: every reply ever paid for, kept outside the outputs that DVC deletes before a rerun."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from medrepro.calls.types import Reply
from medrepro.errors import MedreproError

FORMAT_VERSION = 1

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS models (identity TEXT PRIMARY KEY, model_digest TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS replies (
    key TEXT PRIMARY KEY, text TEXT NOT NULL, finish_reason TEXT NOT NULL, prompt_tokens INTEGER,
    reply_tokens INTEGER, model_digest TEXT NOT NULL, runtime TEXT NOT NULL, reasoning TEXT, logprobs TEXT
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ADDED_COLUMNS = {"entropies": "TEXT", "hidden": "BLOB"}  # a store that lacks one gets it when opened
_FIELDS = list(Reply.__annotations__)
_JSON_FIELDS = ("logprobs", "entropies")
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM replies WHERE key = ?"
_INSERT = f"INSERT OR IGNORE INTO replies ({', '.join(_FIELDS)}) VALUES (:{', :'.join(_FIELDS)})"


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def get(self, key: str) -> Reply | None:
        row = self._db.execute(_SELECT, (key,)).fetchone()
        if row is None:
            return None
        fields = dict(zip(_FIELDS, row, strict=True))
        return Reply(**fields | {name: json.loads(fields[name] or "null") for name in _JSON_FIELDS})

    def __contains__(self, key: str) -> bool:
        return self._db.execute("SELECT 1 FROM replies WHERE key = ?", (key,)).fetchone() is not None

    def put(self, identity: str, replies: Iterable[Reply]) -> None:
        """Commit one model's replies. The first reply under a key stands."""
        with self._db:
            for reply in replies:
                self._db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (identity, reply.model_digest))
                self.check_digest(identity, reply.model_digest)
                lists = {name: json.dumps(getattr(reply, name)) for name in _JSON_FIELDS}
                self._db.execute(_INSERT, vars(reply) | lists)

    def check_digest(self, identity: str, model_digest: str) -> None:
        known = self._db.execute("SELECT model_digest FROM models WHERE identity = ?", (identity,)).fetchone()
        if known and known[0] != model_digest:
            raise MedreproError(
                f"{identity} now has another config, tokenizer, chat template or served name than its stored "
                f"replies ({model_digest}, not {known[0]}), and the two must not mix. Set its `revision` "
                "(if it is served, its `version`) in params.yaml to start a separate set of replies."
            )

    def forget(self, keys: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM replies WHERE key = ?", ((key,) for key in keys))


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Processes on one machine can share a store."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            with FileLock(path.with_suffix(".lock")):  # SQLite does not wait its turn to switch to WAL
                _prepare(connection, path)
            yield Store(connection)
    except sqlite3.Error as error:
        damaged = getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        advice = (
            "Move its folder away: `dvc repro` refills it from the artifacts."
            if damaged
            else "Check the free space on its disk. It keeps what it holds, and `dvc repro` carries on from there."
        )
        raise MedreproError(f"The reply store {path} failed: {error}. {advice}") from error


def copy_store(source: Path, target: Path) -> None:
    if source.is_file():
        with open_store(source) as original, open_store(target) as copy:
            original._db.backup(copy._db)


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise MedreproError(
            f"{path} has format version {version}, and this medrepro reads {FORMAT_VERSION}. Upgrade medrepro."
        )
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    if version == 0:
        connection.executescript(_TABLES)
    present = {name for _, name, *_ in connection.execute("PRAGMA table_info(replies)")}
    for name, kind in _ADDED_COLUMNS.items():
        if name not in present:
            connection.execute(f"ALTER TABLE replies ADD COLUMN {name} {kind}")
