"""The hallucination detectors in a report."""

from reports.detection.examples import examples
from reports.detection.names import CONTROLS, titles
from reports.detection.prose import caveats, findings, methods
from reports.detection.tables import sections
from reports.part import Part
from schemas.detection import DetectionDesign, DetectionParams


def _style_of(metric: str) -> str:
    if metric in ("calls", "tokens", "nli_pairs"):
        return "mean"
    return "points" if metric.startswith("gain_over_") else "p" if metric.startswith("p_") else "percent"


def _roles(design: DetectionDesign) -> dict[str, str | None]:
    roles = {"Labelling model": design.judge, "NLI model": design.nli, "SelfCheckGPT's NLI model": design.selfcheck_nli}
    return roles | {f"Samples for {tested}": name for tested, name in design.samplers.items()}


PART = Part(
    title="Hallucination detection",
    design=DetectionDesign,
    headlines=DetectionParams.headlines,
    condition_title=lambda condition: (titles([condition]) | CONTROLS).get(condition, ""),
    paper=("the detector study on Gut-VLM", "gut-vlm-detectors"),
    style_of=_style_of,
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    roles=_roles,
    examples=examples,
)
