"""A table as narrower blocks of columns, for a page or a column that it does not fit. LaTeX chooses among them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from reports.page import Cell, Grid

# In points: the lines of LaTeX's `article` with one column and with two, less a margin for our estimates.
ROOMS = (335, 220)
_LABEL, _TEXT, _NUMBER, _GAP = 80, 125, 62, 6
_LINES = 48  # of small type on such a page


class Wrapped(str):
    """Text whose line breaks are final."""


def blocks(grid: Grid, room: float) -> list[Grid]:
    """Split a table's columns into blocks. Each starts with the rows' labels, which are stacked into one column."""
    numeric = grid.numeric
    labels = max(1, numeric.index(True)) if any(numeric) else 1
    first = _column(
        ", ".join(grid.header[:labels]),
        [_stacked(row[:labels]) for row in grid.rows],
        _LABEL if grid.header[labels:] else room,
    )
    found, used = [[first]], _width_of(first)
    for place in range(labels, len(grid.header)):
        column = _column(grid.header[place], [row[place] for row in grid.rows], _NUMBER if numeric[place] else _TEXT)
        if used + _width_of(column) > room and len(found[-1]) > 1:
            found, used = [*found, [first]], _width_of(first)
        found[-1].append(column)
        used += _width_of(column)
    tables = [[list(row) for row in zip(*columns, strict=True)] for columns in found]
    return [
        replace(grid, header=[cell.text for cell in header], rows=page)
        for header, *rows in tables
        for page in _pages(rows, _LINES - _height(header))
    ]


def _pages(rows: list[list[Cell]], lines: int) -> Iterator[list[list[Cell]]]:
    """Split rows that wrapping has made taller than a page."""
    page: list[list[Cell]] = []
    for row in rows:
        if page and sum(map(_height, [*page, row])) > lines:
            yield page
            page = []
        page.append(row)
    yield page


def _height(row: list[Cell]) -> int:
    return max(len(cell.text.splitlines()) + len(cell.detail.splitlines()) for cell in row)


def _stacked(cells: list[Cell]) -> Cell:
    return replace(
        cells[0], text=", ".join(c.text for c in cells if c.text), detail="; ".join(c.detail for c in cells if c.detail)
    )


def _column(heading: str, cells: list[Cell], room: float) -> list[Cell]:
    return [replace(c, text=_wrapped(c.text, room), detail=_wrapped(c.detail, room)) for c in [Cell(heading), *cells]]


def _width_of(column: list[Cell]) -> float:
    return _GAP + max(_width(line) for cell in column for line in f"{cell.text}\n{cell.detail}".split("\n"))


def _wrapped(text: str, room: float) -> Wrapped:
    """Break lines after a space, a hyphen or a slash, and within a word only if it is longer than a line."""
    lines = [""]
    for word in re.findall(r"[^ /-]*[ /-]?", " ".join(text.split())):
        for piece in [word] if _width(word.strip()) <= room else word:
            if lines[-1] and _width((lines[-1] + piece).strip()) > room:
                lines.append("")
            lines[-1] += piece
    return Wrapped("\n".join(filter(None, map(str.strip, lines))))


def _width(text: str) -> float:
    """Estimate a text's width in points, in Computer Modern at 8 points. Beyond Latin, a character is spelt out."""
    widths = {
        r"[ .,:;'!ijlf()-]": 3.0,
        r"[WMmw%=+<>−↑↓ΔΑ-ω]": 7.5,
        r"[A-Z_#&@]": 6.4,
        r"[\x00-\u024f]": 4.5,
        r"[\s\S]": 45,
    }
    return sum(next(width for kind, width in widths.items() if re.match(kind, character)) for character in text)
