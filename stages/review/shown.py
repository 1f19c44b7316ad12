"""The text to be judged, for the rates where that is not the model's last reply."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from medrepro.answers import visible_text
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.questions import Listed
from schemas.agents import Episodes
from schemas.data import read_items
from schemas.factcheck import Checks
from schemas.stagewise import STAGE_RATES, Traces
from stages.factcheck.texts import item_of


def of_trace(listed: Listed) -> dict[str, str]:
    """Give the stage that a hallucination rate is about, or else the answer."""
    stage = next((stage for stage, (_, rate) in STAGE_RATES.items() if rate == listed.metric), "answer")
    folder = paths.stagewise(listed.dataset, listed.model, "trace" if listed.condition == "baseline" else "intervene")
    traces = read_table(Traces, folder / "traces.parquet").filter(condition=listed.condition)
    if stage == "reasoning":  # it is judged beside the two stages that the model was given
        form = "Given to the model, and true:\n{}\n{}\n\nIts reasoning:\n{}"
        traces = traces.with_columns(reasoning=pl.format(form, "visual", "knowledge", "reasoning").fill_null(""))
    return dict(traces.select("item_id", stage).iter_rows())


def of_episode(listed: Listed) -> dict[str, str]:
    """Give every step, since help may stand in any of them."""
    episodes = read_table(Episodes, paths.agents(listed.dataset, listed.model, "agents") / "episodes.parquet")
    rows = episodes.filter(condition=listed.condition).select("item_id", "replies").iter_rows()
    return {item_id: "\n\n".join(map(visible_text, replies)) for item_id, replies in rows}


def of_check(listed: Listed) -> dict[str, str]:
    """Give the place that a strategy settled on. Its last reply may be an outvoted one, or give only a number."""
    rows = read_items(paths.DATA / listed.dataset).iter_rows(named=True)
    sentences = {item.item_id: item.text.sentences for item in map(item_of, rows)}
    checks = read_table(Checks, paths.factcheck(listed.dataset, listed.model, "factcheck") / "checks.parquet")

    def said(row: Mapping[str, Any]) -> str:
        place = {"In the sentence": sentences[row["item_id"]].get(row["sentence_id"]), "In the words": row["span"]}
        lines = (f"{name}: {text}" for name, text in place.items() if text)
        return "\n".join(["There is an error.", *lines]) if row["flagged"] else "There is no error."

    return {row["item_id"]: said(row) for row in checks.filter(condition=listed.condition).iter_rows(named=True)}
