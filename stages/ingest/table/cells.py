"""What people type into a cell: text, or a list of things."""

import ast
import re
import unicodedata
from contextlib import suppress
from typing import Any

from medrepro.files.content import ContentError
from medrepro.files.text import parse_json
from stages.ingest.fields import FORMULA_ERROR, MISSING, clean

_SPACES = str.maketrans({"\xa0": " ", "\u202f": " "})
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\0\u200b\ufeff]")  # colour codes, padding and zero-width marks
# What people and programs put in a cell that they do not need. Each can also be meant, as "None" and "-" often are.
FILLERS = ("NA", "N/A", "n/a", "NULL", "null", "None", "-", "--", "–", "—", "/", ".", "?")


def cell_text(value: Any, column: str) -> str:
    if isinstance(value, ContentError):
        raise value
    if isinstance(value, list | dict):
        raise ContentError(f"the {column} holds a list or an object, where text is expected")
    text = _UNSEEN.sub("", "" if value is None else str(value)).translate(_SPACES)
    text = clean(unicodedata.normalize("NFC", re.sub(r"\r+\n?", "\n", text)))
    if FORMULA_ERROR.fullmatch(text):
        raise ContentError("a cell holds a formula's error", text)
    return text


def filled_text(value: Any, column: str) -> str:
    """Return a cell's text, or nothing if it is a program's mark for an empty cell, such as `nan`."""
    text = cell_text(value, column)
    return "" if text in MISSING else text


def structured(value: Any, column: str) -> Any:
    """A list or an object, also where a data frame wrote one out as text. Anything else becomes text."""
    if isinstance(value, list | dict):
        return value
    text = filled_text(value, column)
    if text[:1] + text[-1:] in ("[]", "{}"):
        with suppress(ContentError):
            return parse_json(text)
        if re.search(r"""['"]\s+['"]""", text):  # Python would join the items of numpy's ['a' 'b'] into one
            raise ContentError(f"the list under {column} has no commas", text)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if isinstance(parsed := ast.literal_eval(text), list | dict):
                return parsed
    return text
