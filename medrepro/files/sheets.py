"""CSV files that people open, fill in and save with a spreadsheet program."""

import csv
import io
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from pathlib import Path

from charset_normalizer import from_bytes

from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing


def write_sheet(path: Path, columns: Sequence[str], rows: Sequence[Mapping[str, str]]) -> None:
    def inert(text: str) -> str:  # a spreadsheet would run these as formulas
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    with replacing(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows([columns, *([inert(row[column]) for column in columns] for row in rows)])


def read_sheet(path: Path, required: Sequence[str]) -> dict[int, dict[str, str]]:
    """The non-empty rows below the header, by row number. The header is the first row with the required columns."""
    text = str(from_bytes(path.read_bytes()).best() or "").removeprefix("\ufeff")
    lines = io.StringIO(text, newline="").readlines()
    for at, line in enumerate(lines):
        for delimiter in ",;\t|":
            if set(required) <= set(map(_column, line.split(delimiter))):
                return _records(path, lines[at:], delimiter, first_row=at + 1)
    raise MedreproError(f"{path} has no header row with the columns {', '.join(required)}. Save it as CSV.")


def _records(path: Path, lines: list[str], delimiter: str, first_row: int) -> dict[int, dict[str, str]]:
    rows: list[list[str]] = []
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            rows.append([cell.strip() for cell in row])
    except csv.Error as error:
        raise MedreproError(f"{path}, row {first_row + len(rows)}: {error}. Check its quotes.") from error
    header = [_column(cell) for cell in rows[0]]
    if twice := sorted({name for name in header if name and header.count(name) > 1}):
        raise MedreproError(f"{path} has the column '{twice[0]}' twice. Keep one.")
    records = {}
    for number, cells in enumerate(rows[1:], start=first_row + 1):
        if any(cells[len(header) :]):
            raise MedreproError(f"{path}, row {number}: more cells than the header has columns. Quote its text.")
        if any(cells):
            records[number] = dict(zip_longest(header, cells[: len(header)], fillvalue=""))
    return records


def _column(heading: str) -> str:
    return "_".join(heading.replace('"', "").replace("-", " ").lower().split())
