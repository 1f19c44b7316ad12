"""YAML files that DVC reads too. A fault names its line and cause, and quotes nothing: a line may hold a secret."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, ScalarEvent

from medrepro.errors import MedreproError
from medrepro.files.content import MAX_NESTING, MAX_TABLE_BYTES, read_limited

_FALSE_SPACE = re.compile(r"[\xa0\u2000-\u200b\u202f\u2060\u3000\ufeff]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?[Tt ]+\d\d?:\d\d:\d\d(\.\d*)? *(Z|[-+]\d\d?(:\d\d)?)?")
_LIKE_A_PATH = re.compile(r'"([A-Za-z]:|\.\.?)\\\S*"|"\S*\.\w{2,7}"')
_BACKSLASH = "in double quotes, a backslash starts an escape. Write a Windows path with / or in single quotes"
_CAUSES = {  # by words of the parser's own message
    "escape": _BACKSLASH,
    "character '\\t'": "a tab stands where only spaces may",
    "duplicate key": "a key stands twice",
    "unacceptable character": "it holds a control character. Delete it, and save the file as UTF-8",
    "quoted scalar": "a quote is not closed",
    "single document": "a line of --- starts a second document",
    "cannot start any token": "YAML reserves `, @ and %. Delete a code fence, or put the value in quotes",
}


def read_yaml(path: Path) -> Any:
    """Return a file's YAML 1.2 value. What DVC would refuse, or what would not mean what it seems to, is an error."""
    data = read_limited(path, MAX_TABLE_BYTES, str(path))
    try:
        text = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise MedreproError(f"{path}, line {line}: DVC reads only the encoding UTF-8. Save it as UTF-8.") from None
    if not text.strip():
        raise MedreproError(f"{path} is empty.")
    if not (fault := next(_hidden_faults(text), None)):
        try:
            return YAML(typ="safe").load(text)
        except (YAMLError, ValueError, TypeError) as error:
            fault = _parser_fault(error)
    line = text.count("\n", 0, fault[0]) + 1
    raise MedreproError(f"{path} is not valid YAML at line {line}: {fault[1]}.")


def _parser_fault(error: Exception) -> tuple[int, str]:
    said = f"{getattr(error, 'context', '')} {getattr(error, 'problem', error)}"
    cause = next((cause for words, cause in _CAUSES.items() if words in said), None)
    mark = getattr(error, "context_mark" if "quoted scalar" in said else "problem_mark", None)
    usual = "indent with spaces, put one after each ':', close each bracket, and quote a value that holds ': '"
    return mark.index if mark else getattr(error, "position", 0), cause or usual


def _hidden_faults(text: str) -> Iterator[tuple[int, str]]:
    """Yield the position and cause of each fault that the parser would pass, or would blame on something else."""
    depth, end, key = 0, 0, None
    # The text is parsed as it looks, so that a false space lies inside a value only if a real one would.
    try:
        for event in YAML(typ="safe", pure=True).parse(_FALSE_SPACE.sub(" ", text)):
            start = event.start_mark.index
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > MAX_NESTING:
                yield start, f"it is nested deeper than the limit of {MAX_NESTING} levels"
            if isinstance(event, ScalarEvent):
                yield from _false_spaces(text, end, start)
                end = event.end_mark.index
                if cause := _misread(event, text[start:end], key):
                    yield start, cause
                key = event.value
        yield from _false_spaces(text, end, len(text))
    except YAMLError as error:
        yield from _false_spaces(text, end, _parser_fault(error)[0])


def _false_spaces(text: str, start: int, end: int) -> Iterator[tuple[int, str]]:
    for found in re.compile(rf"#.*|({_FALSE_SPACE.pattern})").finditer(text, start, end):
        if space := found[1]:
            name = f"U+{ord(space):04X} {unicodedata.name(space)}"
            yield found.start(), f"it holds {name}, which YAML does not take for a space. Type the line's spaces again"


def _misread(scalar: ScalarEvent, source: str, key: str | None) -> str | None:
    if _DATE.fullmatch(source):
        return "YAML reads a value as a date, which DVC refuses. Put it in quotes"
    if re.fullmatch(r"[“”„‘’]\S*[“”‘’]", source):
        return "a value stands in curly quotes, which YAML takes for text. Type straight quotes"
    if scalar.style == '"' and not scalar.value.isprintable() and (key == "path" or _LIKE_A_PATH.fullmatch(source)):
        return _BACKSLASH
    return None
