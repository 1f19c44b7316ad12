"""What the two judging stages share: verdicts as rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from medrepro.calls.driver import Outcome
from medrepro.files.tables import write_table
from medrepro.judges.base import Verdict
from schemas.stagewise import Verdicts
from stages.stagewise.tracing import Trace


@dataclass(frozen=True)
class Ruling:
    """The verdict on one stage of one trace."""

    status: str
    label: bool | None
    reason: str
    reply_keys: list[str]


Rulings = Mapping[tuple[str, str, str], Ruling]  # by item id, condition and stage


def ruling(trace: Trace, outcome: Outcome[Verdict]) -> Ruling:
    keys = trace.reply_keys + outcome.keys
    if (verdict := outcome.value) is None:
        return Ruling("failed", None, outcome.error or "", keys)
    return Ruling("ok" if verdict.readable else "unreadable", verdict.label, verdict.reason, keys)


def write_verdicts(rulings: Rulings, path: Path) -> None:
    rows = (vars(r) | {"item_id": item, "condition": c, "stage": stage} for (item, c, stage), r in rulings.items())
    write_table(Verdicts, rows, path)
