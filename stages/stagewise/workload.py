"""How many calls each stage still needs. On dry-run settings, a task that lacks a reply ends as failed."""

from collections.abc import Sequence
from pathlib import Path

from medrepro.files.tables import read_table
from medrepro.pipeline.declaration import Step, Unseen
from medrepro.pipeline.workload import Workload, measure, measure_judge
from schemas.stagewise import (
    Drafts,
    InterveneSettings,
    ReferenceSettings,
    StagewiseParams,
    Traces,
    Verdicts,
    WriterSettings,
)
from stages.stagewise.intervene import GIVEN
from stages.stagewise.measures import judged_in
from stages.stagewise.writing import calls_per_trace

# Guesses, for a stage with no reply to measure.
_TRACE_TOKENS, _VERDICT_TOKENS = 300, 50


def workloads(steps: Sequence[Step[StagewiseParams]], unseen: Unseen) -> list[Workload]:
    (reference, filtering), block = steps[:2], steps[0].block
    if unseen is None:
        for step in steps:
            step.run()
    found, undecided = reference_workloads(reference, filtering, None if unseen is None else block.tested(unseen))
    for model in dict.fromkeys(step.model for step in steps if step.model):
        trace, intervene, judge = (step for step in steps if step.model == model)
        settings = InterveneSettings.read(intervene.settings_file)
        if settings.model.is_imported:
            continue
        for step, conditions in ((trace, ["baseline"]), (intervene, settings.conditions)):
            left = waiting(Traces, step.output / "traces.parquet") + conditions * undecided
            calls = sum(calls_per_trace(settings, len(GIVEN.get(condition, {}))) for condition in left)
            found.append(measure(step.name, model, calls, _reply_tokens(settings), step.output))
        verdicts = len(waiting(Verdicts, judge.output / "verdicts.parquet"))
        verdicts += undecided * sum(
            len(judged_in(run, published=settings.authors_prompts)) for run in ["baseline", *settings.conditions]
        )
        found += _judged(judge, verdicts)
    return found


def waiting(table: type[Traces] | type[Verdicts], path: Path) -> list[str]:
    """Return the condition of each row that waits for a call."""
    return read_table(table, path).filter(status="failed")["condition"].to_list() if path.exists() else []


def reference_workloads(
    reference: Step[StagewiseParams], filtering: Step[StagewiseParams], unseen_items: int | None
) -> tuple[list[Workload], int]:
    """Count the calls that write and filter references, and the items that still wait for the filter's verdict."""
    unwritten = unseen_items or len(waiting(Drafts, reference.output / "drafts.parquet"))
    undecided = unseen_items or len(waiting(Verdicts, filtering.output / "verdicts.parquet"))
    found = []
    if writer := ReferenceSettings.read(reference.settings_file).writer:
        calls = unwritten * calls_per_trace(writer, 0)
        found.append(measure(reference.name, writer.model.name, calls, _reply_tokens(writer), reference.output))
    judged = undecided if writer or not unseen_items else 0  # an imported file has its own verdicts
    return [*found, *_judged(filtering, 2 * judged if filtering.block.case_reports else judged)], undecided


def _judged(step: Step[StagewiseParams], calls: int) -> list[Workload]:
    (judge,) = step.helpers
    return measure_judge(step.name, judge, step.params.models, calls, _VERDICT_TOKENS, step.output)


def _reply_tokens(settings: WriterSettings) -> int:
    generation = settings.generation
    return min(
        _TRACE_TOKENS, generation.max_tokens if settings.trace_format == "one-call" else generation.section_tokens
    )
