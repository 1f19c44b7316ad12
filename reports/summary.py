"""The opening of a report: what was run, and the numbers of its one picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import NamedTuple

import polars as pl

from reports.claims import counted, listed
from reports.comparison import comparison_in_words
from reports.headlines import Results
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE
from reports.page import Cell
from schemas.report import RenderSettings
from schemas.results import AVERAGE, FLOORS
from schemas.review import CORRECTED

_MARKS = 16  # of one protocol, unless its first row alone has more


class Row(NamedTuple):
    label: str
    dataset: str
    cells: dict[str, Cell]  # by model, in percent
    floor: float | None  # the highest, in percent


@dataclass(frozen=True)
class Summary:
    sentences: list[str]
    rows: dict[str, list[Row]]  # by the protocol's title

    @property
    def cells(self) -> list[Cell]:
        return [cell for rows in self.rows.values() for row in rows for cell in row.cells.values()]


def summarise(
    results: Sequence[Results], settings: RenderSettings, comparison: pl.DataFrame, papers: list[str]
) -> Summary:
    """`papers` lists the protocols whose published figures count."""
    testing = [each for each in results if each.models and each.protocol != "finetune"]
    if not testing:
        return Summary(["This study tested no model."], {})
    models = list(dict.fromkeys(model for each in testing for model in each.models))
    used = {number_id.split("/")[2] for each in testing for number_id in each.numbers.by_id}
    datasets = [name for name in settings.datasets if name in used]
    sentences = [
        f"This study tested {_named(models, 'model')} on {_named(datasets, 'data set')}. "
        f"It ran {counted(len(testing), 'protocol')}: {listed(each.title for each in testing)}."
    ]
    if papers:
        sentences.append(comparison_in_words(comparison, papers))
    rows = {each.title: list(islice(_rows(each), max(1, _MARKS // len(each.models)))) for each in testing}
    sizes = [cell.amount.n for some in rows.values() for row in some for cell in row.cells.values() if cell.amount]
    if (fewest := min(filter(None, sizes), default=FEW_ITEMS)) < FEW_ITEMS:
        sentences.append(f"Its main numbers rest on as few as {counted(fewest, 'item')}. {SMALL_SAMPLE}")
    return Summary(sentences, {title: some for title, some in rows.items() if some})


def _named(names: list[str], noun: str) -> str:
    return f"{counted(len(names), noun)} ({', '.join(names)})"


def _rows(results: Results) -> Iterator[Row]:
    """Yield a protocol's main rates for each data set, in an order that does not depend on their values."""
    main = replace(results, headlines=results.part.overview or results.headlines[:1])
    names = dict.fromkeys(name for model in main.models for name in main.headlines_of(model, main.numbers))
    for dataset, condition, metric in names:
        if dataset != AVERAGE and results.part.style_of(metric) == "percent":
            found = {model: main.numbers.get(model, dataset, condition, metric) for model in main.models}
            cells = {model: number.cell() for model, number in found.items() if number}
            places = product([FLOORS, *cells], main.part.floors(condition, metric))  # some stand under each model
            floors = (main.numbers.get(model, dataset, *at) for model, at in places)
            floor = max((100 * each.value for each in floors if each and each.value is not None), default=None)
            yield Row(main.label(condition, metric).text, dataset, cells, floor)
            fixed = {model: main.numbers.get(model, dataset, condition, metric + CORRECTED) for model in cells}
            if cells := {model: each.cell() for model, each in fixed.items() if each and each.value is not None}:
                yield Row(f"{main.label(condition, metric).text}, corrected", dataset, cells, None)
