"""The reply store holds every reply ever paid for, outside the outputs that DVC deletes before a rerun."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from medrepro.calls.types import Reply
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest

FORMAT_VERSION = 2

_TABLES = [
    "models (identity TEXT PRIMARY KEY, model_digest TEXT NOT NULL)",
    """replies (
        key TEXT PRIMARY KEY, text TEXT NOT NULL, finish_reason TEXT NOT NULL, prompt_tokens INTEGER,
        reply_tokens INTEGER, model_digest TEXT NOT NULL, runtime TEXT NOT NULL, reasoning TEXT, logprobs TEXT
    )""",
    "addresses (identity TEXT PRIMARY KEY, address_digest TEXT NOT NULL)",
    "dropped (identity TEXT PRIMARY KEY)",
]
# `owner` is a hash of the model's identity. It is null in a row from format 1 that may be of several models.
_ADDED_COLUMNS = {"entropies": "TEXT", "hidden": "BLOB", "owner": "TEXT", "checksum": "TEXT"}
_FIELDS = list(Reply.__annotations__)
_JSON_FIELDS = ("logprobs", "entropies")
_COLUMNS = ", ".join(_FIELDS)
_INSERT = f"INSERT OR IGNORE INTO replies ({_COLUMNS}, owner, checksum) VALUES ({'?, ' * len(_FIELDS)}?, ?)"
_WAY_OUT = (
    "Move its folder away, then run `dvc checkout` and `dvc repro --force check`. That refills the store from the "
    "artifacts, so only replies that no artifact holds are asked for again."
)


class Store:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._db, self._path = connection, path
        self._dropped = {identity for (identity,) in connection.execute("SELECT identity FROM dropped")}

    def get(self, key: str, identity: str | None = None) -> Reply | None:
        """Return the reply under a key, or raise if it is damaged. Pass its model's identity to complete a `drop`."""
        if identity in self._dropped:
            with self._db:
                self._db.execute("DELETE FROM replies WHERE key = ? AND owner IS NULL", (key,))
        row = self._db.execute(f"SELECT {_COLUMNS}, checksum FROM replies WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        *values, checksum = row
        if _checksum(key, *values[1:]) != checksum:
            raise self.damage(f"reply {key} does not match its checksum")
        fields: dict[str, Any] = dict(zip(_FIELDS, values, strict=True)) | {"key": key}
        return Reply(**fields | {name: json.loads(fields[name] or "null") for name in _JSON_FIELDS})

    def __contains__(self, key: str) -> bool:
        return self._db.execute("SELECT 1 FROM replies WHERE key = ?", (key,)).fetchone() is not None

    def put(self, identity: str, replies: Iterable[Reply]) -> None:
        """Commit one model's replies. The first reply under a key stands."""
        with self._db:
            for reply in replies:
                self._db.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (identity, reply.model_digest))
                self.check_digest(identity, reply.model_digest)
                fields = vars(reply) | {name: json.dumps(getattr(reply, name)) for name in _JSON_FIELDS}
                values = [fields[name] for name in _FIELDS]
                self._db.execute(_INSERT, (*values, _owner(identity), _checksum(*values)))

    def check_digest(self, identity: str, model_digest: str) -> None:
        """Raise if the model's stored replies came from another config, tokenizer, template or served name."""
        known = self._db.execute("SELECT model_digest FROM models WHERE identity = ?", (identity,)).fetchone()
        if known and known[0] != model_digest:
            raise MedreproError(
                f"{identity} now has another config, tokenizer, chat template or served name than its stored "
                f"replies ({model_digest!r}, not {known[0]!r}), and the two must not mix. Set its `revision` "
                "(if it is served, its `version`) in params.yaml to start a separate set of replies."
            )

    def damaged(self) -> list[str]:
        """List the keys of the replies that do not match their checksums. Raise if the file is damaged elsewhere."""
        rows = self._db.execute(f"SELECT {_COLUMNS}, checksum FROM replies")
        keys = sorted(str(values[0]) for *values, checksum in rows if _checksum(*values) != checksum)
        if not keys and self._db.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",):
            raise self.damage("it fails SQLite's integrity check")
        return keys

    def agrees(self, recorded: Mapping[str, Any]) -> bool:
        """Say whether a record's row equals the stored reply, if there is one, in the fields that the row has.

        The row needs `key`. Only those fields are read, so leave out the large ones to compare quickly.
        """
        names = [name for name in _FIELDS if name in recorded]
        row = self._db.execute(f"SELECT {', '.join(names)} FROM replies WHERE key = ?", (recorded["key"],)).fetchone()
        values = tuple(json.dumps(recorded[name]) if name in _JSON_FIELDS else recorded[name] for name in names)
        if row in (None, values):
            return True
        stored = self.get(recorded["key"])  # it raises for damage, and reads 0 and 0.0 alike
        return all(getattr(stored, name) == recorded[name] for name in names)

    def identities(self) -> list[str]:
        return [identity for (identity,) in self._db.execute("SELECT identity FROM models")]

    def keys_of(self, identity: str) -> list[str]:
        return [key for (key,) in self._db.execute("SELECT key FROM replies WHERE owner = ?", (_owner(identity),))]

    def release_digest(self, identity: str) -> None:
        """Let a model with no reply left answer under another digest, as a mended server may have another name."""
        with self._db:
            self._db.execute(
                "DELETE FROM models WHERE identity = ? AND model_digest NOT IN "
                "(SELECT model_digest FROM replies WHERE owner = ? OR owner IS NULL)",
                (identity, _owner(identity)),
            )

    def forget(self, keys: Iterable[str]) -> None:
        with self._db:
            self._db.executemany("DELETE FROM replies WHERE key = ?", ((key,) for key in keys))

    def drop(self, identity: str) -> int:
        """Delete one model's replies, and count them.

        A row with no owner is not counted. It is deleted when this model next asks for it, which proves whose it is.
        """
        with self._db:
            for table in ("models", "addresses"):
                self._db.execute(f"DELETE FROM {table} WHERE identity = ?", (identity,))
            self._db.execute("INSERT OR IGNORE INTO dropped VALUES (?)", (identity,))
            self._dropped.add(identity)
            return self._db.execute("DELETE FROM replies WHERE owner = ?", (_owner(identity),)).rowcount

    def has_moved(self, identity: str, address_digest: str) -> bool:
        """Say whether the model's first replies came from another address. Until it has any, note this one."""
        with self._db:
            answered = self._db.execute("SELECT 1 FROM models WHERE identity = ?", (identity,)).fetchone()
            on_conflict = "IGNORE" if answered else "REPLACE"
            self._db.execute(f"INSERT OR {on_conflict} INTO addresses VALUES (?, ?)", (identity, address_digest))
            first = self._db.execute("SELECT address_digest FROM addresses WHERE identity = ?", (identity,)).fetchone()
        return bool(first[0] != address_digest)

    def spend(self, name: str, cost: float) -> None:
        with self._db:
            self._db.execute(
                "INSERT INTO spent VALUES (?1, ?2) ON CONFLICT DO UPDATE SET cost = cost + ?2", (name, cost)
            )

    def spent(self) -> dict[str, float]:
        """Return what each priced model's calls have cost, also those whose replies are no longer stored."""
        return dict(self._db.execute("SELECT name, cost FROM spent"))

    def damage(self, what: str) -> MedreproError:
        return MedreproError(f"The reply store {self._path} is damaged: {what}. {_WAY_OUT}")


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Open a store, creating or migrating it if need be. Processes on one machine can share it."""
    with _connect(path) as connection:
        with FileLock(path.with_suffix(".lock")):  # SQLite does not wait its turn to switch to WAL
            _prepare(connection, path)
        yield Store(connection, path)


def copy_store(source: Path, target: Path) -> None:
    """Copy a store, if it exists, and leave the original in the format that it has."""
    if source.is_file():
        with _connect(target) as copy, _connect(source) as original:
            original.backup(copy)


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            # Damaged text has to reach the checksum. SQLite's own error would quote it.
            connection.text_factory = lambda data: data.decode(errors="backslashreplace")
            yield connection
    except sqlite3.Error as error:
        damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))
        full = "Check the free space on its disk. It keeps what it holds, and `dvc repro` carries on from there."
        raise MedreproError(f"The reply store {path} failed: {error}. {_WAY_OUT if damaged else full}") from error


def _checksum(*values: object) -> str:
    """Hash a row's values as SQLite holds them."""
    return digest(*([hashlib.sha256(v).hexdigest()] if isinstance(v, bytes) else v for v in values))[:16]


