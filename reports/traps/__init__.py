"""The traps in a report."""

from reports.part import Part
from reports.traps.examples import examples
from reports.traps.prose import caveats, findings, methods
from reports.traps.tables import FLOOR_TITLES, condition_title, sections
from schemas.traps import TrapsDesign, TrapsParams

PART = Part(
    title="Traps",
    design=TrapsDesign,
    headlines=TrapsParams.headlines,
    floors=lambda condition, metric: [(condition, f"{rule}_{metric}") for rule in FLOOR_TITLES],
    condition_title=condition_title,
    paper=("MedVH", "medvh"),
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    examples=examples,
)
