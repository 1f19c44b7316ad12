"""The reply store: every reply ever paid for, kept outside the outputs that DVC deletes before a rerun."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from medrepro.calls.types import Reply
from medrepro.errors import MedreproError

FORMAT_VERSION = 1

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS models (identity TEXT PRIMARY KEY, model_digest TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS replies (
    key TEXT PRIMARY KEY, text TEXT NOT NULL, finish_reason TEXT NOT NULL, prompt_tokens INTEGER NOT NULL,
    reply_tokens INTEGER NOT NULL, model_digest TEXT NOT NULL, runtime TEXT NOT NULL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def get(self, key: str) -> Reply | None:
        row = self._db.execute("SELECT * FROM replies WHERE key = ?", (key,)).fetchone()
        return Reply(*row) if row else None

    def put(self, identity: str, replies: Iterable[Reply]) -> None:
        """Commit one model's replies. The first reply under a key stands."""
        with self._db:
            for reply in replies:
                self._db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (identity, reply.model_digest))
                (known,) = self._db.execute("SELECT model_digest FROM models WHERE identity=?", (identity,)).fetchone()
                if known != reply.model_digest:
                    raise MedreproError(
                        f"The config, tokenizer or chat template of {identity} differs from the one behind its "
                        f"stored replies ({reply.model_digest[:12]}, not {known[:12]}), and the two must not mix. "
                        "Set the model's `revision` in params.yaml to start a separate set of replies."
                    )
                self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", astuple(reply))

    def forget(self, keys: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM replies WHERE key = ?", ((key,) for key in keys))


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    path.parent.mkdir(parents=True, exist_ok=True)
    connection = sqlite3.connect(path, timeout=60)
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise MedreproError(
                f"{path} has format version {version}, and this medrepro reads {FORMAT_VERSION}. Upgrade medrepro."
            )
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        if version == 0:
            connection.executescript(_TABLES)
        yield Store(connection)
    except sqlite3.Error as error:
        raise MedreproError(
            f"The reply store {path} failed: {error}. If it is damaged, move its folder away: "
            "`dvc repro` refills it from the artifacts."
        ) from error
    finally:
        connection.close()
