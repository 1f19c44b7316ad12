"""Text and JSON files as people save them."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from medrepro.files.content import MAX_NESTING, MAX_TABLE_BYTES, ContentError, read_limited

# Given every encoding that it knows, chardet takes a Western file with a few accents for another code page.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1250")


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Return a file's text and its encoding, which is detected unless it is given."""
    from chardet import detect  # slow to import

    data = read_limited(path, MAX_TABLE_BYTES, str(path))
    name = encoding or detect(data, include_encodings=_ENCODINGS, max_bytes=MAX_TABLE_BYTES)["encoding"] or "utf-8"
    try:
        return data.decode(name).lstrip("\ufeff"), name
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ContentError(f"{path}, line {line}: the text is not {name}. Save it as UTF-8") from None


def guess_notes(path: Path, read_as: str, remedy: str = "save it as UTF-8") -> list[str]:
    """Return a note if a file was taken for a Western code page, as one in GBK or Cyrillic would wrongly be."""
    note = f"{path.name} is not UTF-8, and was read as {read_as}. If that is wrong, {remedy}."
    return [note] if read_as.startswith("Windows") else []


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"warning: {note}", file=sys.stderr)


def parse_json(text: str) -> Any:
    """Numbers stay text, with 4 for the 4.0 of a data frame. An object with a repeated key becomes a ContentError."""
    too_deep = ContentError(f"nested deeper than the limit of {MAX_NESTING} levels")
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:  # it gives a position, and quotes nothing
        place = f"line {error.lineno}, column {error.colno}"
        raise ContentError(f"not valid JSON: {error.msg.removesuffix(' at')} at {place}") from error
    level = [value]
    for _ in range(MAX_NESTING + 1):
        if not (nests := [each for each in level if isinstance(each, list | dict)]):
            return value
        level = [child for nest in nests for child in (nest.values() if isinstance(nest, dict) else nest)]
    raise too_deep


def read_json(path: Path) -> Any:
    text, _ = read_text(path)
    try:
        return parse_json(text)
    except ContentError as error:
        raise ContentError(f"{path} is {error.cause}") from error


def json_lines(text: str) -> dict[int, Any]:
    """Each line's value by its number. A line that cannot be parsed becomes a ContentError."""
    values = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), start=1):
        try:
            if line := line.lstrip("\ufeff").strip():
                values[number] = parse_json(line)
        except ContentError:
            values[number] = ContentError(f"the line is not valid JSON, or nests more than {MAX_NESTING} levels")
    return values


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | ContentError:
    fields = dict(pairs)
    return fields if len(fields) == len(pairs) else ContentError("a JSON object has the same key twice")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object,
    parse_int=str,
    parse_float=lambda number: number.removesuffix(".0"),
    parse_constant=lambda _: None,
    strict=False,
)
