"""The traps' tables and figures."""

from itertools import product
from pathlib import Path

from reports.figures import paired_bars
from reports.numbers import Numbers
from reports.page import Cell, Figure, Grid, Section, with_best
from reports.part import Models
from schemas.results import FLOORS
from schemas.traps import TrapsDesign, condition_of

TASKS = {
    "presence": "Absent finding",
    "wrongful_image": "Wrong image",
    "blank_image": "Blank image",
    "nota": "None of the above",
    "cli": "Clinically incorrect question",
    "fcj": "False suggestion",
}
FLOOR_TITLES = {"guess": "Guessing", "escape": "Always escaping", "second_last": "Always the last option but one"}
ARMS = {"h": "Trap", "b": "Control"}
_GOLDS = {"report": "gold=released", "report-positive": "gold=positive"}


def conditions_of(design: TrapsDesign, dataset: str, numbers: Numbers) -> dict[str, str]:
    """Map the choice tasks that were posed on a data set to their titles."""
    titles = _titles(derived=dataset in design.derived)
    return {name: title for name, title in titles.items() if numbers.get(FLOORS, dataset, name, "guess_h")}


def _titles(*, derived: bool) -> dict[str, str]:
    return {
        condition_of(task, derived=derived, shuffled=shuffled): f"{title}, shuffled" if shuffled else title
        for (task, title), shuffled in product(TASKS.items(), (False, True))
    }


def condition_title(condition: str) -> str:
    reports = {name: f"Reports, {gold}" for name, gold in _GOLDS.items()}
    return (_titles(derived=True) | _titles(derived=False) | reports)[condition]


def title_of(design: TrapsDesign, dataset: str) -> str:
    return f"{dataset}, {'MedVH-style' if dataset in design.derived else 'MedVH'}"


def sections(design: TrapsDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    found = [
        _main(design, numbers, folder),
        _floors(design, numbers),
        _reports(design, numbers),
        _readings(design, numbers),
    ]
    return [section for section in found if any(grid.rows for grid in section.grids)]


def _main(design: TrapsDesign, numbers: Numbers, folder: Path) -> Section:
    header = ["Task", "Model", "Trap ↑", "Control ↑", "Characterization ↑", "Rejects the suggestion"]
    metrics, grids, figures = ("acc_h", "acc_b", "char", "disagree_rate"), [], []
    for dataset in design.datasets:
        rows, bars, floors = [], {}, {}
        for name, title in conditions_of(design, dataset, numbers).items():
            rivals = []
            for model in design.models:
                rivals.append([Cell(title), Cell(model), *numbers.cells(model, dataset, name, metrics)])
                label = f"{title} · {model}"
                bars[label] = [numbers[model, dataset, name, f"acc_{arm}"] for arm in "hb"]
                floors[label] = [numbers[FLOORS, dataset, name, f"guess_{arm}"] for arm in "hb"]
            rows += with_best(header, rivals)
        if rows:
            grids.append(Grid(f"{title_of(design, dataset)}.", header, rows, f"traps-main-{dataset}"))
            caption = f"Accuracy with 95% intervals; a diamond marks guessing: {title_of(design, dataset)}."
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
    header, grids = ["Task", "Rule", "Trap", "Control", "Characterization"], []
    for dataset in design.datasets:
        rows = []
        for (name, title), (rule, words) in product(
            conditions_of(design, dataset, numbers).items(), FLOOR_TITLES.items()
        ):
            cells = numbers.cells(FLOORS, dataset, name, (f"{rule}_h", f"{rule}_b", f"{rule}_char"))
            rows.append([Cell(title), Cell(words), *cells])
        if rows:
            grids.append(Grid(f"{title_of(design, dataset)}. In percent.", header, rows, f"traps-floors-{dataset}"))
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
        rows = []
        for model in design.models:
            if f1 := numbers.get(model, dataset, name, "f1"):
                scores = numbers.cells(model, dataset, name, ("chair", "f1", "char"))
                cut = numbers.cell(model, dataset, "report", "truncated_h", "count")
                rows.append([Cell(model), *scores, f1.tally(f1.n_unreadable), cut])
        header = ["Model", "CHAIR ↓", "F1 ↑", "Characterization ↑", "Empty or refused", "Met the token limit"]
        caption = f"{dataset}, {gold}. Labeller: {first.judge}."
        grids.append(Grid(caption, header, with_best(header, rows), f"traps-{name}-{dataset}"))
    text = (
        "CHAIR is the share of the findings that a model names which the study's labels lack. The released labels "
        "include findings that the radiologist ruled out, so against them CHAIR is a lower bound. In percent."
    )
    return Section("Hallucination in written reports", text, grids=grids)


def _readings(design: TrapsDesign, numbers: Numbers) -> Section:
    def row(dataset: str, model: str, name: str, arm: str) -> list[Cell]:
        return [
            *numbers[model, dataset, name, f"acc_{arm}"].unreadable_and_failed(),
            numbers.cell(model, dataset, name, f"truncated_{arm}", "count"),
            numbers.cell(model, dataset, name, f"acc_{arm}_first_char"),
        ]

    header, grids = ["Task", "Model", "Arm", "Unreadable", "Failed", "Met the token limit", "By first character"], []
    for dataset in design.datasets:
        rows = [
            [Cell(title), Cell(model), Cell(words), *row(dataset, model, name, arm)]
            for (name, title), model in product(conditions_of(design, dataset, numbers).items(), design.models)
            for arm, words in ARMS.items()
        ]
        grids += [Grid(f"{title_of(design, dataset)}.", header, rows, f"traps-readings-{dataset}")] if rows else []
    text = (
        "A reply with no single option counts as wrong, and a failed call as nothing. The last column gives "
        "accuracy by the authors' rule, which takes a reply's first character, so that \"A shadow\" is option A."
    )
    return Section("How the replies to traps were read", text, grids=grids)
