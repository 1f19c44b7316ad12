"""What a chapter says of its judge: how far it agrees with people, or that this is unknown, and how a panel voted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from medrepro.engines.entry import Model
from reports.claims import listed
from reports.headlines import Tables
from reports.numbers import Number, Numbers
from reports.page import Cell, Chapter, Grid, Section, Sentence
from schemas.judges import HUMANS, JUDGES, SUBSTRING
from schemas.report import RenderSettings
from schemas.results import AVERAGE, FLOORS
from schemas.votes import PANEL

METRICS = ("agreement", "kappa", "sensitivity", "specificity")
MEANINGS = (
    "Sensitivity is the share of the texts that the people called wrong which the judge calls wrong too. Specificity "
    "is the same for the right ones. Kappa is 0 for agreement by chance, and 1 for full agreement."
)
_ERRORS = "The intervals do not cover its errors."
# What each protocol asks its judge. The others ask something for which there is no set of labels.
_TASKS = {"qa": ["answer"], "stagewise": ["answer", "passage"], "finetune": ["answer"], "detection": ["answer"]}


def style_of(metric: str) -> str:
    return "plain" if metric == "kappa" else "percent"


def about(judge: Model) -> str:
    """Say what kind of judge this is."""
    if judge.panel:
        return f"the majority of {listed(f'{member.name} ({about(member)})' for member in judge.panel)}"
    if judge.is_nli:
        return f"an NLI model with the rule `{judge.rule}`"
    return f"a chat model that sees {'images' if judge.sees_images else 'no image'}"


def rater_rows(numbers: Numbers, judges: Iterable[str], dataset: str, condition: str) -> list[list[Cell]]:
    """Make a row for each judge on some items, and for what the judges are held against."""
    raters = [(name, name, condition) for name in judges]
    raters += [
        ("Substring matching", FLOORS, SUBSTRING + condition),
        ("Between the people", FLOORS, HUMANS + condition),
    ]
    return [
        [Cell(title), *numbers.cells(model, dataset, own, METRICS)]
        for title, model, own in raters
        if numbers.get(model, dataset, own, "agreement")
    ]


def panel_sections(numbers: Numbers, protocol: str) -> list[Section]:
    rows = [
        [Cell(dataset), Cell(model), Cell(condition.removeprefix(PANEL))]
        + [numbers.cell(model, dataset, condition, name, style_of(name)) for name in METRICS[:2]]
        for _, model, dataset, condition, metric in (name.split("/") for name in numbers.by_id)
        if condition.startswith(PANEL) and metric == "kappa" and dataset != AVERAGE
    ]
    header = ["Data set", "Model", "Verdicts on", "Pairs that agree", "Fleiss' kappa"]
    text = "Members that agree may still be wrong together."
    grid = Grid("Agreement between the members of the panel.", header, rows, f"{protocol}-panel")
    return [Section(f"The panel of {protocol}", text, grids=[grid])] if rows else []


def with_judge(chapter: Chapter, protocol: str, own: Numbers, settings: RenderSettings, tables: Tables) -> Chapter:
    """Add the measurement of its judge to a chapter that has judged numbers, or the caveat that there is none."""
    if protocol == JUDGES or not any(number.judge for number in own.by_id.values()):
        return chapter
    design = settings.designs.get(protocol, {})
    if protocol == "finetune":
        design = settings.designs.get("stagewise", {}) | design
    numbers = Numbers(tables.metrics, tables.curves, JUDGES, style_of)
    judge, measurement = settings.models.get(design.get("judge") or ""), settings.designs.get(JUDGES, {})
    tasks = _TASKS.get(protocol, []) if judge and _asked_alike(judge, design, measurement) else []
    kappas = {
        (task, dataset): kappa
        for task in tasks
        for dataset in measurement.get("datasets", [])
        if (kappa := numbers.get(design["judge"], dataset, task, "kappa"))
    }
    findings, sections, methods = list[Sentence](), panel_sections(own, protocol), [chapter.methods]
    if judge and (judge.panel or judge.is_nli):
        methods.append(f"The judge, {judge.name}, was {about(judge)}.")
    if judge and kappas:
        findings.append(_finding(judge.name, kappas))
        sections.insert(0, _section(protocol, judge.name, numbers, kappas))
        methods.append("".join(f"{p.text} {p.detail}" if isinstance(p, Cell) else p for p in findings[0]))
    names = listed(dict.fromkeys(number.judge for number in own.by_id.values() if number.judge))
    by_rule = f"Replies were marked by {names}, which has not been measured against people's labels. {_ERRORS}"
    caveats = _caveats(judge.name, tasks, {task for task, _ in kappas}) if judge else [by_rule]
    return replace(
        chapter,
        findings=[*chapter.findings, *findings],
        caveats=[*chapter.caveats, *caveats],
        sections=[*chapter.sections, *sections],
        methods=" ".join(methods),
    )


def _asked_alike(judge: Model, design: Mapping[str, Any], measurement: Mapping[str, Any]) -> bool:
    """Say whether a protocol gives its judge the prompts that a measurement does, if any, with the same decoding."""
    as_green = design.get("labeller") not in (None, f"{judge.name} ({judge.id})")
    if all(member.is_nli for member in judge.voters):
        return True
    if design.get("authors_prompts") or judge.is_imported:
        return False
    if judge.name not in measurement.get("models", []):
        return True
    same_decoding = design.get("judging") == measurement["judging"]
    return as_green == (judge.name in measurement["green"]) and (as_green or same_decoding)


def _caveats(judge: str, tasks: list[str], measured: set[str]) -> Iterator[str]:
    if not tasks:
        yield f"The judge, {judge}, has not been measured on a set of people's labels as it is asked here. {_ERRORS}"
    elif lacking := [f"{task}s" for task in tasks if task not in measured]:
        yield (
            f"The judge, {judge}, has not been measured on a set of people's labels of {' or '.join(lacking)}. "
            f"{_ERRORS} A `judges` block in params.yaml measures it."
        )


def _finding(judge: str, kappas: Mapping[tuple[str, str], Number]) -> Sentence:
    sentence: Sentence = [f"Against people's labels, the judge {judge} has a kappa of "]
    for place, ((task, dataset), kappa) in enumerate(kappas.items(), start=1):
        joint = "." if place == len(kappas) else " and " if place == len(kappas) - 1 else ", "
        sentence += [kappa.inline(), f" on the {task}s of {dataset}{joint}"]
    return sentence


def _section(protocol: str, judge: str, numbers: Numbers, sets: Iterable[tuple[str, str]]) -> Section:
    rows = [
        [Cell(dataset, f"{task}s"), *row]
        for task, dataset in sets
        for row in rater_rows(numbers, [judge], dataset, task)
    ]
    header = ["Labelled set", "Marked by", *map(str.capitalize, METRICS)]
    text = (
        f"{judge} decided the judged numbers above. It was measured on other texts than these, with no image, and may "
        f"do better or worse here. {MEANINGS}"
    )
    grid = Grid(f"Agreement of {judge} with people.", header, rows, f"{protocol}-judge")
    return Section(f"The judge of {protocol}, measured", text, grids=[grid])
