"""A report as plain data. No text in it is markup: each format escapes it on the way out."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple


class Amount(NamedTuple):
    """What a cell shows, unrounded and in its table's unit."""

    value: float | None
    low: float | None
    high: float | None
    n: int


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # set smaller: an interval, a count
    _: KW_ONLY
    number_id: str = ""  # whose audit it opens
    amount: Amount | None = None
    best: bool = False
    code: str = ""  # what a spreadsheet holds in place of a label, for scripts to match

    @property
    def numeric(self) -> bool:
        return bool(self.number_id or self.amount)


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[str]
    rows: list[list[Cell]]
    name: str = ""  # tables/<name>.tex and .csv; by default, from the caption's first sentence

    @property
    def numeric(self) -> list[bool]:
        """Say for each column whether it holds numbers."""
        return [any(row[column].numeric for row in self.rows) for column in range(len(self.header))]

    @property
    def grouped(self) -> bool:
        """Say whether neighbouring rows share their first cell."""
        return any(row[0] == below[0] for row, below in pairwise(self.rows))

    @property
    def keys(self) -> dict[int, bool]:
        """Map the fewest first columns that tell the rows apart to True, but any label that never changes to False."""
        labels = next((at for at, numeric in enumerate(self.numeric) if numeric), len(self.header) - 1)
        enough = (n for n in range(1, labels) if len({tuple(row[:n]) for row in self.rows}) == len(self.rows))
        keys = dict.fromkeys(range(next(enough, labels)), True)
        keys |= {at: False for at in range(labels) if self.rows[1:] and len({row[at] for row in self.rows}) == 1}
        return keys if any(keys.values()) else {0: True}

    @property
    def has_best(self) -> bool:
        return any(cell.best for row in self.rows for cell in row)


@dataclass(frozen=True)
class Figure:
    name: str  # figures/<name>.svg, .pdf and .png
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    _: KW_ONLY
    points: list[str] = field(default_factory=list)
    grids: list[Grid] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)


Sentence = list[str | Cell]


@dataclass(frozen=True)
class Chapter:
    """All about one protocol, or about the study as a whole."""

    title: str
    findings: list[Sentence]
    caveats: list[str]
    sections: list[Section]
    methods: str

    @property
    def grids(self) -> list[Grid]:
        return [grid for section in self.sections for grid in section.grids]


def with_best(header: Sequence[str], rivals: list[list[Cell]]) -> list[list[Cell]]:
    """Mark the best of these rows in each column whose heading ends in ↑ or ↓. Values that print alike tie."""
    rows = [list(row) for row in rivals]
    for column, heading in enumerate(header):
        cells = [row[column] for row in rows]
        values = [(c.amount.value, c.text) for c in cells if c.amount and c.amount.value is not None]
        if heading.endswith(("↑", "↓")) and len(values) > 1:
            value, best = max(values) if heading.endswith("↑") else min(values)
            if heading.endswith("↑") and value == 0:  # which a model that says nothing earns
                continue
            for row, cell in zip(rows, cells, strict=True):
                row[column] = replace(cell, best=cell.text == best)
    return rows


def slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:100]


def with_names(chapters: list[Chapter]) -> list[Chapter]:
    uses = Counter[str]()

    def named(grid: Grid) -> Grid:
        name = grid.name or slug(grid.caption.partition(". ")[0]) or "table"
        uses[name.lower()] += 1
        return replace(grid, name=name if uses[name.lower()] == 1 else f"{name}+{uses[name.lower()]}")

    return [
        replace(chapter, sections=[replace(s, grids=list(map(named, s.grids))) for s in chapter.sections])
        for chapter in chapters
    ]
