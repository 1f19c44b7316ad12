"""The definitions that stand under a table or a finding, and in the audit panel."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from reports.glossary import Definition, of_detector, of_number, term
from reports.page import Cell, Chapter, Grid, Sentence

Legend = list[tuple[str, str]]  # names or headings, each with its meaning

_TERMS = {name: rf"\b{name}s?\b" for name in ("AUC", "AUPRC", "NLI", "F1")}
_TERMS |= {name: rf"(?i)\b{name}s?\b" for name in ("Kappa", "Entropy", "Floor")}
_TALLIES = ("Unreadable", "Failed")  # headings of counts that have no id


@dataclass(frozen=True)
class Legends:
    ids: Collection[str]
    contrasts: Collection[str]

    def _parts(self, number_id: str) -> tuple[Definition, ...]:
        return (*of_number(number_id, self.ids, self.contrasts), *of_detector(number_id))

    def of_grid(self, grid: Grid, text: str) -> Legend:
        """Give each heading the meaning that all its numbers share. Then define the rest, and the terms in `text`."""
        headings, rest = defaultdict[tuple[Definition, ...], list[str]](list), list[Definition]()
        for column, heading in enumerate(grid.header):
            cells = [self._parts(row[column].number_id) for row in grid.rows if row[column].number_id]
            rest += [part for parts in cells for part in parts]
            if cells and (common := tuple(part for part in cells[0] if all(part in parts for parts in cells))):
                headings[common].append(heading.rstrip(" ↑↓"))
            elif not cells and heading in _TALLIES:
                headings[term(heading),].append(heading)
        legend = [(", ".join(names), _in_full(parts, names)) for parts, names in headings.items()]
        explained = {part for parts in headings for part in parts}
        rest += _terms_in(" ".join([text, grid.caption, *grid.header, *(part.meaning for part in rest)]))
        return legend + _listed(part for part in rest if part not in explained)

    def of_findings(self, findings: Iterable[Sentence], caveats: Iterable[str]) -> Legend:
        pieces = [piece for sentence in findings for piece in sentence]
        parts = [part for piece in pieces if isinstance(piece, Cell) for part in self._parts(piece.number_id)]
        return _listed([*parts, *_terms_in(" ".join([*(p for p in pieces if isinstance(p, str)), *caveats]))])

    def of_chapter(self, chapter: Chapter) -> Legend:
        """Define the numbers and terms of all its tables at once, for a format that cannot fold a legend away."""
        cells = (cell for grid in chapter.grids for row in grid.rows for cell in row if cell.number_id)
        parts = list(dict.fromkeys(part for cell in cells for part in self._parts(cell.number_id)))
        texts = [text for grid in chapter.grids for text in (grid.caption, *grid.header)]
        return _listed([*parts, *_terms_in(" ".join([*texts, *(part.meaning for part in parts)]))])

    def of_panel(self) -> dict[str, Any]:
        """List each meaning once, with its place for every id."""
        meanings: dict[tuple[Definition, ...], int] = {}
        places = {number_id: meanings.setdefault(self._parts(number_id), len(meanings)) for number_id in self.ids}
        return {"places": places, "meanings": list(map(_listed, meanings))}


def _in_full(parts: tuple[Definition, ...], headings: list[str]) -> str:
    if parts[1:]:
        return " ".join(f"{name}: {meaning}" for name, meaning in _listed(parts))
    return parts[0].meaning if headings == [parts[0].name] else f"{parts[0].name}: {parts[0].meaning}"


def _terms_in(text: str) -> list[Definition]:
    return [term(name) for name, pattern in _TERMS.items() if re.search(pattern, text)]


def _listed(parts: Iterable[Definition]) -> Legend:
    return [
        (p.name if p.name.split()[0] == "p" else p.name[0].upper() + p.name[1:], p.meaning)
        for p in dict.fromkeys(parts)
    ]
