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
from medrepro.files.content import ContentError
from medrepro.files.text import read_text

Records = dict[int, dict[str, Any] | ContentError]
"""Rows by their number. One that cannot be read is its fault."""

_DELIMITERS = ",;\t|"


def inert(text: str) -> str:
    """A spreadsheet would run some texts as formulas."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_sheet(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows([columns, *([inert(row[column]) for column in columns] for row in rows)])


def read_sheet(path: Path, required: Sequence[str]) -> dict[int, dict[str, str]]:
    """The non-empty rows below the header, by row number. Any row that cannot be read is an error."""
    rows = {}
    for number, record in delimited_records(path, read_text(path)[0], required).items():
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
        for delimiter in _DELIMITERS:
            if delimiter in line and set(required) <= set(map(column_name, _cells(line, delimiter))):
                header, *rows = _split(path, lines[at:], delimiter, at + 1)
                return under_header(path, header, dict(enumerate(rows, start=at + 2)))
    raise no_header(path, required, next(filter(None, map(str.strip, lines)), ""))


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _split(path: Path, lines: list[str], delimiter: str, first_row: int) -> list[list[str]]:
    rows: list[list[str]] = []
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append([cell.strip() for cell in row])
    except csv.Error as error:
        raise ContentError(f"{path}, row {first_row + len(rows)}: {error}. Check its quotes") from error
    return rows


def under_header(path: Path, headings: Sequence[str], rows: Mapping[int, Sequence[Any]]) -> Records:
    """Empty rows and repeats of the header are no rows."""
    header = [column_name(heading) for heading in headings]
    if twice := [name for name, uses in Counter(header).items() if name and uses > 1]:
        raise ContentError(f"{path} has a column twice. Keep one", twice[0])
    records: Records = {}
    for number, cells in rows.items():
        if any(cells[len(header) :]):
            records[number] = ContentError("more cells than the header has columns. Quote its text")
        elif any(cells) and list(cells) != list(headings):
            records[number] = dict(zip_longest(header, cells[: len(header)], fillvalue=""))
    return records
