"""Notes on the columns of a table that are not read, but seem to hold images or options."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path, PureWindowsPath
from typing import Any

from medrepro.files.content import ContentError
from medrepro.files.folders import leaves
from medrepro.files.records import UsersTable
from medrepro.files.sheets import NO_HEADING
from stages.ingest.rows import Note, Row
from stages.ingest.table.headings import Headings
from stages.ingest.table.options import gold_letter, read_options

_IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|webp|gif|dcm|dicom|ima)\b", re.IGNORECASE)
_OF_OPTIONS = re.compile(r"option|choice|distractor|alternative|选项|^((ans|answer|op|opt)_?)?\(?[a-h1-9][.):]?$")
_OF_THE_ANSWER = re.compile(r"(?<!in)correct|right|gold|true")
_LONGEST = 2000  # a longer cell is prose


def unread_notes(
    path: Path, table: UsersTable, headings: Headings, rows: list[Row], *, private: bool
) -> Iterator[Note]:
    """Yield a note for each such column. A heading may be data, so that of a private table is not named."""
    read, header = {name for names in astuple(headings) for name in names}, table.header
    records = [(row, record) for row in rows if isinstance(record := table.rows[row.source_row], dict)]
    for previous, name in zip([None, *header], header, strict=False):
        if name in read:
            continue
        cells = [(row, cell) for row, record in records if (cell := record.get(name)) and len(str(cell)) < _LONGEST]
        unnamed = name.startswith((NO_HEADING, "unnamed:"))
        by_place = unnamed and previous in headings.options
        by_name = _OF_OPTIONS.search(name) and not _OF_THE_ANSWER.search(name)
        seems_to_hold = {
            "image": (row for row, cell in cells if _names_another_image(path.parent, row, cell)),
            "options": (row for row, cell in cells if by_place or by_name or _offers_the_answer(row, name, cell)),
        }
        for role, found in seems_to_hold.items():
            if row := next(found, None):
                column = "a column with no heading" if unnamed else "a column" if private else f"the column '{name}'"
                yield Note(
                    f"In {path.name}, {column} is not read, but seems to hold the {role} of a question (first in row "
                    f"{row.source_row}). If so, name it under `columns.{role}`."
                )
                break


def _names_another_image(folder: Path, row: Row, cell: Any) -> bool:
    text = str(cell).replace("\\", "/")
    if PureWindowsPath(text).name in {image.name.rpartition("/")[2] for image in row.images}:
        return False
    # Unlike `Path.is_file`, this raises nothing for a text that is too long to be a name.
    return bool(_IMAGE_SUFFIX.search(text)) or (not leaves(text) and os.path.isfile(folder / text))  # noqa: PTH113


def _offers_the_answer(row: Row, heading: str, cell: Any) -> bool:
    """Tell whether an open question's answer is one of the cell's parts, or is the cell in a column such as "x B"."""
    if row.options:
        return False
    if cell == row.answer:
        return bool(re.search(r"_[a-h1-9]$", heading))
    with suppress(ContentError):
        return bool(gold_letter(row.answer, read_options([cell]) or []))
    return False
