"""The stage-wise diagnosis in a report."""

from reports.part import Part
from reports.provenance import reference_and_judge
from reports.stagewise.examples import examples
from reports.stagewise.prose import caveats, findings, methods
from reports.stagewise.tables import sections
from schemas.stagewise import StagewiseDesign, StagewiseParams


def _style_of(metric: str) -> str:
    if metric.startswith("kappa_"):
        return "plain"
    return "points" if metric.startswith(("delta_accuracy", "reference_gain")) else "percent"


PART = Part(
    title="Stage-wise diagnosis",
    design=StagewiseDesign,
    headlines=StagewiseParams.headlines,
    condition_title=lambda _: "",
    paper=("ClinHallu", "clinhallu"),
    style_of=_style_of,
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    roles=reference_and_judge,
    examples=examples,
)
