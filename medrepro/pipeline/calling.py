"""How a stage calls its model: through the store, leaving a record, and stopping if too many calls fail."""

import json
import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from medrepro.calls.driver import Driver, Outcome, RunningProgram
from medrepro.calls.progress import Progress
from medrepro.calls.store import Store, open_store
from medrepro.calls.types import Call, Engine, Failure, Program, Reply, Request, Results
from medrepro.engines import load_engine
from medrepro.engines.address import warn_of_new_address
from medrepro.engines.entry import Model
from medrepro.engines.needs import blockers
from medrepro.engines.pins import identity
from medrepro.engines.served_errors import REFUSED
from medrepro.engines.served_request import decoding_sent
from medrepro.errors import MedreproError
from medrepro.files.tables import stream_table
from medrepro.pipeline import paths
from medrepro.pipeline.budget import Budgeted, Meter
from medrepro.pipeline.deferred import Deferred, read_failures
from medrepro.pipeline.gateway import RetryWatch, Sameness
from medrepro.pipeline.passes import as_asked
from schemas.replies import CallPolicy, CallSettings, Replies

T = TypeVar("T")
Task = tuple[str, str]  # item id, step
Prepare = Callable[[Call], None] | None  # makes the files of a call that is not stored

# Runs a stage's programs and writes their record, in place of the store and the model. `medrepro replay` sets one.
StandIn = Callable[
    [CallSettings, Iterable[tuple[Task, Program[Any]]], Path, Callable[[Task, Outcome[Any]], None]], None
]
stand_in: ContextVar[StandIn | None] = ContextVar("stand_in", default=None)

# Gives the engine of every model, in place of its own. `medrepro batch` sets one.
other_engine: ContextVar[Callable[[Model], Engine] | None] = ContextVar("other_engine", default=None)

_HOPELESS_STREAK = 32


def run_programs(
    settings: CallSettings,
    programs: Mapping[Task, Program[T]],
    record: Path,
    expected_calls: int,
    prepare: Prepare = None,
    *,
    well_formed: Callable[[T], bool] | None = None,
) -> dict[Task, Outcome[T]]:
    """Run each task's program. Programs that ask again after an ill-formed reply pass a test of their result."""
    if well_formed and settings.model.spec.served:
        watch = RetryWatch(settings.model, len(programs), well_formed)
        programs, prepare = {task: watch.watched(each) for task, each in programs.items()}, watch.noting(prepare)
    outcomes: dict[Task, Outcome[T]] = {}
    failed = in_a_row = 0

    def finished(task: Task, outcome: Outcome[T]) -> None:
        nonlocal failed, in_a_row
        outcomes[task] = outcome
        failed, in_a_row = (failed, 0) if outcome.error is None else (failed + 1, in_a_row + 1)
        if in_a_row >= _HOPELESS_STREAK and failed / len(programs) > settings.max_failed:
            raise MedreproError(
                f"{in_a_row} tasks in a row failed, above max_failed ({settings.max_failed:g}), so the rest were not "
                f"tried. The last was {task[0]} ({task[1]}): {outcome.error}. Finished replies are stored."
                + _without_refused([each.error or "" for each in outcomes.values()], len(programs))
            )

    stream_programs(settings, sorted(programs.items()), record, expected_calls, finished, prepare)
    limit_failures(outcomes, settings.max_failed, record)
    return outcomes


def stream_programs(
    settings: CallSettings,
    programs: Iterable[tuple[Task, Program[T]]],
    record: Path,
    expected_calls: int,
    finished: Callable[[Task, Outcome[T]], None],
    prepare: Prepare = None,
) -> None:
    """Run programs that come in task order, holding only those under way."""
    programs = ((task, as_asked(program, settings)) for task, program in programs)
    if answer := stand_in.get():
        answer(settings, programs, record, finished)
        return
    model, stage = settings.model, paths.stage_folder(record.parent).name
    model_identity, sameness = identity(model), Sameness()

    def rows(runs: Iterable[RunningProgram[Task, T]]) -> Iterator[dict[str, Any]]:
        for run in runs:
            finished(run.name, run.outcome)
            for row in _record(model, model_identity, run):
                sameness.note(row["key"], row["text"])
                yield row

    # Twice what the engine takes keeps it fed, and an item's image and prompt still in its memory.
    window = 2 * model.calls_at_once * (model.replicas or 1)
    with open_store(paths.STORE) as store, Progress(f"{stage} ({model.name})", expected_calls) as progress:
        if not settings.dry_run:
            warn_of_new_address(model, model_identity, store)
        driver = Driver[Task, T](
            model_identity,
            lambda: _load(settings, record.parent, store),
            store,
            settings.seed,
            window,
            progress,
            None if settings.dry_run else prepare,
        )
        with closing(driver.run(programs)) as runs:
            stream_table(Replies, rows(runs), record)
    if model.spec.served:
        sameness.warn(model)


