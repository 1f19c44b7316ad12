"""Fact-checking in a report."""

from reports.factcheck.examples import examples
from reports.factcheck.prose import caveats, findings, methods
from reports.factcheck.tables import sections
from reports.part import Part
from schemas.factcheck import FactcheckDesign, FactcheckParams

_STYLES = {"delta_over_criticism": "points", "matcher_kappa": "plain"}
_STYLES |= dict.fromkeys(["calls", "prompt_tokens", "reply_tokens", "tokens", "examples", "passages"], "mean")


PART = Part(
    title="Fact-checking",
    design=FactcheckDesign,
    headlines=FactcheckParams.headlines,
    paper=("MedFact", "medfact"),
    style_of=lambda metric: _STYLES.get(metric, "percent"),
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    roles=lambda design: {"Judge of places": design.judge},
    examples=examples,
)
