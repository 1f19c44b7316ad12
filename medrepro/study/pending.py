"""The calls that a study can make next, found by running its stages in a scratch folder with no engine."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from medrepro.calls.types import Call, Engine, Failure
from medrepro.engines.entry import Model
from medrepro.files.config import Config
from medrepro.files.tables import read_columns
from medrepro.pipeline import paths
from medrepro.pipeline.calling import other_engine
from medrepro.pipeline.declaration import Step
from medrepro.pipeline.deferred import Deferred, Waiting
from medrepro.pipeline.passes import setting
from medrepro.pipeline.runner import stage_module
from medrepro.study.dry_run import ingest_or_take, scratch_study, with_changes
from medrepro.study.protocols import steps_of
from medrepro.study.refill import records_in
from schemas.params import Params
from schemas.replies import Replies


def find_pending(
    params: Params,
    settings: Mapping[Path, Config],
    ingested: Collection[str],
    names: Collection[str],
    failures: Mapping[str, Failure],
    collect: Callable[[Model, Call], None],
) -> list[str]:
    """Hand each next call of these models to `collect`, and name the stages of theirs that wait for an earlier one.

    A stage goes no further than its first calls that lack a reply, and the stages after it do not run. So every call
    is one that a live run would make too. The calls in `failures` are not waited for.
    """
    study, elsewhere = Path.cwd(), _recorded_failures() | dict(failures)

    def engine(model: Model) -> Engine:
        if model.name in names:
            return Deferred(model.name, failures, partial(collect, model))
        return Deferred(model.name, elsewhere, None)

    steps, unfinished, later = _leading_to(steps_of(params), names), set[Path](), []
    tolerant = {path: with_changes(values, max_failed=1.0) for path, values in settings.items()}
    with scratch_study(params, tolerant), setting(other_engine, engine):
        for dataset in dict.fromkeys(step.dataset for step in steps):
            ingest_or_take(dataset, study if dataset in ingested else None)
        for step in steps:
            if _reads(step) & unfinished:
                unfinished.add(step.output)
                later += [step.name] if set(step.readers) & {*names} else []
            elif step.stage.writes_adapter:
                stage_module(step.stage.module).take_if_current(*step.arguments)
            else:
                try:
                    step.run()
                except Waiting:
                    unfinished.add(step.output)
                    later += [step.name] if set(step.readers[1:]) & {*names} else []
    return later


def _reads(step: Step[Any]) -> set[Path]:
    """Return the folders of the outputs that a step reads, its model's adapter among them."""
    return {paths.adapter(step.model), *(folder for path in step.inputs for folder in (path, path.parent))}


def _leading_to(steps: list[Step[Any]], names: Collection[str]) -> list[Step[Any]]:
    kept, wanted = list[Step[Any]](), set[Path]()
    for step in reversed(steps):
        if step.output in wanted or set(step.readers) & {*names}:
            kept.insert(0, step)
            wanted |= _reads(step)
    return kept


def _recorded_failures() -> dict[str, Failure]:
    """Return the calls that a stage has given up, as `max_failed` lets it."""
    records = (read_columns(Replies, record, ["key", "error"]).drop_nulls() for record in records_in(paths.RUNS))
    return {key: Failure(key, cause) for record in records for key, cause in record.iter_rows()}
