"""A user's own questions: one table, and the images that it names in the table's folder."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.folders import leaves
from medrepro.files.hashing import digest
from medrepro.files.records import read_records
from medrepro.files.sheets import column_name
from schemas.data import Columns, IngestSettings
from stages.ingest.rows import Found, Note, Reject, Row, image_in, row_or_reject
from stages.ingest.table.cells import FILLERS, filled_text, structured
from stages.ingest.table.headings import Headings, find_headings, slice_headings
from stages.ingest.table.options import gold_letter, option_doubts, read_options
from stages.ingest.table.unread import unread_notes

# A closed list, since a typing slip would take a row out of the test set, and since splits are named in the report.
_SPLITS = {name: name for name in ("train", "validation", "val", "valid", "dev", "test")}
_SPLITS |= {"training": "train", "testing": "test"}
_UNKNOWN_GROUPS = {"unknown", *map(str.casefold, FILLERS)}
_BOOLEANS = {"true": "yes", "false": "no"}


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    assert folder
    assert settings.table
    path, columns = folder / settings.table, settings.columns or Columns()
    assert isinstance(columns, Columns)
    required = [column_name(columns.question), column_name(columns.answer)]
    table = read_records(path, required, settings.sheet, settings.encoding)
    if not table.rows:
        raise MedreproError(f"{path} holds no rows.")
    if not (header := table.header):  # no row could be read
        yield from (Reject(path.name, at, row.cause) for at, row in table.rows.items() if isinstance(row, ContentError))
        return
    headings = find_headings(path, columns, header, images_optional=settings.images_optional)
    sliced = slice_headings(path, settings.slices, header, headings)
    made = partial(_row, path, headings, sliced)
    found = [row_or_reject(path.name, at, partial(made, at, row)) for at, row in table.rows.items()]
    rows = [row for row in found if isinstance(row, Row)]
    yield from (row for row in found if isinstance(row, Reject))
    yield from rows if headings.id else _with_ids(rows)

    yield from map(Note, table.notes)
    yield from unread_notes(path, table, headings, rows, private=settings.terms.access == "credentialed")
    letters = sum(bool(re.fullmatch("[A-Ha-h]", row.answer)) for row in rows)
    if letters > len(rows) / 5 and not headings.options:
        yield Note(f"{letters} answers are one letter, but no column of options was found. Set `columns.options`.")
    if unknown := sum(row.case in _UNKNOWN_GROUPS for row in rows):
        yield Note(f"{unknown} rows have a group such as N/A, which joins them. Leave an unknown group empty.")
    if headings.group and (alone := sum(not row.case for row in rows)):
        yield Note(f"{alone} rows have no group, so only their images join them to other rows.")


def _row(path: Path, headings: Headings, sliced: dict[str, str], at: int, record: dict[str, Any] | ContentError) -> Row:
    if isinstance(record, ContentError):
        raise record

    def text(column: str) -> str:
        return "".join(filled_text(record.get(name), column) for name in getattr(headings, column))

    if headings.id and not text("id"):
        raise ContentError("the id is empty")
    if not (split := _SPLITS.get(column_name(text("split")).rstrip(".")) if headings.split else "test"):
        raise ContentError(f"the split is none of {', '.join(dict.fromkeys(_SPLITS.values()))}", text("split"))
    cells = [record.get(name) for name in headings.options]
    answer, options = text("answer"), read_options(cells)
    answer = gold_letter(answer, options) if options and answer else _BOOLEANS.get(answer.lower(), answer)
    names = [name for heading in headings.image for name in _image_names(path.parent, record.get(heading))]
    return Row(
        source_file=path.name,
        source_row=at,
        item_id=text("id") or digest(text("question"), names, options)[:12],
        split=split,
        question=text("question"),
        answer=answer,
        images=[image_in(path.parent, _on_disk(path.parent, name)) for name in names],
        options=options,
        unlettered=True,
        case=text("group").casefold(),
        doubts=list(option_doubts(cells, options)) if options else (),
        labels={name: filled_text(record.get(heading), name) for name, heading in sliced.items()},
    )


def _with_ids(rows: list[Row]) -> Iterator[Row]:
    """Rows that ask the same thing are numbered by their content, so that their order does not matter."""
    uses = Counter[str]()
    suffixes = {}
    for row in sorted(rows, key=lambda row: (row.split, row.answer, row.case)):
        uses[row.item_id] += 1
        suffixes[row.source_row] = f"-{uses[row.item_id]}" if uses[row.item_id] > 1 else ""
    return (replace(row, item_id=f"q{row.item_id}{suffixes[row.source_row]}") for row in rows)


def _image_names(folder: Path, cell: Any) -> list[str]:
    value = structured(cell, "image")
    names = value if isinstance(value, list) else _separated(folder, filled_text(value, "image"), r"[|;\n]", ",")
    return [_path(name) for name in (filled_text(name, "image") for name in names) if name not in ("", *FILLERS)]


def _separated(folder: Path, text: str, *separators: str) -> list[str]:
    """Text that names a file is never split, as a file's name may hold a comma."""
    if not separators:
        return [text]
    parts = re.split(separators[0], text)
    if len(parts) > 1 and _exists(folder, _on_disk(folder, _path(text))):
        return [text]
    return [name for part in parts for name in _separated(folder, part.strip(), *separators[1:])]


def _path(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).as_posix()


def _on_disk(folder: Path, name: str) -> str:
    """Files that were copied from a Mac have their accents as separate characters."""
    return name if name.isascii() or _exists(folder, name) else unicodedata.normalize("NFD", name)


def _exists(folder: Path, name: str) -> bool:
    return not leaves(name) and os.path.lexists(folder / name)
