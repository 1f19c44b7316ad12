"""Items with their baseline trace beside the replaced ones."""

from collections.abc import Mapping

import polars as pl

from reports.examples import Example, Kind, Panel, Passage, Row, RunTables, Shelf, rows_about
from schemas.results import REFERENCES
from schemas.stagewise import Traces, Verdicts

_KINDS = {
    Kind("Fixed", "Wrong at baseline, and right given the reference's V, K or both."): ["fix"],
    Kind("Broken", "Right at baseline, and wrong given the reference's V, K or both."): ["break"],
    Kind("Hallucinated stage", "At least one stage counts as hallucinated, in H_V, H_K or H_R."): ["h_v", "h_k", "h_r"],
}
_WRONG = Kind("Wrong answer", "The baseline answer counts as wrong.")
_REPLACED = {"rep-v": "Given V", "rep-k": "Given K", "rep-vk": "Given V and K"}
_PANEL_OF = {condition: place for place, condition in enumerate(_REPLACED, start=1)}
_STAGES = {
    "visual": "Visual recognition",
    "knowledge": "Knowledge recall",
    "reasoning": "Reasoning",
    "answer": "Answer",
}
_GIVEN = {
    ("rep-v", "visual"): "the reference",
    ("rep-k", "visual"): "its own baseline",
    ("rep-k", "knowledge"): "the reference",
    ("rep-vk", "visual"): "the reference",
    ("rep-vk", "knowledge"): "the reference",
}


def examples(run: RunTables) -> list[Shelf]:
    flagged = run.evidence("judge").filter(pl.col("condition").is_in(list(_REPLACED)), value=1).sort("condition")
    flagged = flagged.with_columns(panel=pl.col("condition").replace_strict(_PANEL_OF))
    found = {
        kind: dict(flagged.filter(pl.col("metric").is_in(metrics)).select("item_id", "panel").iter_rows())
        for kind, metrics in _KINDS.items()
    }
    wrong = run.evidence("judge").filter(condition="baseline", metric="accuracy", value=0)["item_id"]
    return run.shelves(found | {_WRONG: dict.fromkeys(wrong, len(_REPLACED) + 1)}, _examples)


def _examples(run: RunTables, ids: set[str]) -> dict[str, Example]:
    files = [run.folder / "trace/traces.parquet", run.folder / "intervene/traces.parquet"]
    files.append(run.folder.with_name(REFERENCES) / "filter/kept.parquet")
    traces = {(row["item_id"], row["condition"]): row for file in files for row in rows_about(Traces, file, ids)}
    rows = rows_about(Verdicts, run.folder / "judge/verdicts.parquet", ids)
    verdicts = {(row["item_id"], row["condition"], row["stage"]): row for row in rows}
    titles = {"baseline": "Baseline", **_REPLACED, "reference": "Reference"}
    return {
        i: Example(run.item(i), [_panel(title, traces[i, name], verdicts) for name, title in titles.items()])
        for i in ids
    }


def _panel(title: str, trace: Row, verdicts: Mapping[tuple[str, str, str], Row]) -> Panel:
    passages = []
    for stage, label in _STAGES.items():
        source = trace[stage] and _GIVEN.get((trace["condition"], stage))
        note, tone = (f"Given, from {source}. ", "given") if source else ("", "")
        if verdict := verdicts.get((trace["item_id"], trace["condition"], stage)):
            words, tone = _verdict(verdict)
            note += words
        passages.append(Passage(label, trace[stage], note.strip(), tone))
    return Panel(title, passages)


def _verdict(verdict: Row) -> tuple[str, str]:
    if verdict["label"] is None:
        return "No verdict: a call failed.", ""
    good = verdict["label"] == (verdict["stage"] == "answer")
    yes, no = ("Correct", "Wrong") if verdict["stage"] == "answer" else ("Hallucinated", "Not hallucinated")
    return ": ".join(filter(None, [yes if verdict["label"] else no, verdict["reason"]])), "good" if good else "bad"
