"""How many calls and tokens a study's records hold."""

from pathlib import Path

import polars as pl

from medrepro.files.tables import read_columns
from schemas.replies import Replies


def usage_in_words(runs: Path) -> str:
    """Count each distinct reply once. Imported replies are in no count."""
    columns = ["key", "text", "prompt_tokens", "reply_tokens"]
    records = [
        read_columns(Replies, file, columns).drop_nulls("text").drop("text") for file in runs.rglob("*replies.parquet")
    ]
    if not records or (calls := pl.concat(records).unique("key")).is_empty():
        return ""
    return (
        f"The study made {len(calls):,} calls, with {calls['prompt_tokens'].sum():,} tokens in and "
        f"{calls['reply_tokens'].sum():,} out, as far as they were counted."
    )
