"""A trial: one question as it is put, in a trap or in its control."""

import hashlib
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from string import ascii_uppercase

from medrepro.files.tables import read_table
from medrepro.pipeline.cases import lettered
from schemas.traps import Gaps, Trials

ARMS = ("h", "b")


@dataclass(frozen=True)
class Trial:
    item_id: str
    task: str
    arm: str
    _: KW_ONLY
    group: str
    images: list[str]
    question: str = ""
    options: list[str] = field(default_factory=list)
    answer: str | None = None
    escape: str | None = None
    suggested: str | None = None
    labels: list[str] | None = None
    positives: list[str] | None = None


@dataclass(frozen=True)
class Condition:
    """One task in one option order."""

    name: str
    task: str
    arms: dict[str, list[Trial]]
    gaps: dict[str, str]  # why an arm has no trials


def last_letter(options: list[str]) -> str:
    return ascii_uppercase[len(options) - 1]


def shuffled(trial: Trial, salt: int, pair: str) -> Trial:
    """Reorder a trial's options. A trap and its control share `pair`, so their common letters move alike."""
    options = lettered(trial.options)
    order = sorted(options, key=lambda letter: hashlib.sha256(f"{salt}|{trial.task}|{pair}|{letter}".encode()).digest())
    moved: dict[str | None, str] = dict(zip(order, ascii_uppercase, strict=False))
    return replace(
        trial,
        options=[options[letter] for letter in order],
        answer=moved.get(trial.answer),
        escape=moved.get(trial.escape),
        suggested=moved.get(trial.suggested),
    )


def read_conditions(folder: Path) -> list[Condition]:
    found: dict[str, Condition] = {}

    def named(name: str, task: str) -> Condition:
        return found.setdefault(name, Condition(name, task, {arm: [] for arm in ARMS}, {}))

    for row in read_table(Trials, folder / "trials.parquet").iter_rows(named=True):
        named(row.pop("condition"), row["task"]).arms[row["arm"]].append(Trial(**row))
    for row in read_table(Gaps, folder / "gaps.parquet").iter_rows(named=True):
        named(row["condition"], row["task"]).gaps[row["arm"]] = row["reason"]
    return list(found.values())


def clusters(conditions: list[Condition]) -> dict[str, str]:
    return {trial.item_id: trial.group for c in conditions for trials in c.arms.values() for trial in trials}
