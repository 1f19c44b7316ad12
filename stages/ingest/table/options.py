"""A row's options and its answer, in the ways that people write them. What could be read two ways is refused."""

import re
from string import ascii_uppercase
from typing import Any

from medrepro.files.content import ContentError
from stages.ingest.table.cells import cell_text, structured

_MARKED = re.compile(r"(\(?)([A-Za-z])(\)\s*|[.:]\s+)(.+)", re.DOTALL)  # "B. text", "(b) text", "B: text"
_LETTER = re.compile(r"\(?([A-Za-z])[.):]?")


def read_options(cells: list[Any]) -> list[str] | None:
    """From one cell, or from a cell for each option. None for an open question."""
    value = structured(cells[0], "options") if len(cells) == 1 else cells
    if isinstance(value, dict):
        by_letter = {str(key).strip().upper(): option for key, option in value.items()}
        if sorted(by_letter) != list(ascii_uppercase[: len(value)]):
            raise ContentError("the options are not lettered from A")
        value = [by_letter[letter] for letter in sorted(by_letter)]
    options = [cell_text(option, "option") for option in (value if isinstance(value, list) else _split(value))]
    while options and not options[-1]:  # a gap stays, since closing it would change the later letters
        options.pop()
    if len(options) == 1:
        raise ContentError("there is only one option; put | between options", options[0])
    marks = [_MARKED.fullmatch(option) for option in options]
    if [mark and mark[2].upper() for mark in marks] == list(ascii_uppercase[: len(options)]):
        options = [mark[4] for mark in marks if mark]
    return options or None


def _split(text: str) -> list[str]:
    if "|" in text:
        return text.split("|")
    if "\n" in text:
        return [line for line in text.split("\n") if line.strip()]
    return _at_letters(text) or text.split(";")


def _at_letters(text: str) -> list[str]:
    """The parts of "A. x, B. y", each with its letter."""
    if not (first := _MARKED.fullmatch(text)) or first[2] not in "Aa":
        return []
    starts = [0]
    for letter in ascii_uppercase[1:]:
        marker = re.escape(first[1] + (letter if first[2] == "A" else letter.lower()) + first[3].strip())
        found = [match.start() for match in re.finditer(rf"(?<=[\s,;]){marker}", text)]
        if not found:
            break
        if len(found) > 1 or found[0] < starts[-1]:
            if ";" in text:
                return []
            raise ContentError("the options' letters recur in their text; put | between options", text)
        starts += found
    parts = [text[start:end].rstrip(" ,;") for start, end in zip(starts, [*starts[1:], None], strict=True)]
    if any(re.search(r"[,;]\s*\(?[A-Z][.):]\s", part) for part in parts):  # a letter was skipped
        return []
    return parts if len(parts) > 1 else []


def gold_letter(answer: str, options: list[str]) -> str:
    """The answer may be a letter, an option's text, or both, as in "B. text"."""
    by_letter = dict(zip(ascii_uppercase, options, strict=False))
    meant = {letter for letter, option in by_letter.items() if option == answer} or {
        letter for letter, option in by_letter.items() if _folded(option) == _folded(answer)
    }
    if (mark := _MARKED.fullmatch(answer)) and _folded(by_letter.get(mark[2].upper(), "")) == _folded(mark[4]):
        meant.add(mark[2].upper())
    if bare := _LETTER.fullmatch(answer):
        letter = bare[1].upper()
        meant |= {letter} & set(by_letter)
        marks = {other: mark[2].upper() for other, option in by_letter.items() if (mark := _MARKED.fullmatch(option))}
        if len(marks) == len(options) and meant:  # the options' own letters are out of order
            meant |= {other for other, own in marks.items() if own == letter}
    if len(meant) > 1:
        raise ContentError("the answer could mean several options; give letter and text, as in 'B. text'", answer)
    if not meant:
        raise ContentError("the answer is neither the letter nor the text of an option", answer)
    return meant.pop()


def _folded(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
