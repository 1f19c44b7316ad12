"""Puts the replies in the artifacts back into the store, as a clone needs after `dvc pull`."""

import sys
from pathlib import Path

import polars as pl

from medrepro.calls.store import open_store
from medrepro.calls.types import Reply
from medrepro.errors import MedreproError
from medrepro.files.tables import read_table
from schemas.replies import Replies
from stages import paths


def refill_store(runs: Path) -> None:
    with open_store(paths.STORE) as store:
        for record in sorted(runs.rglob("*replies.parquet")):
            try:
                rows = read_table(Replies, record).filter(pl.col("status") == "ok")
            except MedreproError as error:  # its own stage, which comes later, restores it
                print(f"warning: {error}", file=sys.stderr)
                continue
            for (model,), replies in rows.group_by("model"):
                store.put(str(model), (Reply(*row) for row in replies.select(*Reply.__annotations__).iter_rows()))
