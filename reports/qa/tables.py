"""The tables of plain question answering."""

from collections.abc import Mapping
from pathlib import Path

from reports.numbers import Numbers, dataset_title
from reports.page import Cell, Grid, Section, with_best
from reports.part import Models
from reports.qa.walk import walk_section
from schemas.qa import BASELINE, CONSTANT, NO_IMAGE, SHUFFLED, QaDesign
from schemas.results import AVERAGE, FLOORS

Columns = Mapping[str, tuple[str, str]]  # each heading's condition and metric

_OVERALL = {
    "Accuracy ↑": (BASELINE, "accuracy"),
    "Macro-F1 ↑": (BASELINE, "macro_f1"),
    "Exact match ↑": (BASELINE, "exact_match"),
    "Token F1 ↑": (BASELINE, "token_f1"),
    "Unreadable": (BASELINE, "unreadable_rate"),
    "Met the token limit": (BASELINE, "truncated_rate"),
    "Missing": (BASELINE, "missing_rate"),
}
_KINDS = {
    "Choice ↑": (BASELINE, "accuracy.kind.choice"),
    "Yes or no ↑": (BASELINE, "accuracy.kind.yes_no"),
    "Open ↑": (BASELINE, "accuracy.kind.open"),
}
_CONTROLS = {
    "Without the image": (NO_IMAGE, "accuracy"),
    "Change without it": (NO_IMAGE, "delta_accuracy"),
    "Options shuffled": (SHUFFLED, "accuracy"),
    "Change when shuffled": (SHUFFLED, "delta_accuracy"),
    "Same answer": (SHUFFLED, "same_answer"),
}


def sections(design: QaDesign, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
    def grids(name: str, columns: Columns) -> list[Grid]:
        found = (_grid(design, numbers, dataset, name, columns) for dataset in [*design.datasets, AVERAGE])
        return [grid for grid in found if grid.rows]

    found = [
        *walk_section(design, numbers),
        Section(
            "Accuracy",
            "By our rules: a reply that gives no single answer is unreadable, and wrong. Macro-F1 is the mean F1 of "
            "the letters, yes and no, over the closed questions. Exact match and token F1 are over the open ones. In "
            "percent, with 95% intervals.",
            grids=grids("accuracy", _OVERALL),
        ),
        Section("Accuracy by kind of question", "In percent.", grids=grids("kinds", _KINDS)),
        Section(
            "Controls",
            "The same model without the image, and with the options in another order. Accuracy is in percent, and its "
            "change is in points, paired on the items that the control covers. An answer stays the same if both "
            "replies choose the same option. Questions whose options refer to each other are not shuffled.",
            grids=grids("controls", _CONTROLS),
        ),
    ]
    return [section for section in found if section.grids]


def _grid(design: QaDesign, numbers: Numbers, dataset: str, name: str, columns: Columns) -> Grid:
    """Tabulate the models and the floor, leaving out each row and column that has no number."""

    def cell(model: str, condition: str, metric: str) -> Cell:
        return numbers.cell(
            model, dataset, CONSTANT if model == FLOORS and condition == BASELINE else condition, metric
        )

    def rows(names: list[str]) -> list[list[Cell]]:
        titled = (
            [Cell("Best constant answer" if n == FLOORS else n), *(cell(n, *at) for at in kept.values())] for n in names
        )
        return [row for row in titled if any(each.text for each in row[1:])]

    kept = {title: at for title, at in columns.items() if any(cell(n, *at).text for n in [*design.models, FLOORS])}
    header = ["Model", *kept]
    table = with_best(header, rows(design.models)) + rows([FLOORS])
    return Grid(f"{dataset_title(dataset)}: {name}.", header, table, f"qa-{name}-{dataset}")
