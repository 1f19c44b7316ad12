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
    for delimiter in ",;\t|":
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise MedreproError(f"{path} is not readable as CSV: {error}.") from error
        for at, row in enumerate(rows):
            header = ["_".join(cell.lower().replace("-", " ").split()) for cell in row]
            if set(required) <= set(header):
                return _records(path, header, dict(enumerate(rows[at + 1 :], start=at + 2)))
    raise MedreproError(f"{path} has no header row with the columns {', '.join(required)}. Save it as CSV.")


def _records(path: Path, header: list[str], rows: dict[int, list[str]]) -> dict[int, dict[str, str]]:
    if twice := sorted({name for name in header if name and header.count(name) > 1}):
        raise MedreproError(f"{path} has the column '{twice[0]}' twice. Keep one.")
    records = {}
    for number, row in rows.items():
        cells = [cell.strip() for cell in row]
        if any(cells[len(header) :]):
            raise MedreproError(f"{path}, row {number}: more cells than the header has columns. Quote its text.")
        if any(cells):
            records[number] = dict(zip_longest(header, cells[: len(header)], fillvalue=""))
    return records
