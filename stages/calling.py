"""How a stage calls its model: through the store, leaving a record, and stopping if too many calls fail."""

import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from medrepro.calls.driver import Driver, Outcome
from medrepro.calls.store import open_store
from medrepro.calls.types import Failure, Program, Reply
from medrepro.engines import load_engine
from medrepro.engines.pins import identity
from medrepro.errors import MedreproError
from medrepro.files.tables import write_table
from schemas.replies import CallSettings, Replies
from stages import paths

T = TypeVar("T")
Task = tuple[str, str]  # item id, step


def run_programs(
    settings: CallSettings, programs: Mapping[Task, Program[T]], record: Path, expected_calls: int
) -> dict[Task, Outcome[T]]:
    model = settings.model
    model_identity = identity(model)
    with open_store(paths.STORE) as store:
        # Two batches in flight keep the engine fed, and an item's image and prompt still in its memory.
        driver = Driver(model_identity, lambda: load_engine(model), store, settings.seed, 2 * model.batch_size)
        outcomes = driver.run(programs, f"{record.parent.name} ({model.name})", expected_calls)
    write_table(Replies, _record(model_identity, outcomes), record)
    _limit_failures(outcomes, settings.max_failed, record)
    return outcomes


def _record(model: str, outcomes: Mapping[Task, Outcome[T]]) -> Iterator[dict[str, Any]]:
    for (item_id, step), outcome in outcomes.items():
        for turn, (call, result) in enumerate(outcome.exchanges):
            failed = outcome.unusable or isinstance(result, Failure)
            yield dict.fromkeys(Reply.__annotations__) | {
                **asdict(result),
                "item_id": item_id,
                "step": step,
                "turn": turn,
                "model": model,
                "request": json.dumps(call.request.content(), ensure_ascii=False, sort_keys=True),
                "seed": call.seed,
                "status": "failed" if failed else "ok",
                "error": outcome.error if failed else None,
            }


def _limit_failures(outcomes: Mapping[Task, Outcome[T]], max_failed: float, record: Path) -> None:
    failed = {task: outcome.error for task, outcome in outcomes.items() if outcome.error is not None}
    if not failed:
        return
    named = "".join(f"\n  {item_id} ({step}): {cause}" for (item_id, step), cause in list(failed.items())[:10])
    summary = f"{len(failed)} of {len(outcomes)} tasks failed; {record} lists them all.{named}\n"
    if len(failed) / len(outcomes) > max_failed:
        raise MedreproError(
            f"{summary}That is above max_failed ({max_failed:g}) in params.yaml. Finished replies are stored: "
            "`dvc repro` tries only the failed calls again."
        )
    print(f"warning: {summary}They are left out of n, and counted in n_failed.", file=sys.stderr)
