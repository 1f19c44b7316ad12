"""What a model stage has still to ask, from the record of its dry run."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from medrepro.engines.entry import ModelEntry
from medrepro.files.tables import read_columns, read_table
from medrepro.pipeline import paths
from schemas.replies import Replies
from schemas.votes import VOTES, Votes, member_record

_PROMPT_TOKENS, _IMAGE_TOKENS = 400, 500  # guesses, for a stage with no reply to measure
_COLUMNS = ["item_id", "step", "key", "request", "status", "prompt_tokens", "reply_tokens"]


@dataclass(frozen=True, kw_only=True)
class Workload:
    stage: str
    model: str
    stored: int
    needed: int
    prompt_tokens: int
    reply_tokens: int

    @property
    def names(self) -> tuple[str, str]:
        return self.stage, self.model

    def __add__(self, other: "Workload") -> "Workload":
        counts = ("stored", "needed", "prompt_tokens", "reply_tokens")
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in counts})


def measure(
    stage: str, model: str, calls: int, reply_tokens: int, folder: Path, names: str = "*replies.parquet"
) -> Workload:
    """Count a stage's stored and needed calls from its records. `calls` is all that its unfinished tasks take."""
    stored, prompt_tokens = 0, _PROMPT_TOKENS
    if records := [read_columns(Replies, path, _COLUMNS) for path in sorted(folder.glob(names))]:
        record = pl.concat(records).with_columns(
            unfinished=(pl.col("status") == "failed").any().over("item_id", "step")
        )
        found, missing = record.filter(status="ok"), record.filter(status="failed")
        stored = found["key"].n_unique()
        twice = len(missing) - missing["key"].n_unique()  # equal requests are made once
        calls = max(calls - len(found.filter("unfinished")), len(missing)) - twice
        if paths.repeat.get() not in (None, 1):  # the first repeat has counted the greedy calls
            first = [read_columns(Replies, path, ["key"]) for path in folder.parent.glob(names)]
            new = record.join(pl.concat([*first, record.select("key").clear()]), "key", how="anti")
            stored = new.filter(status="ok")["key"].n_unique()
            calls = round(calls * len(new.filter(status="failed")) / len(missing)) if len(missing) else calls
        if counted := found.drop_nulls(["prompt_tokens", "reply_tokens"]).height:
            prompt_tokens, reply_tokens = (
                int(found[name].sum() // counted) for name in ("prompt_tokens", "reply_tokens")
            )
        elif len(missing):
            prompt_tokens = sum(map(_guess_tokens, missing["request"])) // len(missing)
    return Workload(
        stage=stage,
        model=model,
        stored=stored,
        needed=calls,
        prompt_tokens=calls * prompt_tokens,
        reply_tokens=calls * reply_tokens,
    )


def measure_judge(
    stage: str,
    judge: str,
    models: Mapping[str, ModelEntry],
    verdicts: int,
    reply_tokens: int,
    folder: Path,
    names: str = "*replies.parquet",
) -> list[Workload]:
    """Count a judge's calls, or those of each member of a panel. `verdicts` is how many are still to be given."""
    cast = []  # a member's name for each of its votes on a task that still waits for another member
    if models[judge].members and (folder / VOTES).is_file():
        waiting = read_table(Votes, folder / VOTES).filter(pl.col("label").is_null().any().over("item_id", "step"))
        cast = waiting.drop_nulls("label")["member"].to_list()
    records = {name: member_record(name, names.lstrip("*")) for name in models[judge].members} or {judge: names}
    return [
        measure(stage, name, verdicts - cast.count(name), 0 if models[name].is_nli else reply_tokens, folder, record)
        for name, record in records.items()
    ]


def _guess_tokens(request: str) -> int:
    parts = [part for message in json.loads(request)["messages"] for part in message["parts"]]
    return sum(len(part["text"]) // 4 if "text" in part else _IMAGE_TOKENS for part in parts)
