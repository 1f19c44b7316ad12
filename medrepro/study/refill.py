"""Puts the replies in the artifacts back into the store, as a clone needs after `dvc pull`, and compares the two."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from medrepro.calls.store import Store, open_store
from medrepro.calls.types import Reply
from medrepro.errors import MedreproError
from medrepro.files.tables import read_columns, read_rows
from medrepro.pipeline import paths
from medrepro.study.locked import LockedFiles
from schemas.replies import Replies

# No number rests on the runtime, and hidden states are too large to read at each check.
_COMPARED = [name for name in Reply.__annotations__ if name not in ("runtime", "hidden")]
_WAY_OUT = (
    "Another machine may have drawn its own replies. To keep those of the artifacts, which the numbers rest on, run "
    "`medrepro forget --disagreeing`. It costs no call."
)


def records_in(runs: Path) -> list[Path]:
    return sorted(runs.rglob("*replies.parquet"))


def refill_store(runs: Path, study: Path = Path()) -> None:
    """Refill the store from every record, and raise if the two disagree."""
    with open_store(paths.STORE) as store:
        if disagreeing := refill(store, records_in(runs), study):
            raise MedreproError(disagreement(disagreeing))


def disagreement(records: dict[str, Path]) -> str:
    key, record = min(records.items())
    return (
        f"{paths.STORE} disagrees with the artifacts on {len(records):,} of its replies, such as {key} in {record}. "
        f"{_WAY_OUT}"
    )


def refill(store: Store, records: Iterable[Path], study: Path = Path()) -> dict[str, Path]:
    """Store the replies that the store lacks, from the records as dvc.lock has them.

    Return the keys of the stored replies that differ from their record's, each with that record. Records from two
    machines may differ from each other, so a reply that agrees with any of them is not returned.
    """
    locked, agreeing, differing = LockedFiles(study), set[str](), dict[str, Path]()
    for record in records:
        rows = _compared(record, store)
        # Hashing is slow, so it waits until a record has something to add.
        if rows.filter(pl.col("stored") & pl.col("agrees")).height < rows.height:
            if (copy := locked.copy_of(record)) != record:
                print(
                    f"warning: {record} is not as {paths.LOCK} has it, so no reply is taken from it.", file=sys.stderr
                )
                if copy is None:
                    continue
                rows = _compared(copy, store)
            _take(copy, rows, store)
        agreeing.update(rows.filter("agrees")["key"])
        differing |= dict.fromkeys(rows.filter(~pl.col("agrees"))["key"], record)
    return {key: record for key, record in differing.items() if key not in agreeing}


def _compared(record: Path, store: Store) -> pl.DataFrame:
    """Return a record's replies with their row numbers, whether each is stored, and whether the store agrees."""
    rows = pl.DataFrame(schema=dict.fromkeys(("number", "key", "model", "model_digest"), pl.String))
    with _warning_if_unreadable():
        rows = read_columns(Replies, record, [*_COMPARED, "status", "model"])
        rows = rows.with_row_index("number").filter(status="ok")
    return rows.with_columns(
        stored=pl.Series([key in store for key in rows["key"]], dtype=pl.Boolean),
        agrees=pl.Series(list(map(store.agrees, rows.iter_rows(named=True))), dtype=pl.Boolean),
    )


def _take(record: Path, rows: pl.DataFrame, store: Store) -> None:
    for model, model_digest in rows.select("model", "model_digest").unique().iter_rows():
        store.check_digest(model, model_digest)
    for piece in _pieces(record, rows.filter(~pl.col("stored"))["number"]):
        for (model,), replies in piece.group_by("model"):
            store.put(str(model), (Reply(*row) for row in replies.select(*Reply.__annotations__).iter_rows()))


def _pieces(record: Path, numbers: Iterable[int]) -> Iterator[pl.DataFrame]:
    """Read these rows a piece at a time, since hidden states can make a record larger than memory."""
    with _warning_if_unreadable():
        yield from read_rows(Replies, record, numbers)


@contextmanager
def _warning_if_unreadable() -> Iterator[None]:
    try:
        yield
    except MedreproError as error:  # the record's own stage, which comes later, restores it
        print(f"warning: {error}", file=sys.stderr)
