"""What a judge is held against: how far the people agree with each other, and what substring matching achieves."""

from medrepro.pipeline import paths
from medrepro.pipeline.evidence import Observation, write_evidence
from medrepro.pipeline.raters import between_raters
from schemas.judges import HUMANS, JUDGES, SUBSTRING, BaselineSettings
from schemas.results import FLOORS
from schemas.text_items.ratings import TASKS
from stages.judges.measures import Item, against_people, rated_items


def run(dataset: str) -> None:
    items = rated_items(dataset, BaselineSettings.read(paths.settings("baselines")))
    flagged = {item["item_id"]: Observation("ok", not _matches(item)) for item in items}
    numbers = list(against_people(items, flagged, SUBSTRING))
    for task in TASKS:
        rated = [item for item in items if item["task"] == task and len(item["ratings"]) > 1]
        labels = {(item["item_id"], task): [Observation("ok", each) for each in item["ratings"]] for item in rated}
        numbers += between_raters(HUMANS + task, labels) if labels else ()
    clusters = {item["item_id"]: item["group"] for item in items}
    write_evidence(numbers, clusters, None, paths.run_folder(JUDGES, dataset, FLOORS, "baselines"))


def _matches(item: Item) -> bool:
    """Say whether an answer holds its reference, or a passage stands in its reference, if case is ignored."""
    reference, candidate = (" ".join(item[name].casefold().split()) for name in ("reference", "candidate"))
    return reference in candidate if item["task"] == "answer" else candidate in reference
