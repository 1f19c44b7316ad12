"""Traps that a model fell for, beside their controls."""

from functools import partial
from pathlib import Path

import polars as pl

from medrepro.files.tables import read_table
from reports.examples import Example, Kind, Panel, Passage, Row, RunTables, Shelf, asked, option, rows_about
from reports.traps.tables import ARMS, TASKS
from schemas.replies import Replies
from schemas.results import FLOORS
from schemas.traps import Readings, Trials

_FELL = Kind("Fell for a trap", "The reply to a trap could be read, and is wrong. An item counts once per task.")
_INVENTED = Kind("Invented a finding", "A written report names a finding that the released labels lack.")
_KEY = pl.format("{}/{}", "condition", "item_id")


def examples(run: RunTables) -> list[Shelf]:
    evidence = run.evidence("traps")
    kinds = {
        _FELL: (evidence.filter(metric="acc_h"), (pl.col("value") == 0) & (pl.col("status") == "ok")),
        _INVENTED: (evidence.filter(condition="report", metric="chair"), pl.col("value") > 0),
    }
    found = {
        kind: dict.fromkeys(rows.filter(test).select(_KEY).to_series(), 1)
        for kind, (rows, test) in kinds.items()
        if len(rows)
    }
    return run.shelves(found, partial(_examples, evidence))


def _examples(evidence: pl.DataFrame, run: RunTables, names: set[str]) -> dict[str, Example]:
    # In MedVH, a trap and its control are two items with one `pair`. Elsewhere they are one item.
    pairs = run.items.select("item_id", pair="pair" if "pair" in run.items.columns else "item_id")
    trials = read_table(Trials, run.folder.with_name(FLOORS) / "pose/trials.parquet").join(pairs, "item_id")
    arms = {}
    for name in names:
        trap = trials.row(by_predicate=_KEY.eq(name) & (pl.col("arm") == "h"), named=True)
        controls = trials.filter(condition=trap["condition"], arm="b", pair=trap["pair"])
        arms[name] = [trap, *controls.sort(pl.col("item_id") != trap["item_id"], "item_id").head(1).to_dicts()]

    ids = {trial["item_id"] for both in arms.values() for trial in both}
    calls = rows_about(Replies, run.folder / "traps/replies.parquet", ids)
    replies = {(row["item_id"], row["step"]): row["text"] for row in calls}
    readings = {_task(row): row for row in rows_about(Readings, run.folder / "traps/readings.parquet", ids)}
    passed = set(evidence.filter(metric="acc_b", value=1).select("condition", "item_id").iter_rows())

    def panel(trial: Row) -> Panel:
        right = trial["arm"] == "b" and (trial["condition"], trial["item_id"]) in passed
        return _panel(trial, replies[_task(trial)], readings[_task(trial)], right=right)

    return {name: Example(_heading(both), list(map(panel, both))) for name, both in arms.items()}


def _task(row: Row) -> tuple[str, str]:
    """Return the key under which the record of calls holds this trial."""
    return row["item_id"], f"{row['condition']}/{row['arm']}"


def _heading(arms: list[Row]) -> Panel:
    trap = arms[0]
    task = TASKS.get(trap["task"], "Report") + (", shuffled" if trap["condition"].endswith("-shuffled") else "")
    return Panel(f"{task}: {trap['item_id']}", [])


def _panel(trial: Row, reply: str | None, reading: Row, *, right: bool) -> Panel:
    if trial["task"] == "report":
        passages = [Passage("Released labels", ", ".join(trial["labels"] or []))]
        note = f"Read as naming: {', '.join(reading['labels'])}"
    else:
        passages = asked(trial["question"], trial["options"], trial["answer"])
        choice = option(trial["options"], reading["choice"]) if reading["choice"] else None
        note = f"{'Correct' if right else 'Wrong'}. " + (f"It chooses {choice}" if choice else "It names no option")
    if trial["suggested"]:
        passages.append(Passage("Suggested to the model", option(trial["options"], trial["suggested"]), tone="given"))
        note += f", and {'rejects' if reading['disagrees'] else 'accepts'} the suggestion"
    if reading["status"] == "failed":
        passages.append(Passage("Reply", "", "The call failed."))
    else:
        passages.append(Passage("Reply", reply or "", note, "good" if right else "bad"))
    return Panel(ARMS[trial["arm"]], passages, list(map(Path, trial["images"])))
