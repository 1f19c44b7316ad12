"""Replies that were made elsewhere: a table of them, a file per item, or a MEDIQA-CORR run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medrepro.files.content import ContentError
from medrepro.files.records import read_records
from medrepro.files.sheets import column_name
from medrepro.files.text import parse_json, read_text

RUN_LINE = re.compile(r"(?P<id>\S+)\s+(?P<flag>[01])\s+(?P<sentence>-?\d{1,9})(?:\s+(?P<correction>.*))?")
_FAILED = "Failed to obtain answer via API"  # VLMEvalKit writes this in place of a reply
_LONGEST_CELL = 32_767  # a workbook cuts a text there
_NO_NULL = (".json", ".jsonl", ".ndjson", ".parquet")  # the formats in which an empty text differs from no text


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What a file holds under one id. `text` is None if it holds no reply."""

    id: str
    place: str  # for a message, such as "row 3"
    text: str | None
    cut: bool = False


def table_entries(path: Path, id_column: str, text_column: str) -> Iterator[Entry]:
    """Read a table of any format. A heading such as `doc.id` may name a key of the object in a cell."""
    try:
        table = read_records(path, [column_name(id_column), column_name(text_column)], None, None)
    except ContentError as error:
        hint = ". Give its headings under `columns` in the model's entry" if "no header row" in error.cause else ""
        raise ContentError(error.cause + hint, error.detail) from error
    header = table.header
    for role, heading in {"id": id_column, "text": text_column}.items():
        if header and not {column_name(heading), column_name(heading.partition(".")[0])} & set(header):
            raise ContentError(
                f"{path} has no column '{heading}'. Give its heading under `columns.{role}` in the model's entry",
                f"it has {', '.join(header):.300}",
            )
    for number, row in table.rows.items():
        where = f"{path}, row {number}"
        if isinstance(row, ContentError):
            raise ContentError(f"{where}: {row.cause}")
        item_id, text = (_one_text(_cell(row, name), f"{where}: '{name}'") for name in (id_column, text_column))
        if not (item_id := (item_id or "").strip()):
            raise ContentError(f"{where}: the id is empty")
        if (not text and path.suffix.lower() not in _NO_NULL) or (text or "").startswith(_FAILED):
            text = None
        yield Entry(id=item_id, place=f"row {number}", text=text, cut=len(text or "") == _LONGEST_CELL)


def folder_entries(folder: Path, prefix: str, suffix: str, text_key: str) -> Iterator[Entry]:
    """Read each file named prefix, id, suffix. A JSON file holds the reply alone, in a list, or under `text_key`."""
    for path in sorted(folder.iterdir()):
        named = re.fullmatch(rf"{re.escape(prefix)}(.+){re.escape(suffix)}", path.name)
        if not named or path.name.startswith("."):
            continue
        text = read_text(path)[0] or None
        if text and path.suffix.lower() == ".json":
            try:
                value = parse_json(text)
            except ContentError as error:
                raise ContentError(f"{path} is {error.cause}") from error
            if isinstance(value, dict):
                record = {column_name(key): cell for key, cell in value.items()}
                if not {column_name(text_key), column_name(text_key.partition(".")[0])} & record.keys():
                    raise ContentError(f"{path} has no key '{text_key}'. Name the reply's key under `columns.text`")
                value = _cell(record, text_key)
            text = _one_text(value, str(path))
        yield Entry(id=named[1], place=path.name, text=text)


def run_entries(path: Path) -> Iterator[Entry]:
    """Read a MEDIQA-CORR run, which has a line `id flag sentence_id correction` per text. The line is the reply."""
    for number, line in enumerate(re.split(r"\r\n?|\n", read_text(path)[0]), start=1):
        if found := RUN_LINE.fullmatch(line.strip()):
            yield Entry(id=found["id"], place=f"line {number}", text=found[0])
        elif line.strip():
            raise ContentError(
                f"{path}, line {number}: is not `id flag sentence_id correction`, with a flag of 0 or 1. If the file "
                "is a table, give its headings under `columns` in the model's entry"
            )


def _cell(row: dict[str, Any], heading: str) -> Any:
    if column_name(heading) in row:
        return row[column_name(heading)]
    first, *keys = heading.split(".")
    value = row.get(column_name(first))
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _one_text(value: Any, where: str) -> str | None:
    """Take the one text out of any lists around it, as in lm-evaluation-harness's `resps`."""
    while isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, ContentError):
        raise ContentError(f"{where}: {value.cause}")
    if isinstance(value, list | dict):
        raise ContentError(
            f"{where} holds several values, where one text is expected. Repeated samples, and the scores of a "
            "log-likelihood task, cannot be imported"
        )
    return None if value is None else str(value).encode(errors="replace").decode()
