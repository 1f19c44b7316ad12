"""For a paper: a booktabs tabular per table, a macro per number, the methods, and a document that shows them."""

import re
import textwrap
from itertools import groupby
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from reports.citations import Citation
from reports.formats.narrow import ROOMS, Wrapped, blocks
from reports.formats.rendering import environment
from reports.formats.tex import Tex, tex
from reports.glossary import SHARES
from reports.legends import Legends
from reports.numbers import Number
from reports.page import Cell, Chapter
from reports.summary import Summary

# LaTeX is full of Jinja's usual braces.
_DELIMITERS = {
    "block_start_string": "<%",
    "variable_start_string": "<<",
    "comment_start_string": "<#",
    "block_end_string": "%>",
    "variable_end_string": ">>",
    "comment_end_string": "#>",
}


def write_latex(
    summary: Summary,
    chapters: list[Chapter],
    legends: Legends,
    numbers: list[Number],
    cited: list[Citation],
    folder: Path,
) -> None:
    jinja = environment({"cell": _cell, "heading": _heading, "key": _key}, finalize=tex, **_DELIMITERS)
    for name in ("numbers", "methods", "report"):
        text = jinja.get_template(f"{name}.tex.j2").render(
            summary=summary, chapters=chapters, legends=legends, shares=SHARES, numbers=numbers, cited=cited
        )
        write_text(folder / f"{name}.tex", text)
    for grid in (grid for chapter in chapters for grid in chapter.grids):
        layouts, small = (
            [[grid], *(layout for layout, _ in groupby(blocks(grid, room) for room in ROOMS))],
            Tex(r"\small\tabcolsep=4pt "),
        )
        text = jinja.get_template("table.tex.j2").render(grid=grid, layouts=layouts, small=small)
        write_text(folder / f"tables/{grid.name}.tex", text)
    write_text(folder / "references.bib", "".join(f"{citation.entry}\n\n" for citation in cited))


def _key(name: str) -> Tex:
    if not re.fullmatch(r"[A-Za-z0-9._/+-]+", name):
        raise MedreproError(f"{name!r} cannot be a name in LaTeX. Use letters, digits, '.', '_' and '-'.")
    return Tex(name)


def _lines(text: str, width: int, align: str, position: str = "t") -> str:
    broken = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    lines = list(map(tex, text.splitlines() if isinstance(text, Wrapped) else broken))
    joined = r"\\".join(lines)
    return rf"\medlines{{{position}}}{{{align}}}{{{joined}}}" if len(lines) > 1 else joined


def _heading(text: str, numeric: bool) -> Tex:
    """Wrap a column heading, and give a symbol such as H_V its subscript."""
    lines = _lines(text, 20, "c" if numeric else "l", "b")
    return Tex(re.sub(r"^([A-Z])\\_([A-Z])\b", r"$\1_\2$", lines))


def _cell(cell: Cell, numeric: bool) -> Tex:
    align = "c" if numeric else "l"
    text, detail = _lines(cell.text, 32, align), _lines(cell.detail, 30, align)
    if cell.best:
        text = rf"\textbf{{\boldmath {text}}}" if "−" in cell.text else rf"\textbf{{{text}}}"
    if not detail:
        return Tex(text)
    return Tex(rf"\medcell{{{text}}}{{{detail}}}" if numeric else rf"\medstack{{l}}{{{text}}}{{{detail}}}")
