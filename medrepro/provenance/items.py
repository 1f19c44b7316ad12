"""The items behind a number: each one's question, truth, reply and verdict."""

import json
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import polars as pl

from medrepro.errors import MedreproError
from medrepro.files.tables import read_where
from medrepro.pipeline import paths
from medrepro.pipeline.questions import Listed, of_data_set
from medrepro.provenance.numbers import run_of
from medrepro.provenance.tables import is_record
from medrepro.study.protocols import built_in
from schemas.replies import Replies
from schemas.results import Evidence, ScoreSettings
from stages.score import Name

_TEXTS = ("model", "dataset", "condition", "metric", "part", "item_id", "question", "truth", "reply", "judge_reply")
COLUMNS: dict[str, Any] = dict.fromkeys([*_TEXTS, "verdict"], pl.String)
COLUMNS |= {"wrong": pl.Boolean, "value": pl.Float64, "repeat": pl.Int64}
_SHARES = ("rate", "ratio", "harmonic", "balanced", "macro")
_RANKINGS = (
    "auc",
    "auprc",
    "precision_at_80",
    "auc_within",
    "auc_difference",
    "permutation_rows",
    "permutation_clusters",
)


def evidence_of(name: Name, ids: Iterable[str], settings: ScoreSettings) -> dict[str, pl.DataFrame]:
    """Read the rows that count in a number, by file."""
    sources, found = name.sources(ids, settings), {}
    for file in settings.evidence:
        tasks = [f"{task.condition}/{task.metric}" for task in sources if task.rests_on(*run_of(file))]
        wanted = pl.concat_str("condition", "metric", separator="/").is_in(tasks) & pl.col("counted")
        if tasks and len(rows := read_where(Evidence, Path(file), wanted)):
            found[file] = rows
    return found


def item_table(evidence: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    return pl.DataFrame([row for file, rows in evidence.items() for row in _rows(Path(file), rows)], COLUMNS)


def only_wrong(items: pl.DataFrame, number_id: str) -> pl.DataFrame:
    scored = items.filter(pl.col("verdict") != "failed")
    if len(scored) and scored["wrong"].is_null().all():
        raise MedreproError(f"{number_id} does not mark its items as right or wrong. List them all, with their values.")
    return items.filter("wrong")


def _rows(file: Path, evidence: pl.DataFrame) -> Iterator[dict[str, Any]]:
    run, repeat = run_of(str(file)), paths.repeat_of(file)
    protocol = built_in().get(run.protocol)
    questions = cache(resolve_name(protocol.questions) if protocol and protocol.questions else of_data_set)
    replies = _replies(Path(run.folder), repeat, evidence["reply_keys"].explode().drop_nulls())
    for row in evidence.iter_rows(named=True):
        part = row["part"] if row["estimator"] == "harmonic" else ""
        found = questions(Listed(run.dataset, run.model, row["condition"], row["metric"], part)).get(row["item_id"])
        said = [replies[key] for key in row["reply_keys"] if key in replies]
        texts = {
            column: "\n\n".join(text for of_judge, text in said if of_judge == (column == "judge_reply")) or None
            for column in ("reply", "judge_reply")
        }
        metric = row["metric"].partition(".")[0]
        fault = any(fnmatchcase(metric, pattern) for pattern in protocol.block.lower_is_better) if protocol else False
        verdict, wrong = _verdict(row, fault=fault)
        shown = row | texts | {"question": found and found.question, "truth": found and found.truth}
        yield {name: shown.get(name) for name in COLUMNS} | {"verdict": verdict, "wrong": wrong, "repeat": repeat}


def _replies(run: Path, repeat: int, keys: pl.Series) -> dict[str, tuple[bool, str]]:
    """Map these keys to their replies, each with whether a judge gave it."""
    found = {}
    for record in (file for file in run.rglob("*.parquet") if paths.repeat_of(file) == repeat and is_record(file)):
        rows = read_where(Replies, record, pl.col("key").is_in(keys.implode())).drop_nulls("text")
        for key, request, text in rows.select("key", "request", "text").iter_rows():
            found[key] = json.loads(request)["role"] == "judge", text
    return found


def _verdict(row: Mapping[str, Any], *, fault: bool) -> tuple[str, bool | None]:
    """Word a row's outcome, and say if it counts against the model. `fault` says that a high value does."""
    if row["status"] == "failed":
        return "failed", None
    if row["value"] is None or (row["estimator"] not in (*_SHARES, *_RANKINGS, "difference")):
        return "scored", None
    if row["estimator"] == "difference":
        change = -row["value"] if fault else row["value"]
        return "worse" if change < 0 else "better" if change else "same", change < 0
    if row["estimator"] in _RANKINGS:
        wrong = row["truth"] == 1
    else:
        wrong = row["value"] > 0 if fault else row["value"] < (1 if row["truth"] is None else row["truth"])
    return "unreadable" if row["status"] == "unreadable" else "wrong" if wrong else "right", wrong
