"""A run's judged rates, with all that a person needs to check each verdict."""

import json
import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from pkgutil import resolve_name

import polars as pl

from medrepro.answers import visible_text
from medrepro.files.hashing import digest
from medrepro.files.tables import read_columns, read_where
from medrepro.pipeline import paths
from medrepro.pipeline.questions import Asked, Listed, of_data_set
from schemas.replies import IMPORTED_RECORD, Replies
from schemas.results import Evidence
from schemas.review import JudgedRate, ReviewSettings


@dataclass(frozen=True, kw_only=True)
class JudgedItem:
    cluster: str
    verdict: bool
    settled: bool  # it counts by definition, as an unreadable reply does, so no judge decided it
    reply_keys: list[str]
    question: str
    reference: str
    reply: str
    last_key: str  # of the tested model's replies
    source_id: str

    @property
    def text_id(self) -> str:
        return text_id(self.question, self.reference, self.reply)


@dataclass(frozen=True, kw_only=True)
class Rate:
    condition: str
    metric: str
    kind: JudgedRate
    judge: str
    items: Mapping[str, JudgedItem]  # those that did not fail
    failed: frozenset[str]


def text_id(*texts: str) -> str:
    """Hash texts, whatever their spacing. The letter keeps a spreadsheet from reading it as a number."""
    return "t" + digest(*(re.sub(r"\s+", " ", text).strip() for text in texts))[:12]


def questions_of(settings: ReviewSettings, listed: Listed) -> Mapping[str, Asked]:
    found: Mapping[str, Asked] = (resolve_name(settings.questions) if settings.questions else of_data_set)(listed)
    return found


def tested_replies(run: Path) -> pl.DataFrame:
    """Read a run's calls in its first repeat, but not its judges'. A call with no reply has no text."""
    files = [*run.glob("*/*replies.parquet"), *run.glob(f"*/{IMPORTED_RECORD}")]
    records = [read_columns(Replies, file, ["item_id", "key", "request", "text"]) for file in sorted(files)]
    calls = (
        pl.concat(records)
        if records
        else pl.DataFrame(schema=dict.fromkeys(["item_id", "key", "request", "text"], pl.String))
    )
    tested = [json.loads(request)["role"] != "judge" for request in calls["request"]]
    return calls.filter(pl.Series(tested, dtype=pl.Boolean)).drop("request")


def judged_rates(
    settings: ReviewSettings, protocol: str, dataset: str, model: str, wanted: Container[tuple[str, str]]
) -> Iterator[Rate]:
    run = paths.RUNS / protocol / dataset / model
    texts = dict(tested_replies(run).drop_nulls("text").select("key", "text").iter_rows())
    for file in sorted(file for file in run.glob("*/evidence.parquet") if not file.parent.name.startswith("review-")):
        scored = pl.col("judge").is_not_null() & (pl.col("estimator") == "rate") & pl.col("counted")
        for (condition, metric), rows in read_where(Evidence, file, scored).group_by(
            "condition", "metric", maintain_order=True
        ):
            if (condition, metric) not in wanted or not (kind := kind_of(settings.rates, condition, metric)):
                continue
            listed = Listed(dataset, model, condition, metric, "")
            asked, shown = questions_of(settings, listed), resolve_name(kind.shown)(listed) if kind.shown else {}
            items = {}
            for row in rows.drop_nulls("value").iter_rows(named=True):
                (question, reference), keys = asked[row["item_id"]], [key for key in row["reply_keys"] if key in texts]
                last = texts[keys[-1]] if keys else ""
                items[row["item_id"]] = JudgedItem(
                    cluster=row["cluster"],
                    verdict=bool(row["value"]),
                    settled=row["status"] == "unreadable",
                    reply_keys=row["reply_keys"],
                    question=question,
                    reference=reference,
                    reply=shown[row["item_id"]] if kind.shown else visible_text(last),
                    last_key=keys[-1] if keys else "",
                    source_id=text_id(question, reference, last),
                )
            failed = frozenset(rows["item_id"]).difference(items)
            yield Rate(
                condition=condition, metric=metric, kind=kind, judge=rows["judge"][0], items=items, failed=failed
            )


def kind_of(rates: list[JudgedRate], condition: str, metric: str) -> JudgedRate | None:
    return next((rate for rate in rates if fnmatchcase(f"{condition}/{metric}", rate.pattern)), None)
