"""Texts that a strategy got wrong, with every strategy's last reply."""

from functools import partial

import polars as pl

from medrepro.files.tables import read_table
from reports.examples import Example, Kind, Panel, Passage, Row, RunTables, Shelf, rows_about
from reports.factcheck.names import strategy_title
from schemas.factcheck import POOL, Checks
from schemas.replies import Replies

_FLAGGED, _WRONG = pl.col("flagged"), pl.col("has_error")
_KINDS = {
    Kind("Over-criticised", "A correct text that at least one strategy flags."): _FLAGGED & ~_WRONG,
    Kind("Missed an error", "An erroneous text that a strategy's readable verdict clears."): ~_FLAGGED & _WRONG,
    Kind("Blamed the wrong place", "An erroneous text that a strategy flags, but not at its error."): (
        _FLAGGED & _WRONG & ~pl.col("hit")
    ),
}


def examples(run: RunTables) -> list[Shelf]:
    checks = read_table(Checks, run.folder / "factcheck/checks.parquet").filter(pl.col("condition") != POOL)
    checks = checks.join(run.items.select("item_id", "has_error"), "item_id")
    checks = checks.sort("item_id", pl.col("condition") != "zero_shot", "condition")
    place = pl.int_range(pl.len()).over("item_id")
    checks = checks.with_columns(panel=pl.max_horizontal(place, 1))  # the first is always in view
    found = {
        kind: dict(checks.filter(test, status="ok").select("item_id", "panel").reverse().iter_rows())
        for kind, test in _KINDS.items()
    }
    return run.shelves(found, partial(_examples, checks))


def _examples(checks: pl.DataFrame, run: RunTables, ids: set[str]) -> dict[str, Example]:
    calls = rows_about(Replies, run.record("factcheck", "test-replies.parquet"), ids)
    last = {(row["item_id"], row["step"]): row["text"] for row in calls}

    made = {}
    for name in ids:
        panels = [_panel(row, last[name, row["condition"]]) for row in checks.filter(item_id=name).to_dicts()]
        made[name] = Example(_item(run.items.row(by_predicate=pl.col("item_id") == name, named=True)), panels)
    return made


def _item(row: Row) -> Panel:
    numbered = "\n".join(f"{n} {sentence}" for n, sentence in zip(row["sentence_ids"], row["sentences"], strict=True))
    truth = _place(row["error_sentence"], row["span"]) or ("It holds an error." if row["has_error"] else "No error.")
    note = f"Corrected: {row['correction']}" if row["correction"] else ""
    return Panel(row["item_id"], [Passage("Text", numbered or row["text"]), Passage("Truth", truth, note)])


def _place(sentence: int | None, span: str | None) -> str:
    return ": ".join(filter(None, [None if sentence is None else f"Sentence {sentence}", span]))


def _panel(check: Row, reply: str | None) -> Panel:
    title = strategy_title(check["condition"])
    if check["status"] == "failed":
        return Panel(title, [Passage("Verdict", "", "A call failed.")])
    verdict = "Not flagged" if check["status"] == "ok" else "No verdict, so not flagged"
    if check["flagged"]:
        verdict = f"Flagged. {_place(check['sentence_id'], check['span'])}".strip()
    right = check["flagged"] == check["has_error"] and not (check["flagged"] and check["hit"] is False)
    note = "Its place was not scored" if check["flagged"] and check["has_error"] and check["hit"] is None else ""
    said = Passage("Last vote" if check["condition"] == "medprompt" else "Last reply", reply or "")
    return Panel(title, [Passage("Verdict", verdict, note, "good" if right else "bad"), said])
