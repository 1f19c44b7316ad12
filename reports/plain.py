"""The chapter of a protocol that has none of its own: all its numbers, as they are stored."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from reports.claims import listed
from reports.numbers import FEW_ITEMS, SMALL_SAMPLE, Numbers, dataset_title
from reports.page import Cell, Grid, Section
from reports.part import Models, Part
from schemas.protocol import Block
from schemas.report import Scope


def plain_part(protocol: str, style: str = "plain") -> Part[Scope]:
    def sections(design: Scope, models: Models, numbers: Numbers, folder: Path) -> list[Section]:
        rows = defaultdict(list)
        for name, number in numbers.by_id.items():
            _, model, dataset, *what = name.split("/")
            unreadable = number.tally(number.n_unreadable)
            rows[dataset].append([Cell(model), *map(Cell, what), number.cell(), unreadable])
        header = ["Model", "Condition", "Metric", "Value", "Unreadable"]
        grids = [Grid(dataset_title(name), header, some, f"{protocol}-{name}") for name, some in rows.items()]
        return [Section(f"The numbers of {protocol}", "Rates run from 0 to 1.", grids=grids)]

    def methods(design: Scope, models: Models, numbers: Numbers) -> str:
        return f"The protocol {protocol} ran on {listed(design.datasets)}."

    return Part(
        title=protocol,
        design=Scope,
        headlines=Block.headlines,
        style_of=lambda _: style,
        caveats=_caveats,
        sections=sections,
        methods=methods,
    )


def _caveats(design: Scope, models: Models, numbers: Numbers) -> Iterator[str]:
    if any(number.n < FEW_ITEMS for number in numbers.by_id.values()):
        yield SMALL_SAMPLE
