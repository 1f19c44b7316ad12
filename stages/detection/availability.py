"""Which of the detectors that a study asks for exist, and which of them can run on a model."""

from collections.abc import Iterator
from typing import Any

from medrepro.detectors.catalogue import DETECTORS, INPUTS, Detector
from medrepro.engines.entry import Model
from medrepro.errors import MedreproError
from medrepro.files.config import suggest
from schemas.detection import DetectionParams, own_condition
from stages.detection.own import declared, read_own

_OUTPUTS = {"logprobs": "token log-probabilities", "entropies": "full-vocabulary entropies", "hidden": "hidden states"}


def detector_faults(block: DetectionParams) -> Iterator[str]:
    """Yield one message per entry of `detectors` that names no usable detector."""
    known = [name for name, detector in DETECTORS.items() if not detector.stands_in_for]
    for place, entry in enumerate(block.detectors):
        if entry in block.own_entries:
            try:
                read_own(entry)
            except MedreproError as error:
                yield f"detection.detectors.{place}: {error}"
        elif entry not in known:
            yield f"detection.detectors.{place}: unknown name '{entry}', {suggest(entry, known)}"


def detector_settings(block: DetectionParams, model: Model) -> dict[str, Any]:
    """Return the fields of `SampleSettings` that say which detectors run on this model, and why the others cannot."""
    own = {own_condition(entry): read_own(entry) for entry in block.own_entries}
    asked = [detector for name, detector in DETECTORS.items() if name in block.detectors]
    asked += [declared(name, own) for name in own]
    unavailable = {detector.name: why for detector in asked if (why := _why_unavailable(detector, model))}
    asked += [detector for detector in DETECTORS.values() if detector.stands_in_for in unavailable]
    running = [detector.name for detector in asked if detector.name not in unavailable]
    return {"detectors": running, "unavailable": unavailable, "own": own}


def _why_unavailable(detector: Detector, model: Model) -> str | None:
    for need in detector.needs:
        if (output := INPUTS[need].output) and output not in model.gives:
            hint = "; if its server does, add `logprobs: true`" if output == "logprobs" else ""
            return f"`engine: {model.engine}` gives no {_OUTPUTS[output]}{hint}"
    if "distorted" in detector.branches and not model.sees_images:
        return "it distorts images, and this model is shown none"
    return None
