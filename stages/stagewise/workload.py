"""How many calls each stage still needs. On dry-run settings, a task that lacks a reply ends as failed."""

from pathlib import Path

from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.workload import Workload, measure
from schemas.replies import CallSettings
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
from stages.stagewise import filter, intervene, judge, reference, trace
from stages.stagewise.measures import ISOLATED_IN
from stages.stagewise.writing import calls_per_trace

# Guesses, for a stage with no reply to measure.
_TRACE_TOKENS, _VERDICT_TOKENS = 300, 50


def rehearse_dataset(dataset: str, models: list[str]) -> list[Workload]:
    reference.run(dataset)
    filter.run(dataset)
    for model in models:
        for stage in (trace, intervene, judge):
            stage.run(dataset, model)
    unwritten = len(waiting(Drafts, paths.stagewise(dataset, REFERENCES, "reference") / "drafts.parquet"))
    undecided = len(waiting(Verdicts, paths.stagewise(dataset, REFERENCES, "filter") / "verdicts.parquet"))
    return _workloads(dataset, models, unwritten, undecided)


def unseen_dataset(dataset: str, models: list[str], items: int) -> list[Workload]:
    return _workloads(dataset, models, items, items)


def waiting(table: type[Traces] | type[Verdicts], path: Path) -> list[str]:
    """The condition of each row that waits for a call."""
    return read_table(table, path).filter(status="failed")["condition"].to_list() if path.exists() else []


def _workloads(dataset: str, models: list[str], unwritten: int, undecided: int) -> list[Workload]:
    def work(stage: str, model: str, settings: CallSettings, calls: int, reply_tokens: int) -> Workload:
        name = f"{stage}@{dataset}-{model}"
        return measure(name, settings, calls, reply_tokens, paths.stagewise(dataset, model, stage))

    def written(settings: WriterSettings, model: str, stage: str, conditions: list[str]) -> Workload:
        left = waiting(Traces, paths.stagewise(dataset, model, stage) / "traces.parquet") + conditions * undecided
        calls = sum(calls_per_trace(settings, len(intervene.GIVEN.get(condition, {}))) for condition in left)
        return work(stage, model, settings, calls, _reply_tokens(settings))

    judging = FilterSettings.read(paths.settings("filter"))
    writer = ReferenceSettings.read(paths.settings("reference", dataset)).writer
    source, out = (paths.stagewise(dataset, REFERENCES, stage) for stage in ("reference", "filter"))
    found = reference_workloads(dataset, writer, source, unwritten, judging, out, undecided)
    for model in models:
        settings = InterveneSettings.read(paths.settings("intervene", model))
        found.append(written(settings, model, "trace", ["baseline"]))
        found.append(written(settings, model, "intervene", settings.conditions))
        verdicts = len(waiting(Verdicts, paths.stagewise(dataset, model, "judge") / "verdicts.parquet"))
        verdicts += undecided * (1 + len(settings.conditions) + len(ISOLATED_IN))
        found.append(work("judge", model, judging, verdicts, _verdict_tokens(judging)))
    return found


def reference_workloads(
    name: str,
    writer: WriterSettings | None,
    source: Path,
    unwritten: int,
    judging: FilterSettings,
    out: Path,
    undecided: int,
) -> list[Workload]:
    """Of the stages that write into `source` and filter into `out`, which are named as those folders."""
    found = []
    if writer:
        calls = unwritten * calls_per_trace(writer, 0)
        found.append(measure(f"{source.name}@{name}", writer, calls, _reply_tokens(writer), source))
    calls = undecided * (1 + judging.case_reports)
    return [*found, measure(f"{out.name}@{name}", judging, calls, _verdict_tokens(judging), out)]


def _verdict_tokens(settings: FilterSettings) -> int:
    return 0 if settings.model.engine == "nli" else _VERDICT_TOKENS


def _reply_tokens(settings: WriterSettings) -> int:
    generation = settings.generation
    return min(
        _TRACE_TOKENS, generation.max_tokens if settings.trace_format == "one-call" else generation.section_tokens
    )
