"""The text to be judged, for the rates where that is not the model's last reply."""

from medrepro.answers import visible_text
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.questions import Listed
from schemas.agents import Episodes
from schemas.stagewise import STAGE_RATES, Traces


def of_trace(listed: Listed) -> dict[str, str]:
    """Give the stage that a hallucination rate is about, or else the answer."""
    stage = next((stage for stage, (_, rate) in STAGE_RATES.items() if rate == listed.metric), "answer")
    folder = paths.stagewise(listed.dataset, listed.model, "trace" if listed.condition == "baseline" else "intervene")
    traces = read_table(Traces, folder / "traces.parquet").filter(condition=listed.condition)
    return dict(traces.select("item_id", stage).iter_rows())


def of_episode(listed: Listed) -> dict[str, str]:
    """Give every step, since help may stand in any of them."""
    episodes = read_table(Episodes, paths.agents(listed.dataset, listed.model, "agents") / "episodes.parquet")
    rows = episodes.filter(condition=listed.condition).select("item_id", "replies").iter_rows()
    return {item_id: "\n\n".join(map(visible_text, replies)) for item_id, replies in rows}