class _NoEngine(Engine):
    def generate(self, queue: deque[Call]) -> Results:
        while queue:
            yield Failure(queue.popleft().key, "not stored")


def _load(settings: CallSettings, folder: Path, store: Store) -> Engine:
    if settings.dry_run:
        return _NoEngine()
    if make := other_engine.get():
        return make(settings.model)
    policy, name = CallPolicy.read(paths.POLICY), settings.model.name
    # `check` has refused this already, unless it was skipped, as by `dvc repro --single-item`.
    for dataset, approved in policy.approved.items():
        if dataset == paths.dataset_of(folder) and name not in approved:
            raise MedreproError(
                f"models.{name} is not approved for the credentialed rows of {dataset}. Run `dvc repro`."
            )
    if settings.model.batch:
        return Deferred(name, read_failures(), None)
    # New replies mean new work for the models after this one. Better to miss their keys now than hours from now.
    models = [settings.model, *policy.upcoming.get(paths.stage_folder(folder).name, [])]
    if found := [blocker for model in models for blocker in blockers(model.name, model)]:
        raise MedreproError("\n".join(dict.fromkeys(found)))
    engine, price = load_engine(settings.model), policy.prices.get(name)
    return Budgeted(engine, Meter(settings.model, price, store), store, policy.budget) if price else engine


def recorded_as(request: Request, model: Model | None = None) -> str:
    """Write a request for a record. If a server got other `decoding`, that stands there, and the study's in `asked`."""
    content = request.content()
    if model and model.spec.served and (sent := decoding_sent(request, model)) != content["decoding"]:
        content |= {"decoding": sent, "asked": content["decoding"]}
    return json.dumps(content, ensure_ascii=False, sort_keys=True)


def as_keyed(recorded: str) -> str:
    """Return a recorded request as the study asked it, which is what its key is the hash of."""
    if not recorded.startswith('{"asked"'):
        return recorded
    content = json.loads(recorded)
    content["decoding"] = content.pop("asked")
    return json.dumps(content, ensure_ascii=False, sort_keys=True)


def _record(model: Model, model_identity: str, run: RunningProgram[Task, T]) -> Iterator[dict[str, Any]]:
    item_id, step = run.name
    for turn, (call, result) in enumerate(run.exchanges):
        failed = run.unusable or isinstance(result, Failure)
        yield dict.fromkeys(Reply.__annotations__) | {
            **vars(result),
            "item_id": item_id,
            "step": step,
            "turn": turn,
            "model": model_identity,
            "request": recorded_as(call.request, model),
            "seed": call.seed,
            "status": "failed" if failed else "ok",
            "error": run.outcome.error if failed else None,
        }


def limit_failures(outcomes: Mapping[Task, Outcome[T]], max_failed: float, record: Path) -> None:
    """Raise if more than `max_failed` of the tasks failed, and warn if any did."""
    failed = {task: outcome.error for task, outcome in outcomes.items() if outcome.error is not None}
    if not failed:
        return
    named = "".join(f"\n  {item_id} ({step}): {cause}" for (item_id, step), cause in list(failed.items())[:10])
    summary = f"{len(failed)} of {len(outcomes)} tasks failed; {record} lists them all."
    if len(failed) / len(outcomes) > max_failed:
        raise MedreproError(
            f"{summary}{named}\nThat is above max_failed ({max_failed:g}) in params.yaml. Finished replies are stored: "
            f"`dvc repro` tries only the failed calls again.{_without_refused(list(failed.values()), len(outcomes))}"
        )
    shown = "" if CallPolicy.read(paths.POLICY).approved else named  # the ids may be patients'
    print(f"warning: {summary}{shown}\nThey are left out of n, and counted in n_failed.", file=sys.stderr)


def _without_refused(causes: list[str], tasks: int) -> str:
    if not (refused := sum(cause.startswith(REFUSED) for cause in causes)):
        return ""
    return (
        f"\nThe provider refuses {refused} of them for good, so trying again will not help. To go on without them, set "
        f"`max_failed: {math.ceil(1000 * refused / tasks) / 1000:g}` or more. The report counts them, apart from n."
    )
