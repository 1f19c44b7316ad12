"""Excel workbooks, with each cell as the text that its author sees."""

import re
import warnings
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from io import BytesIO
from itertools import takewhile
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import MAX_TABLE_BYTES, ContentError, require_size
from medrepro.files.folders import open_archive
from medrepro.files.sheets import Records, column_name, is_header, no_header, under_header

_Grid = dict[int, dict[int, Any]]  # the cells that hold anything, by row and column
_LITERAL = r'(?:"[^"]*"|\\.| )*'
_PLAIN_NUMBER = re.compile(rf"({_LITERAL})([#,]*)([0,]*0)(?:\.(0*)(#*))?(%?)({_LITERAL})")
_RAISED = dict(zip("0123456789+-−–=()nm ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾ⁿᵐ ", strict=True))
_UNSAVED = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d+)"(?![^>]*t="str")[^>]*><(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?(?:<v ?/>|<v></v>)?</'
)


def workbook_records(path: Path, required: Sequence[str], sheet: str | None) -> Records:
    """The rows of the one visible sheet that has the required columns, or of the sheet that is named."""
    with open_archive(path) as archive:
        size = sum(member.file_size for member in archive.infolist() if not member.filename.startswith("xl/media/"))
    require_size(f"{path}, unpacked,", size, MAX_TABLE_BYTES)
    grids = _grids(path, sheet)
    headers = {title: at for title, grid in grids.items() if (at := next(_header_rows(grid, required), None))}
    if not headers:
        first = next((row for grid in grids.values() for row in grid.values()), {})
        raise no_header(path, required, ", ".join(map(str, first.values())))
    if len(headers) > 1:
        raise ContentError(
            f"{path} has {len(headers)} sheets with questions. Name one under `sheet`", ", ".join(headers)
        )
    ((title, at),) = headers.items()
    last = max(grids[title][at])  # a row that is empty up to the last heading is only a remark beside the table
    grid = {n: row for n, row in grids[title].items() if min(row) <= last}
    columns = sorted({column for row in grid.values() for column in row})
    return under_header(path, {n: [row.get(column, "") for column in columns] for n, row in grid.items()}, at, required)


def _header_rows(grid: _Grid, required: Sequence[str]) -> Iterator[int]:
    return (at for at, row in grid.items() if is_header(list(row.values()), required))


def _grids(path: Path, wanted: str | None) -> dict[str, _Grid]:
    from openpyxl import load_workbook

    try:
        with (
            path.open("rb") as file,
            warnings.catch_warnings(action="ignore"),
        ):  # of styles and extensions that it drops
            sheets = load_workbook(file, read_only=True, data_only=True, keep_links=False, rich_text=True).worksheets
            chosen = [s for s in sheets if (s.title == wanted if wanted else s.sheet_state == "visible")]
            if not chosen:
                raise ContentError(f"{path} has no sheet '{wanted}'", f"it has {', '.join(s.title for s in sheets)}")
            return {sheet.title: _grid(sheet) for sheet in chosen}
    except MedreproError:
        raise
    except Exception as error:  # from the zip module, the XML parser or openpyxl's own checks
        raise ContentError(f"{path} is damaged, or is not an xlsx workbook", str(error)) from error


def _grid(sheet: Any) -> _Grid:
    """Return a sheet's filled cells. A cell that is merged downwards counts in each of its rows."""
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.utils import column_index_from_string
    from openpyxl.worksheet._reader import WorkSheetParser

    with sheet._get_source() as source:
        xml, book = source.read(), sheet.parent
    # `iter_rows` pads each row up to its last formatted cell, and drops superscripts and merged ranges.
    formats = {"epoch": book.epoch, "date_formats": book._date_formats, "timedelta_formats": book._timedelta_formats}
    parser = WorkSheetParser(BytesIO(xml), sheet._shared_strings, data_only=True, rich_text=True, **formats)
    grid: _Grid = {}
    for at, cells in parser.parse():
        for cell in cells:
            if shown := _shown(ReadOnlyCell(sheet, **cell)):
                grid.setdefault(at, {})[cell["column"]] = shown
    for letters, number in _UNSAVED.findall(xml):
        unsaved = ContentError("a formula has no saved value. Open the workbook and save it")
        grid.setdefault(int(number), {})[column_index_from_string(letters.decode())] = unsaved
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
        left, top, right, bottom = merged.bounds
        if value := grid.get(top, {}).get(left):
            for at in takewhile(grid.__contains__, range(top + 1, bottom + 1)):
                grid[at][left] = value
            if isinstance(value, str) and column_name(value).removesuffix("s") in ("image", "option"):
                grid[top][right] = value  # a heading over several columns: refused, as a column that stands twice
    return dict(sorted(grid.items()))


def _shown(cell: Any) -> str | ContentError:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        return ContentError("a cell holds a formula's error", str(value))
    if isinstance(value, list):  # runs of text, each with its own font
        value = _rich_text(value)
    if value is None or isinstance(value, str):
        return unescape(value or "").strip()
    if isinstance(value, date) and not {"y", "d"} <= set(cell.number_format.lower()):
        return ContentError("a cell holds a partial date, which Excel may have made of text such as 1-2", str(value))
    if isinstance(value, time | timedelta):
        return ContentError("a cell holds a time, which Excel may have made of text such as 1:40", str(value))
    if isinstance(value, int | float) and "?/" in cell.number_format:
        return ContentError("a cell holds a number shown as a fraction. Make it text", str(value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _number(value, cell.number_format)
    return as_text(value)


def _rich_text(runs: list[Any]) -> str:
    """Join a cell's runs so that a raised or lowered digit does not become part of the number beside it."""
    text = ""
    for run, following in zip(runs, [*runs[1:], ""], strict=True):
        part, place = str(run), None if isinstance(run, str) else run.font.vertAlign
        if place == "superscript" and set(part) <= set(_RAISED):
            part = "".join(map(_RAISED.__getitem__, part))
        elif place == "superscript" and re.search(r"\d", part):
            part = f"^({part})"
        elif place == "subscript" and part.isdigit() and (text[-1:].isdigit() or str(following)[:1].isdigit()):
            part = f"_({part})"
        text += part
    return text


def as_text(value: object) -> str:
    """Dates in ISO form, and no ".0" after a whole number."""
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _number(value: float, number_format: str) -> str:
    """Padding, decimals, per cent and units are applied. Any other format gives the plain number."""
    exact = Decimal(value if isinstance(value, int) else f"{value:.15g}")  # Excel shows no more digits
    if unit := re.fullmatch(rf"General({_LITERAL})", number_format):
        return re.sub(r'["\\]', "", f"{exact:f}{unit[1]}").strip()
    if not (match := _PLAIN_NUMBER.fullmatch(number_format.partition(";")[0])) or not exact.is_finite():
        return f"{exact:f}"
    before, _, zeros, fixed, optional, percent, after = match.groups("")
    step = Decimal(1).scaleb(-len(fixed + optional))
    rounded = (exact * (100 if percent else 1)).quantize(step, context=Context(prec=400, rounding=ROUND_HALF_UP))
    whole, _, decimals = f"{abs(rounded):f}".partition(".")
    digits = f"{whole.zfill(zeros.count('0'))}.{decimals.rstrip('0').ljust(len(fixed), '0')}".rstrip(".")
    return re.sub(r'["\\]', "", f"{'-' * (rounded < 0)}{before}{digits}{percent}{after}").strip()
