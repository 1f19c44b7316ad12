"""The walk from a printed figure to our accuracy, one scoring choice at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from reports.claims import counted, listed
from reports.numbers import Number, Numbers
from reports.page import Cell, Grid, Section, Sentence
from schemas.qa import BASELINE, CHOICES, QaDesign, Scoring, walk_step

_DENOMINATORS = {"all": "all the items", "replied": "the items with a reply", "readable": "the readable replies"}


def _counts_as(guess: str) -> str:
    return guess if guess == "wrong" else f'"{guess}"'


def described(scoring: Scoring) -> str:
    parts = ["read a reply by the authors' own patterns"] if scoring.reader else []
    parts += (
        [f"count an unreadable reply as {_counts_as(scoring.unreadable)}"] if scoring.denominator != "readable" else []
    )
    parts += [f"count a missing reply as {_counts_as(scoring.missing)}"] if scoring.denominator == "all" else []
    return listed([*parts, f"divide by {_DENOMINATORS[scoring.denominator]}"])


def _heading(choice: str, scoring: Scoring) -> str:
    return {
        "unreadable": f"Unreadable is wrong, not {_counts_as(scoring.unreadable)}",
        "missing": f"Missing is wrong, not {_counts_as(scoring.missing)}",
        "denominator": "Our denominator",
        "reader": "Our reading rule",
    }[choice]


def _printed(numbers: Numbers, model: str, dataset: str) -> dict[str, Any] | None:
    """Find the printed figure of a run, whether it was set against the authors' accuracy or against ours."""
    ids = (numbers[model, dataset, BASELINE, metric].id for metric in ("accuracy_as_published", "accuracy"))
    return next((row for number_id in ids for row in numbers.published if row["ids"] == [number_id]), None)


def _brief(number: Number, style: str, detail: str) -> Cell:
    cell = number.cell(style)
    return cell if number.value is None else replace(cell, detail=detail)


def walk_section(design: QaDesign, numbers: Numbers) -> Iterator[Section]:
    if not (scoring := design.as_published) or not design.models:
        return
    runs = list(product(design.models, design.datasets))
    choices = [c for c in CHOICES if any(numbers.get(*run, walk_step(c), "change") for run in runs)]
    rows = []
    for run in runs:
        theirs, ours, figure = (
            numbers[*run, BASELINE, "accuracy_as_published"],
            numbers[*run, BASELINE, "accuracy"],
            _printed(numbers, *run),
        )
        row = [*map(Cell, run), _figure_cell(figure, theirs), _brief(theirs, "", f"{theirs.count} of {theirs.n}")]
        for step in map(walk_step, choices):
            change, moved = numbers.get(*run, step, "change"), numbers.get(*run, step, "moved")
            row.append(_brief(change, "", counted(moved.count, "item")) if change and moved else Cell(""))
        rows.append([*row, _brief(ours, "fine percent", f"{ours.count} of {ours.n}")])
    header = ["Model", "Data set", "Printed", "As published", *(_heading(c, scoring) for c in choices), "Ours"]
    text = (
        f"To score as published, we {described(scoring)}. Each further column changes one of those choices to ours, "
        "and keeps the changes to its left. It gives the points that this adds, and the number of items whose score it "
        "moves. Our denominator leaves out a missing reply, unless the model's entry counts it as wrong. The points "
        "add up to our accuracy; in another order, they would be shared out differently."
    )
    caption = "From the printed figure to ours. Accuracy is in percent, and each change in points."
    yield Section("From the printed figure to ours", text, grids=[Grid(caption, header, rows, "qa-walk")])


def _figure_cell(figure: dict[str, Any] | None, theirs: Number) -> Cell:
    if figure is None:
        return Cell("")
    if figure["verdict"] == "differs" and figure["ids"] == [theirs.id]:
        return Cell(
            figure["published"],
            f"differs: {figure['ours'] - float(figure['published']):+.2f} unexplained".replace("-", "−"),
        )
    return Cell(figure["published"], figure["verdict"])


def walk_findings(design: QaDesign, numbers: Numbers) -> Iterator[Sentence]:
    figures = [row for row in numbers.published if row["verdict"] in ("reproduced", "consistent", "differs")]
    if reproduced := [row for row in figures if row["verdict"] == "reproduced"]:
        share = f"{len(reproduced)} of {counted(len(figures), 'printed figure')}"
        yield [f"Imported replies reproduce {share} to the last digit."]
    for row in (row for row in figures if row["verdict"] == "differs"):
        _, model, dataset, _, _ = row["ids"][0].split("/")
        sentence: Sentence = [f"The figure {row['published']} for {model} on {dataset} differs from ours, "]
        sentence += [numbers.by_id[row["ids"][0]].inline(), "".join(f"; {reason}" for reason in row["reasons"]) + "."]
        if (missing := numbers.get(model, dataset, BASELINE, "missing_rate")) and missing.count:
            sentence.append(f" Its files hold no reply, or an empty one, for {counted(missing.count, 'item')}.")
        yield sentence
    runs = list(product(design.models, design.datasets))
    gaps = {run for run in runs if (missing := numbers.get(*run, BASELINE, "missing_rate")) and missing.count}
    differing = {tuple(row["ids"][0].split("/")[1:3]) for row in figures if row["verdict"] == "differs"}
    if reproduced and gaps and gaps == differing:
        yield ["The runs whose figures differ are the only ones with missing or empty replies."]
    changes = {run: n for run in runs if (n := numbers.get(*run, walk_step("unreadable"), "change")) and n.value}
    if changes and design.as_published:
        model, dataset = most = min(changes, key=lambda run: changes[run].value or 0)
        yield [
            f"The authors score an unreadable reply as {_counts_as(design.as_published.unreadable)}. Counting it as "
            f"wrong lowers {len(changes)} of the accuracies, and most that of {model} on {dataset}: ",
            *(changes[most].inline(), "."),
        ]
