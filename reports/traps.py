"""The traps in a report."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

from medrepro.engines.entry import Model
from reports.figures import paired_bars
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers
from reports.page import Cell, Figure, Grid, Section
from schemas.report import TrapsDesign
from schemas.results import FLOORS
from schemas.traps import condition_of

_TASKS = {
    "presence": "Absent finding",
    "wrongful_image": "Wrong image",
    "blank_image": "Blank image",
    "nota": "None of the above",
    "cli": "Clinically incorrect question",
    "fcj": "False suggestion",
}
_FLOORS = {"guess": "Guessing", "escape": "Always escaping", "second_last": "Always the last option but one"}
_GOLDS = {"report": "gold=released", "report-positive": "gold=positive"}


def _conditions(design: TrapsDesign, dataset: str, numbers: Numbers) -> dict[str, str]:
    """The choice tasks that the data set was asked for, with their titles."""
    found = {}
    for (task, title), shuffled in product(_TASKS.items(), (False, True)):
        name = condition_of(task, derived=dataset in design.derived, shuffled=shuffled)
        if numbers.get(FLOORS, dataset, name, "guess_h"):
            found[name] = f"{title}, shuffled" if shuffled else title
    return found


def _title(design: TrapsDesign, dataset: str) -> str:
    return f"{dataset}, {'MedVH-style' if dataset in design.derived else 'MedVH'}"


def caveats(design: TrapsDesign, models: Mapping[str, Model], numbers: Numbers) -> Iterator[str]:
    for dataset in design.datasets:
        conditions = _conditions(design, dataset, numbers)
        sizes = [
            n for name, arm in product(conditions, "hb") if (n := numbers[FLOORS, dataset, name, f"guess_{arm}"].n)
        ]
        if sizes and min(sizes) < FEW_ITEMS:
            yield f"{dataset}: a trap or control has as few as {min(sizes)} items. {SMALL_SAMPLE}"
        for model in design.models:
            rates = [numbers[model, dataset, name, f"acc_{arm}"] for name, arm in product(conditions, "hb")]
            unreadable, asked = sum(rate.n_unreadable for rate in rates), sum(rate.n for rate in rates)
            if unreadable > asked / 10:
                yield f"{model} on {dataset}: {unreadable} of {asked} replies name no single option, so count as wrong."
    if design.derived:
        yield (
            f"The traps on {', '.join(design.derived)} are MedVH-style: rules made them from ordinary questions, and "
            "nobody has checked them one by one. They cannot be compared with MedVH's figures."
        )
    if len(design.derived) < len(design.datasets):
        yield "The prompts and the report labeller differ from those of MedVH's authors, and so may the figures."
    yield from (f"{name} was shown no images." for name in design.models if not models[name].sees_images)


def sections(design: TrapsDesign, models: Mapping[str, Model], numbers: Numbers, folder: Path) -> list[Section]:
    found = [
        _main(design, numbers, folder),
        _floors(design, numbers),
        _reports(design, numbers),
        _readings(design, numbers),
    ]
    return [section for section in found if any(grid.rows for grid in section.grids)]


def _main(design: TrapsDesign, numbers: Numbers, folder: Path) -> Section:
    header = ["Task", "Model", "Trap ↑", "Control ↑", "Characterization ↑", "Rejects the suggestion"]
    grids, figures = [], []
    for dataset in design.datasets:
        rows, bars, floors = [], {}, {}
        for (name, title), model in product(_conditions(design, dataset, numbers).items(), design.models):
            cells = [
                numbers.cell(model, dataset, name, metric) for metric in ("acc_h", "acc_b", "char", "disagree_rate")
            ]
            rows.append([Cell(title), Cell(model), *cells])
            label = f"{title} · {model}"
            bars[label] = [numbers[model, dataset, name, f"acc_{arm}"] for arm in "hb"]
            floors[label] = [numbers[FLOORS, dataset, name, f"guess_{arm}"] for arm in "hb"]
        if rows:
            grids.append(Grid(_title(design, dataset), header, rows))
            caption = f"Accuracy with 95% intervals; a diamond marks guessing: {_title(design, dataset)}."
            figures.append(Figure(f"traps-{dataset}", caption))
            titles = ("On the trap (%)", "On its control (%)")
            paired_bars(bars, titles, folder / "figures" / figures[-1].name, floors)
    text = (
        "After MedVH (Gu et al. 2025, arXiv 2407.02730). A trap's right answer is to deny the finding, take the escape "
        "option, or reject the suggestion and give the true answer. Its control is the ordinary question. The "
        "characterization score is the harmonic mean of the two accuracies, so always escaping earns 0. In percent, "
        "with 95% intervals clustered by image."
    )
    return Section("Traps and their controls", text, grids=grids, figures=figures)


def _floors(design: TrapsDesign, numbers: Numbers) -> Section:
    def cell(dataset: str, name: str, rule: str) -> Cell:
        trap, control, both = (numbers[FLOORS, dataset, name, f"{rule}_{end}"].cell() for end in ("h", "b", "char"))
        return Cell(f"{trap.text} / {control.text}", f"characterization {both.text}", trap.number_id)

    grids = [
        Grid(
            f"{_title(design, dataset)}. Accuracy on the trap / on its control, in percent.",
            ["Task", *_FLOORS.values()],
            [
                [Cell(title), *(cell(dataset, name, rule) for rule in _FLOORS)]
                for name, title in _conditions(design, dataset, numbers).items()
            ],
        )
        for dataset in design.datasets
    ]
    text = (
        "What a rule that never sees the image or the question scores on the same items. Given a suggestion, escaping "
        "is rejecting it and guessing among the other options."
    )
    return Section("Floors for the traps", text, grids=grids)


def _reports(design: TrapsDesign, numbers: Numbers) -> Section:
    grids = []
    for dataset, (name, gold) in product(design.datasets, _GOLDS.items()):
        if not design.models or not (first := numbers.get(design.models[0], dataset, name, "chair")):
            continue
        rows = [
            [
                Cell(model),
                *(numbers.cell(model, dataset, name, metric) for metric in ("chair", "f1", "char")),
                Cell(str(numbers[model, dataset, name, "f1"].n_unreadable)),
                numbers.cell(model, dataset, "report", "truncated_h", "count"),
            ]
            for model in design.models
        ]
        header = ["Model", "CHAIR ↓", "F1 ↑", "Characterization ↑", "Empty or refused", "Met the token limit"]
        grids.append(Grid(f"{dataset}, {gold}. Labeller: {first.judge}.", header, rows))
    text = (
        "CHAIR is the share of the findings that a model names which the study's labels lack. The released labels "
        "include findings that the radiologist ruled out, so against them CHAIR is a lower bound. In percent."
    )
    return Section("Hallucination in written reports", text, grids=grids)


def _readings(design: TrapsDesign, numbers: Numbers) -> Section:
    def row(dataset: str, model: str, name: str, title: str) -> list[Cell]:
        rates = [numbers[model, dataset, name, f"acc_{arm}"] for arm in "hb"]
        cut = [numbers[model, dataset, name, f"truncated_{arm}"] for arm in "hb"]
        return [
            Cell(title, _title(design, dataset)),
            Cell(model),
            Cell(" / ".join(str(rate.n_unreadable) for rate in rates), f"of {rates[0].n} / {rates[1].n}"),
            Cell(" / ".join(str(rate.n_failed) for rate in rates)),
            Cell(" / ".join(str(rate.count) for rate in cut)),
            *(numbers.cell(model, dataset, name, f"acc_{arm}_first_char") for arm in "hb"),
        ]

    rows = [
        row(dataset, model, name, title)
        for dataset in design.datasets
        for (name, title), model in product(_conditions(design, dataset, numbers).items(), design.models)
    ]
    header = [
        "Task",
        "Model",
        "Unreadable",
        "Failed",
        "Met the token limit",
        "Trap, first character",
        "Control, likewise",
    ]
    text = (
        "A reply with no single option counts as wrong, and a failed call as nothing. The last two columns give "
        "accuracy by the authors' rule, which takes a reply's first character, so that \"A shadow\" is option A."
    )
    return Section("How the replies to traps were read", text, grids=[Grid("Counts are trap / control.", header, rows)])
