"""The agent environments in a report."""

from reports.agents.examples import examples
from reports.agents.prose import caveats, findings, methods
from reports.agents.tables import TITLES, sections, style_of
from reports.part import Part
from schemas.agents import AgentsDesign, AgentsParams

PART = Part(
    title="Agents (MedBench-v5-style)",
    design=AgentsDesign,
    headlines=AgentsParams.headlines,
    overview=("data/accuracy", "rag/grounded", "research/grounded", "safety/harmonic"),
    floors=lambda name, metric: [(name, "floor_null"), (name, "floor_majority")] if metric == "accuracy" else [],
    condition_title=lambda condition: TITLES.get(condition, condition),
    paper=("MedBench v5", "medbench"),
    style_of=style_of,
    findings=findings,
    caveats=caveats,
    sections=sections,
    methods=methods,
    roles=lambda design: {"judge of refusals": design.judge},
    examples=examples,
)
