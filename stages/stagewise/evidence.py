"""What the two judging stages share: verdicts as rows, and evidence as rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from medrepro.calls.driver import Outcome
from medrepro.engines.entry import Model
from medrepro.files.tables import write_table
from medrepro.judges.base import Verdict
from schemas.results import Evidence
from schemas.stagewise import Verdicts
from stages.stagewise.cases import Case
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


@dataclass(frozen=True)
class Observation:
    """One item's part in one number. `value` is ignored if the item failed."""

    status: str
    value: float | None
    reply_keys: list[str] = field(default_factory=list)
    truth: float | None = None


@dataclass(frozen=True)
class Number:
    condition: str
    metric: str
    items: Mapping[str, Observation]  # those in its denominator, by id
    estimator: str = "rate"
    judged: bool = True


def write_evidence(
    numbers: Iterable[Number], tested: list[Case], dataset: str, model: str, judge: Model, path: Path
) -> None:
    """Every number gets a row for every tested item, so one that counts no item still appears, as undefined."""

    def row(number: Number, case: Case) -> dict[str, object]:
        seen = number.items.get(case.item_id, Observation("ok", None))
        return vars(seen) | {
            "protocol": "stagewise",
            "model": model,
            "dataset": dataset,
            "condition": number.condition,
            "metric": number.metric,
            "judge": f"{judge.name} ({judge.id})" if number.judged else None,
            "estimator": number.estimator,
            "item_id": case.item_id,
            "part": "",
            "undefined": None,
            "cluster": case.group,
            "counted": case.item_id in number.items,
            "value": None if seen.status == "failed" or seen.value is None else float(seen.value),
        }

    write_table(Evidence, (row(number, case) for number in numbers for case in tested), path)
