"""The chapter on slices: the headline numbers for each value of a column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from reports.claims import listed
from reports.figures import dots
from reports.headlines import Results
from reports.page import Cell, Chapter, Figure, Grid, Section
from schemas.results import FLOORS
from schemas.slices import sliced, value_of_slice

_FEW_ITEMS = 30


def slice_chapter(columns: Mapping[str, Sequence[str]], results: Sequence[Results], folder: Path) -> Chapter:
    """`columns` lists each data set's."""
    sections = [
        section
        for dataset, names in columns.items()
        for column in names
        if (section := _section(dataset, column, results, folder)).grids
    ]
    cells = [cell for section in sections for grid in section.grids for row in grid.rows for cell in row]
    caveats = ["No test is made between slices, and among many of them some will stand out by chance."]
    if any(cell.amount and cell.amount.n < _FEW_ITEMS for cell in cells):
        caveats.append(f"Some slices have fewer than {_FEW_ITEMS} items, so their intervals are wide.")
    named = listed(f"{dataset} by {listed(names)}" for dataset, names in columns.items())
    return Chapter("Slices", [], caveats, sections, f"We also give the headline numbers of {named}, with no test.")


def _section(dataset: str, column: str, results: Sequence[Results], folder: Path) -> Section:
    grids, figures = [], []
    for each in results:
        numbers, values = each.numbers, defaultdict[tuple[str, str], set[str]](set)
        for _, _, where, condition, metric in (number_id.split("/") for number_id in numbers.by_id):
            plain = metric.partition(".")[0]
            if where == dataset and metric.startswith(sliced(plain, column, "")) and each.is_headline(condition, plain):
                values[condition, plain].add(value_of_slice(metric))
        order = [name[1:] for model in [*each.models, FLOORS] for name in each.headlines_of(model, numbers)]
        shown = [name for name in dict.fromkeys(order) if name in values]
        for place, (condition, metric) in enumerate(shown):
            models = [model for model in [*each.models, FLOORS] if numbers.get(model, dataset, condition, metric)]
            names = {value: sliced(metric, column, value) for value in sorted(values[condition, metric])}
            rows = [
                [Cell(value), *(numbers.cell(model, dataset, condition, name) for model in models)]
                for value, name in [*names.items(), ("All items", metric)]
            ]
            label = each.label(condition, metric).text
            caption = f"{each.title} on {dataset}: {label} by {column}."
            file = f"slices-{each.protocol}-{dataset}-{sliced(f'{condition}-{metric}', column, '').rstrip('.')}"
            grids.append(Grid(caption, [column, *models], rows, file))
            if place == 0:
                figures.append(Figure(file.replace(".", "-"), f"{caption} Lines are 95% intervals."))
                marks = {v: [numbers.get(m, dataset, condition, name) for m in models] for v, name in names.items()}
                dots(marks, models, label, folder / "figures" / figures[-1].name)
    return Section(f"{dataset} by {column}", grids=grids, figures=figures)
