"""A user's table in any of the usual formats, as rows of text, lists and objects under normalised headings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medrepro.files.content import MAX_NESTING, MAX_TABLE_BYTES, ContentError, require_size
from medrepro.files.parquet import open_parquet, parquet_rows
from medrepro.files.sheets import Records, column_name, delimited_records
from medrepro.files.text import guess_notes, json_lines, parse_json, read_text
from medrepro.files.workbooks import as_text, workbook_records

MAX_ROWS = 2_000_000
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class UsersTable:
    rows: Records  # numbered from 1: as a spreadsheet shows them, by line in JSON Lines, or else by position
    notes: Sequence[str] = ()  # what was guessed in reading the file

    @property
    def header(self) -> list[str]:
        return list({name: None for row in self.rows.values() if isinstance(row, dict) for name in row})


def read_records(
    path: Path, required: Sequence[str], sheet: str | None, encoding: str | None, remedy: str = "set `encoding`"
) -> UsersTable:
    """`required` finds the header in a sheet. Binary formats are told by their content, and JSON by its suffix."""
    with path.open("rb") as file:
        start, suffix = file.read(4), path.suffix.lower()
    if not start:
        raise ContentError(f"{path} is empty")
    if start == _OLD_OFFICE or suffix in (".ods", ".numbers", ".xlsb"):
        raise ContentError(f"{path} is a kind of workbook that cannot be read, or has a password. Save it as xlsx")
    if start == b"PK\x03\x04" or suffix in (".xlsx", ".xlsm"):
        return UsersTable(workbook_records(path, required, sheet))
    if start == b"PAR1" or suffix == ".parquet":
        return UsersTable(_parquet(path))
    text, read_as = read_text(path, encoding)
    notes = [] if encoding else guess_notes(path, read_as, remedy)
    if suffix in (".json", ".jsonl", ".ndjson"):
        values = _json(path, text, suffix)
        return UsersTable({at: _record(value) for at, value in values.items() if value != {}}, notes)
    return UsersTable(delimited_records(path, text, required), notes)


def _json(path: Path, text: str, suffix: str) -> dict[int, Any]:
    """An array, an object around one array, or a row on each line: whichever it is, under any of the suffixes."""
    try:
        value = parse_json(text)
    except ContentError as error:
        lines = json_lines(text)
        if suffix != ".json" or isinstance(next(iter(lines.values()), None), dict):
            return lines
        raise ContentError(f"{path} is {error.cause}") from error
    if isinstance(value, dict):
        arrays = [each for each in value.values() if isinstance(each, list) and each and isinstance(each[0], dict)]
        if len(arrays) > 1:
            raise ContentError(f"{path} holds several arrays of rows. Join them, with a `split` in each row")
        named = [column_name(key) for key, each in value.items() if arrays and each is arrays[0]]
        if named and named[0] in ("train", "training", "validation", "val", "valid", "dev"):
            raise ContentError(f"{path} holds its rows under '{named[0]}'. Give each row a `split` in a plain array")
        value = arrays[0] if arrays else [value]
    if not isinstance(value, list):
        raise ContentError(f"{path} must hold an array of rows")
    return dict(enumerate(value, start=1))


def _record(value: Any) -> dict[str, Any] | ContentError:
    if not isinstance(value, dict):
        return value if isinstance(value, ContentError) else ContentError("the row is not a JSON object")
    record = {column_name(key): cell for key, cell in value.items()}
    return record if len(record) == len(value) else ContentError("the row has a column twice")


def _parquet(path: Path) -> Records:
    with open_parquet(path) as file:
        if file.metadata.num_rows > MAX_ROWS:
            raise ContentError(f"{path} is over the limit of {MAX_ROWS:,} rows")
        size = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
        require_size(f"{path}, unpacked,", size, MAX_TABLE_BYTES)
        columns = file.schema_arrow.names
        singles = [field.name for field in file.schema_arrow if str(field.type) == "float"]
    records: Records = {}
    size = 0
    for at, row in enumerate(parquet_rows(path, columns), start=1):
        row |= {name: float(f"{row[name]:.7g}") for name in singles if row[name] is not None}  # 2.3, not 2.29999995
        size += len(str(row))  # a value that recurs is stored, and counted above, only once
        require_size(f"{path}, unpacked,", size, MAX_TABLE_BYTES)
        if any(value not in (None, "") for value in row.values()):
            records[at] = _record({name: _plain(value) for name, value in row.items()})
    return records


def _plain(value: Any, depth: int = 0) -> Any:
    """As the same value would come from JSON."""
    if depth > MAX_NESTING:
        return ContentError(f"a cell is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(value, list):
        return [_plain(each, depth + 1) for each in value]
    if isinstance(value, dict):
        return {key: _plain(each, depth + 1) for key, each in value.items()}
    if isinstance(value, bytes):
        return ContentError("a cell holds bytes, where text or a path is expected")
    return None if value is None or value != value else as_text(value)
