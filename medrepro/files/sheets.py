"""CSV files that people open, fill in and save with a spreadsheet program."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from medrepro.files.atomic import replacing
from medrepro.files.content import MAX_TABLE_BYTES, ContentError
from medrepro.files.text import guess_notes, read_text, warn_of

Records = dict[int, dict[str, Any] | ContentError]
"""Rows by their number. One that cannot be read is its fault."""

_DELIMITERS = ",;\t|"
_HEADER_LINES = 20
NO_HEADING = "no heading "  # and the column's place; `column_name` leaves no space, so no real heading is like it

csv.field_size_limit(MAX_TABLE_BYTES)


def inert(text: str) -> str:
    """A spreadsheet would run some texts as formulas."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_sheet(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows([columns, *([inert(row[column]) for column in columns] for row in rows)])


def read_sheet(path: Path, required: Sequence[str]) -> dict[int, dict[str, str]]:
    """The non-empty rows below the header, by row number. Any row that cannot be read is an error."""
    rows, (text, read_as) = {}, read_text(path)
    warn_of(guess_notes(path, read_as))
    for number, record in delimited_records(path, text, required).items():
        if isinstance(record, ContentError):
            raise ContentError(f"{path}, row {number}: {record.cause}")
        rows[number] = record
    return rows


def column_name(heading: str) -> str:
    """Headings match whatever their case, spaces, hyphens and quotes."""
    plain = unicodedata.normalize("NFKC", heading).replace("\ufeff", "").replace("\u200b", "").replace('"', "")
    return "_".join(plain.replace("-", " ").replace("_", " ").casefold().split())


def no_header(path: Path, required: Sequence[str], first_row: str) -> ContentError:
    """The first row may be data, so it is only a detail."""
    return ContentError(
        f"{path} has no header row with the columns {', '.join(required)}", f"it starts: {first_row:.200}"
    )


def delimited_records(path: Path, text: str, required: Sequence[str]) -> Records:
    """The header is the first row that has the required columns, and its delimiter is the file's."""
    lines = io.StringIO(text, newline="").readlines()
    for at, line in enumerate(lines):
        # A file of one column has no delimiter to go by.
        for delimiter in list(filter(line.__contains__, _DELIMITERS)) or [","] * (len(required) == 1):
            # A heading may be wrapped over several lines.
            if is_header(_cells(lines[at : at + _HEADER_LINES], delimiter), required):
                above = {n: _cells([earlier], delimiter) for n, earlier in enumerate(lines[:at], start=1)}
                rows = _split(path, lines[at:], delimiter, at + 1)
                return under_header(path, above | dict(enumerate(rows, start=at + 1)), at + 1, required)
    raise no_header(path, required, next(filter(None, map(str.strip, lines)), ""))


def is_header(cells: Sequence[Any], required: Sequence[str]) -> bool:
    return set(required) <= {column_name(c) for c in cells if isinstance(c, str) and len(c) < 200}


def _cells(lines: list[str], delimiter: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []


def _split(path: Path, lines: list[str], delimiter: str, first_row: int) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append([cell.strip() for cell in row])
            if any("\n" in cell and cell.count(delimiter) >= len(rows[0]) - 1 for cell in row if delimiter == "\t"):
                rows.pop()
                raise csv.Error("a quoted cell runs over a whole row")
    except csv.Error as error:
        raise ContentError(f"{path}, row {first_row + len(rows)}: {error}. Check its quotes") from error
    return rows


def under_header(path: Path, rows: Mapping[int, Sequence[Any]], at: int, required: Sequence[str]) -> Records:
    """Row `at` is the header. Titles, empty rows and repeats of the header are no rows."""
    header = [column_name(heading) if isinstance(heading, str) else "" for heading in rows[at]]
    if twice := [name for name, uses in Counter(header).items() if name and uses > 1]:
        raise ContentError(f"{path} has a column twice. Keep one", twice[0])
    needed = [header.index(name) for name in required]
    # Some programs end every row but the header with a delimiter.
    width = max(len(header), min((len(cells) for n, cells in rows.items() if n > at and any(cells)), default=0))
    names = [name or f"{NO_HEADING}{place}" for place, name in enumerate(header)]
    records: Records = {}
    for number, cells in rows.items():
        if number < at:
            if len(cells) > max(needed) and all(cells[place] for place in needed) and sum(map(bool, cells)) > 2:
                records[number] = ContentError("it stands above the header. Move the header to the top")
        elif is_header(cells, required):
            if [column_name(str(cell)) for cell in cells] != header and number > at:
                raise ContentError(f"{path}, row {number}: a second header, unlike the first. Keep one")
        elif any(cells[len(header) :]) or (len(cells) > width and any(cells)):
            records[number] = ContentError("more cells than the header has columns. Quote its text")
        elif any(cells):
            records[number] = dict(zip_longest(names, cells[: len(header)], fillvalue=""))
    return records
