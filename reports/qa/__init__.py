"""Plain question answering in a report."""

from reports.part import Part
from reports.qa.examples import examples
from reports.qa.prose import caveats, findings, methods
from reports.qa.tables import sections
from schemas.qa import CONSTANT, QaDesign, QaParams

_STYLES = {"delta_accuracy": "points", "change": "fine points", "accuracy_as_published": "fine percent"}

PART = Part(
    title="Question answering",
    design=QaDesign,
    headlines=QaParams.headlines,
    floors=lambda _, metric: [(CONSTANT, metric)],
    condition_title=lambda condition: "Best constant answer" if condition == CONSTANT else "",
    style_of=lambda metric: _STYLES.get(metric, "percent"),
    roles=lambda design: {"Judge model": design.judge},
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    examples=examples,
)
