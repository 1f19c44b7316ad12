"""What the report calls each detector and control."""

from collections.abc import Iterable

from medrepro.detectors.catalogue import DETECTORS
from reports.numbers import Numbers
from schemas.detection import LENGTH, OWN, PRIOR, QUESTION_KIND

PUBLISHED = {name: detector.title for name, detector in DETECTORS.items() if not detector.ours}
CONTROLS = {
    PRIOR: "Control: question prior",
    LENGTH: "Control: answer length",
    QUESTION_KIND: "Control: kind of question",
}


def titles(conditions: Iterable[str]) -> dict[str, str]:
    """Give a title to each detector among the conditions: first the published ones, then ours, then the study's."""
    present = set(conditions)
    ours = {name: f"{detector.title} (ours)" for name, detector in DETECTORS.items() if detector.ours}
    own = {name: f"{name.removeprefix(OWN)} (this study's own)" for name in sorted(present) if name.startswith(OWN)}
    return {name: title for name, title in (PUBLISHED | ours | own).items() if name in present}


def detectors_in(numbers: Numbers) -> dict[str, str]:
    """Give a title to each detector that has numbers."""
    return titles(number_id.split("/")[3] for number_id in numbers.by_id)