@cache
def _owner(identity: str) -> str:
    return digest(identity)[:16]


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise MedreproError(
            f"{path} has format version {version}, and this medrepro reads {FORMAT_VERSION}. Upgrade medrepro."
        )
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    if version < FORMAT_VERSION:
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            _migrate(connection)
    connection.execute("CREATE TABLE IF NOT EXISTS spent (name TEXT PRIMARY KEY, cost REAL NOT NULL)")


def _migrate(connection: sqlite3.Connection) -> None:
    """Bring an empty or older store to today's format. A row gets an owner if only one model has its digest."""
    for table in _TABLES:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
    present = {name for _, name, *_ in connection.execute("PRAGMA table_info(replies)")}
    for name, kind in _ADDED_COLUMNS.items():
        if name not in present:
            connection.execute(f"ALTER TABLE replies ADD COLUMN {name} {kind}")
    sole = connection.execute("SELECT model_digest, identity FROM models GROUP BY model_digest HAVING count(*) = 1")
    owners = {model_digest: _owner(identity) for model_digest, identity in sole}
    connection.create_function("owner_of", 1, owners.get)
    connection.create_function("checksum_of", len(_FIELDS), _checksum)
    connection.execute(
        f"UPDATE replies SET owner = owner_of(model_digest), checksum = checksum_of({_COLUMNS}) WHERE checksum IS NULL"
    )
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
