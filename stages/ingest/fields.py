"""The fields of a released data set's rows."""

import re
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.text import read_json

MISSING = ("nan", "NaN", "<NA>", "NaT", "\\N")  # what data frames and databases write for an empty cell
# Excel's errors in its common languages, LibreOffice's, and a column too narrow to show its number.
FORMULA_ERROR = re.compile(
    r"#¡?[A-ZÀ-ÝА-Я]{3,}(/0)?!|#¿?(NAME|NOM|NOME|NOMBRE|NAAM|NAZWA|ИМЯ)\?|#(N/[AD]|NV|Н/Д)|Err:\d{3}|#{4,}"
)


def json_rows(path: Path) -> list[Any]:
    if not isinstance(records := read_json(path), list):
        raise MedreproError(f"{path} must hold an array of rows.")
    return records


def field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, dict) else None


def clean(value: Any) -> str:
    """Text without outer spaces or broken surrogates. Anything else is empty."""
    return value.encode(errors="replace").decode().strip() if isinstance(value, str) else ""


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def text(record: Any, *spellings: str) -> str:
    return next(filter(None, (clean(field(record, name)) for name in spellings)), "")


def required(record: Any, *spellings: str) -> str:
    if isinstance(record, ContentError):
        raise record
    if not (value := text(record, *spellings)):
        raise ContentError(f"no text under {' or '.join(spellings)}")
    return value


def texts(record: Any, name: str) -> list[str]:
    values = field(record, name)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise ContentError(f"no list of texts under {name}")
    return [clean(value) for value in values]
