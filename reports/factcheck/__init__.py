"""Fact-checking in a report."""

from reports.factcheck.examples import examples
from reports.factcheck.names import FLOOR_TITLES, strategy_title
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
    overview=("zero_shot/vc_f1", "zero_shot/el_strict_f1"),
    floors=lambda _, metric: [(rule, metric) for rule in FLOOR_TITLES],
    condition_title=lambda condition: FLOOR_TITLES.get(condition) or strategy_title(condition),
    paper=("MedFact", "medfact"),
    style_of=lambda metric: _STYLES.get(metric, "percent"),
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    roles=lambda design: {"Judge of places": design.judge},
    examples=examples,
)
