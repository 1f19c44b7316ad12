"""How a stage asks its judge. That is one model, or a panel whose members vote."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from medrepro.calls.driver import Outcome
from medrepro.calls.types import Program
from medrepro.files.tables import write_table
from medrepro.judges.base import Verdict
from medrepro.pipeline.calling import Prepare, Task, limit_failures, run_programs
from schemas.replies import CallSettings
from schemas.votes import VOTES, Votes, member_record

S = TypeVar("S", bound=CallSettings)


def run_judge(
    settings: S, programs_of: Callable[[S], Mapping[Task, Program[Verdict]]], record: Path, prepare: Prepare = None
) -> dict[Task, Outcome[Verdict]]:
    """Get a verdict on each task. `programs_of` makes the programs for the one model that its settings name."""

    def ask(own: S, file: Path) -> dict[Task, Outcome[Verdict]]:
        programs = programs_of(own)
        return run_programs(own, programs, file, len(programs), prepare)

    votes = record.with_name(VOTES)
    if not settings.model.panel:
        votes.unlink(missing_ok=True)
        return ask(settings, record)
    by_member = {
        member.name: ask(
            settings.model_copy(update={"model": member}), record.with_name(member_record(member.name, record.name))
        )
        for member in settings.model.panel
    }
    rows = (
        {"item_id": item_id, "step": step, "member": name, "label": end.value and end.value.label}
        | {"error": end.error, "reply_keys": end.keys}
        for name, outcomes in by_member.items()
        for (item_id, step), end in outcomes.items()
    )
    write_table(Votes, rows, votes)
    tasks = next(iter(by_member.values()))
    decided = {task: _majority({name: own[task] for name, own in by_member.items()}) for task in tasks}
    limit_failures(decided, settings.max_failed, votes)
    return decided


def _majority(outcomes: Mapping[str, Outcome[Verdict]]) -> Outcome[Verdict]:
    """Decide by majority, but only if every member has voted.

    If two votes of three were enough, a failure would drop only the items on which the others disagree.
    """
    keys = list(dict.fromkeys(key for end in outcomes.values() for key in end.keys))
    votes = {name: end.value for name, end in outcomes.items() if end.value}
    if silent := next((name for name in outcomes if name not in votes), None):
        return Outcome(error=f"{outcomes[silent].error} (panel member {silent})", keys=keys)
    label = 2 * sum(vote.label for vote in votes.values()) > len(votes)
    readable = 2 * sum(vote.readable for vote in votes.values()) > len(votes)
    reasons = [f"{name}: {vote.reason}" for name, vote in votes.items() if vote.label == label]
    return Outcome(Verdict(label, f"{len(reasons)} of {len(votes)} votes. {'; '.join(reasons)}", readable), keys=keys)
