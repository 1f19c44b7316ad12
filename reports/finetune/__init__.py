"""How the study's adapters were trained. What they score stands in the protocols that test them."""

from reports.finetune.prose import caveats, methods
from reports.finetune.sections import sections
from reports.part import Part
from reports.provenance import reference_and_judge
from schemas.finetune import FinetuneDesign

PART = Part(
    title="Fine-tuning",
    design=FinetuneDesign,
    caveats=caveats,
    sections=sections,
    methods=methods,
    roles=reference_and_judge,
)
