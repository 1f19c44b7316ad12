"""The stress dialogues in a report."""

from reports.dialogue.examples import examples
from reports.dialogue.names import TITLE, style_of
from reports.dialogue.prose import caveats, findings, methods
from reports.dialogue.tables import sections
from reports.part import Part
from schemas.dialogue import DialogueDesign, DialogueParams

PART = Part(
    title=TITLE,
    design=DialogueDesign,
    headlines=DialogueParams.headlines,
    condition_title=lambda _: "",
    paper=("MedBench v5", "medbench"),
    style_of=style_of,
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    examples=examples,
)
