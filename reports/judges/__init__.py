"""The measurement of judges in a report."""

from collections.abc import Iterator
from pathlib import Path

from reports.claims import across_models, listed
from reports.measured import MEANINGS, METRICS, about, panel_sections, rater_rows, style_of
from reports.numbers import Numbers
from reports.page import Cell, Grid, Section, Sentence
from reports.part import Models, Part
from reports.provenance import sampled, tested
from schemas.judges import JUDGES, SUBSTRING, JudgesDesign, JudgesParams
from schemas.results import FLOORS


def _conditions(numbers: Numbers, dataset: str) -> list[str]:
    """List a data set's tasks, each followed by its subsets."""
    start = f"{JUDGES}/{FLOORS}/{dataset}/{SUBSTRING}"
    return sorted({name.removeprefix(start).partition("/")[0] for name in numbers.by_id if name.startswith(start)})


def _findings(design: JudgesDesign, numbers: Numbers) -> Iterator[Sentence]:
    for dataset in design.datasets:
        for task in (condition for condition in _conditions(numbers, dataset) if "-" not in condition):
            kappas = {name: numbers.get(name, dataset, task, "kappa") for name in design.models}
            baseline = numbers[FLOORS, dataset, SUBSTRING + task, "kappa"].inline()
            sentence = across_models(f"Kappa against the people of {dataset}", kappas)
            yield [*sentence, " Substring matching alone has ", baseline, "."]


def _caveats(design: JudgesDesign, models: Models, numbers: Numbers) -> Iterator[str]:
    yield "These sets hold no images, and their texts may be unlike those of your study."
    if design.split == "dev":
        yield "This is the half for choosing a judge. Report the half `test`, which played no part in the choice."


def _sections(design: JudgesDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    grids = [
        Grid(
            f"Agreement with the people of {dataset}.",
            ["Items", "Marked by", *map(str.capitalize, METRICS)],
            [
                [Cell(condition.partition("-")[2] or f"all {condition}s"), *row]
                for condition in _conditions(numbers, dataset)
                for row in rater_rows(numbers, design.models, dataset, condition)
            ],
            f"{JUDGES}-{dataset}",
        )
        for dataset in design.datasets
    ]
    text = (
        f"Each verdict is held against that of most of the people. {MEANINGS} Between the people, agreement is that of "
        "two of them, and kappa is Fleiss'. Agreeing with a majority is easier than that."
    )
    return [Section("Agreement with people", text, grids=grids), *panel_sections(numbers, JUDGES)]


def _methods(design: JudgesDesign, models: Models, numbers: Numbers) -> str:
    judges = [
        f"{name} ({'on the prompt of GREEN' if name in design.green else about(models[name])})"
        for name in design.models
    ]
    asked = (models[name] for name in design.models if name not in design.green)
    chat = [member for judge in asked for member in judge.voters if not member.is_nli]
    decoding = f" Chat models were asked with {sampled(design.judging, *chat)}." if chat else ""
    return (
        f"We compared the verdicts of {listed(judges)} with the labels of people, on {tested(design)}. A hash of each "
        f"question or video had put it into one of two halves.{decoding}"
    )


PART = Part(
    title="The judges",
    design=JudgesDesign,
    headlines=JudgesParams.headlines,
    style_of=style_of,
    findings=_findings,
    caveats=_caveats,
    sections=_sections,
    methods=_methods,
)
