"""The hallucination detectors in a report."""

from reports.detection.examples import examples
from reports.detection.tables import sections
from reports.detection.words import caveats, findings, methods
from reports.part import Part
from schemas.report import DetectionDesign


def _style_of(metric: str) -> str:
    if metric in ("calls", "tokens", "nli_pairs"):
        return "mean"
    return "points" if metric.startswith("gain_over_") else "p" if metric.startswith("p_") else "percent"


def _roles(design: DetectionDesign) -> dict[str, str | None]:
    return {"Labelling model": design.judge, "NLI model": design.nli, "SelfCheckGPT's NLI model": design.selfcheck_nli}


PART = Part("Hallucination detection", _style_of, findings, caveats, sections, methods, _roles, examples)
