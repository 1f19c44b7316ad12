"""Puts the replies in the artifacts back into the store, as a clone needs after `dvc pull`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from medrepro.calls.store import Store, open_store
from medrepro.calls.types import Reply
from medrepro.errors import MedreproError
from medrepro.files.tables import read_columns, read_rows
from medrepro.pipeline import paths
from schemas.replies import Replies


def refill_store(runs: Path) -> None:
    with open_store(paths.STORE) as store:
        for record in sorted(runs.rglob("*replies.parquet")):
            for rows in _unstored(record, store):
                for (model,), replies in rows.group_by("model"):
                    store.put(str(model), (Reply(*row) for row in replies.select(*Reply.__annotations__).iter_rows()))


def _unstored(record: Path, store: Store) -> Iterator[pl.DataFrame]:
    """A piece at a time: hidden states can make a record larger than memory."""
    index = None
    with _warning_if_unreadable():
        index = read_columns(Replies, record, ["key", "status", "model", "model_digest"])
    if index is None:
        return
    index = index.with_row_index("number").filter(status="ok")
    for model, model_digest in index.select("model", "model_digest").unique().iter_rows():
        store.check_digest(model, model_digest)
    numbers = (number for number, key in index.select("number", "key").iter_rows() if key not in store)
    with _warning_if_unreadable():
        yield from read_rows(Replies, record, numbers)


@contextmanager
def _warning_if_unreadable() -> Iterator[None]:
    try:
        yield
    except MedreproError as error:  # the record's own stage, which comes later, restores it
        print(f"warning: {error}", file=sys.stderr)
