"""How many calls each stage still needs. On dry-run settings, a task that lacks a reply ends as failed."""

import json
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medrepro.files.tables import read_table
from schemas.replies import CallSettings, Replies
from schemas.results import REFERENCES
from schemas.stagewise import (
    Drafts,
    FilterSettings,
    InterveneSettings,
    ReferenceSettings,
    Traces,
    Verdicts,
    WriterSettings,
)
from stages import paths
from stages.stagewise import filter, intervene, judge, reference, trace
from stages.stagewise.measures import ISOLATED_IN
from stages.stagewise.writing import calls_per_trace

# Guesses, for a stage with no reply to measure.
_PROMPT_TOKENS, _IMAGE_TOKENS, _TRACE_TOKENS, _VERDICT_TOKENS = 400, 500, 300, 50


@dataclass(frozen=True)
class Workload:
    stage: str
    model: str
    stored: int
    needed: int
    prompt_tokens: int
    reply_tokens: int


def rehearse_dataset(dataset: str, models: list[str]) -> list[Workload]:
    reference.run(dataset)
    filter.run(dataset)
    for model in models:
        for stage in (trace, intervene, judge):
            stage.run(dataset, model)
    unwritten = len(_waiting(Drafts, paths.stagewise(dataset, REFERENCES, "reference") / "drafts.parquet"))
    undecided = len(_waiting(Verdicts, paths.stagewise(dataset, REFERENCES, "filter") / "verdicts.parquet"))
    return _workloads(dataset, models, unwritten, undecided)


def unseen_dataset(dataset: str, models: list[str], items: int) -> list[Workload]:
    return _workloads(dataset, models, items, items)


def _waiting(table: type[Traces] | type[Verdicts], path: Path) -> list[str]:
    """The condition of each row that waits for a call."""
    return read_table(table, path).filter(status="failed")["condition"].to_list() if path.exists() else []


def _workloads(dataset: str, models: list[str], unwritten: int, undecided: int) -> list[Workload]:
    def work(stage: str, model: str, settings: CallSettings, calls: int, reply_tokens: int) -> Workload:
        name = f"{stage}@{dataset}" + ("" if model == REFERENCES else f"-{model}")
        return _measure(name, settings, calls, reply_tokens, paths.stagewise(dataset, model, stage))

    def written(settings: WriterSettings, model: str, stage: str, conditions: list[str]) -> Workload:
        waiting = _waiting(Traces, paths.stagewise(dataset, model, stage) / "traces.parquet") + conditions * undecided
        calls = sum(calls_per_trace(settings, len(intervene.GIVEN.get(condition, {}))) for condition in waiting)
        return work(stage, model, settings, calls, _reply_tokens(settings))

    judging = FilterSettings.read(paths.settings("filter"))
    verdict_tokens = 0 if judging.model.engine == "nli" else _VERDICT_TOKENS
    found = []
    if writer := ReferenceSettings.read(paths.settings("reference", dataset)).writer:
        found.append(
            work("reference", REFERENCES, writer, unwritten * calls_per_trace(writer, 0), _reply_tokens(writer))
        )
    found.append(work("filter", REFERENCES, judging, undecided * (1 + judging.case_reports), verdict_tokens))
    for model in models:
        settings = InterveneSettings.read(paths.settings("intervene", model))
        found.append(written(settings, model, "trace", ["baseline"]))
        found.append(written(settings, model, "intervene", settings.conditions))
        verdicts = len(_waiting(Verdicts, paths.stagewise(dataset, model, "judge") / "verdicts.parquet"))
        verdicts += undecided * (1 + len(settings.conditions) + len(ISOLATED_IN))
        found.append(work("judge", model, judging, verdicts, verdict_tokens))
    return found


def _reply_tokens(settings: WriterSettings) -> int:
    generation = settings.generation
    return min(
        _TRACE_TOKENS, generation.max_tokens if settings.trace_format == "one-call" else generation.section_tokens
    )


def _measure(stage: str, settings: CallSettings, calls: int, reply_tokens: int, folder: Path) -> Workload:
    """`calls` is what the unfinished tasks take from their start."""
    stored, prompt_tokens = 0, _PROMPT_TOKENS
    if records := [read_table(Replies, path) for path in sorted(folder.glob("*replies.parquet"))]:
        record = pl.concat(records).with_columns(
            unfinished=(pl.col("status") == "failed").any().over("item_id", "step")
        )
        found, missing = record.filter(status="ok"), record.filter(status="failed")
        stored = found["key"].n_unique()
        twice = len(missing) - missing["key"].n_unique()  # equal requests are made once
        calls = max(calls - len(found.filter("unfinished")), len(missing)) - twice
        if counted := found.drop_nulls(["prompt_tokens", "reply_tokens"]).height:
            prompt_tokens, reply_tokens = (
                int(found[name].sum() // counted) for name in ("prompt_tokens", "reply_tokens")
            )
        elif len(missing):
            prompt_tokens = sum(map(_guess_tokens, missing["request"])) // len(missing)
    return Workload(stage, settings.model.name, stored, calls, calls * prompt_tokens, calls * reply_tokens)


def _guess_tokens(request: str) -> int:
    parts = [part for message in json.loads(request)["messages"] for part in message["parts"]]
    return sum(len(part["text"]) // 4 if "text" in part else _IMAGE_TOKENS for part in parts)
