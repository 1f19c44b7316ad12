"""The stage-wise diagnosis in a report."""

from reports.part import Part
from reports.provenance import reference_and_judge
from reports.stagewise.examples import examples
from reports.stagewise.tables import sections
from reports.stagewise.words import caveats, findings, methods


def _style_of(metric: str) -> str:
    if metric.startswith("kappa_"):
        return "plain"
    return "points" if metric in ("delta_accuracy", "reference_gain") else "percent"


PART = Part("Stage-wise diagnosis", _style_of, findings, caveats, sections, methods, reference_and_judge, examples)
