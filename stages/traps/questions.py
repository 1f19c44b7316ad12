"""The trials as they were put, for a listing of the items behind a number."""

from medrepro.pipeline import paths
from medrepro.pipeline.questions import Asked, Listed, asked
from schemas.results import FLOORS
from stages.traps.trials import read_conditions


def questions(listed: Listed) -> dict[str, Asked]:
    """Give a trap's question or its control's, as the metric or the part says."""
    arm = "b" if listed.part == "b" or "b" in listed.metric.partition(".")[0].split("_") else "h"
    found, positive = {}, listed.condition == "report-positive"
    for condition in read_conditions(paths.traps(listed.dataset, FLOORS, "pose")):
        for trial in condition.arms[arm] if condition.name == listed.condition.removesuffix("-positive") else ():
            truth = trial.answer or ", ".join((trial.positives if positive else trial.labels) or [])
            suggestion = f" (The prompt suggests {trial.suggested}.)" if trial.suggested else ""
            found[trial.item_id] = asked((trial.question or "Write a report.") + suggestion, trial.options, truth)
    return found
