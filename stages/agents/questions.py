"""The tasks as they were put, for a listing of the items behind a number."""

from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.questions import Asked, Listed
from schemas.agents import Episodes


def questions(listed: Listed) -> dict[str, Asked]:
    """Give each item's task in this condition or, where a number pools several, in one of them."""
    episodes = read_table(Episodes, paths.agents(listed.dataset, listed.model, "agents") / "episodes.parquet")
    rows = episodes.sort(episodes["condition"] == listed.condition, maintain_order=True)
    return {item_id: Asked(task, truth) for item_id, task, truth in rows.select("item_id", "task", "truth").iter_rows()}
