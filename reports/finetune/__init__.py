"""How the study's adapters were trained. What they score stands in the protocols that test them."""

from reports.finetune.sections import sections
from reports.finetune.words import caveats, methods
from reports.part import Part
from reports.provenance import reference_and_judge

PART = Part(
    "Fine-tuning", lambda _: "percent", lambda *_: [], caveats, sections, methods, reference_and_judge, lambda _: []
)
