"""A row's options and its answer, in the ways that people write them. What could be read two ways is refused."""

import re
from string import ascii_uppercase
from typing import Any

from medrepro.files.content import ContentError
from stages.ingest.table.cells import cell_text, structured

_MARKED = re.compile(r"(\(?)([A-Za-z])(\)\s*|[.:]\s+)(.+)", re.DOTALL)  # "B. text", "(b) text", "B: text"
_MARK = re.compile(r"(?:^|(?<=[\s,;]))\(?([A-Za-z])[.):](?![A-Za-z]\.(?! ))\s*(?=[^\s,;])")  # not "e.g." or "A.P."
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
    marks = _marks(text)
    if not {"A", "B"} <= {letter for _, letter in marks}:
        return [line for line in text.split("\n") if line.strip()] if "\n" in text else text.split(";")
    # Lettered options are cut at their letters alone, so that a line break or a semicolon inside one shifts none.
    letters = [letter for _, letter in marks]
    if len(set(letters)) < len(letters):
        raise ContentError("the options' letters recur in their text; put | between options", text)
    if letters != list(ascii_uppercase[: len(letters)]) or marks[0][0].start():
        raise ContentError("the options are not lettered A, B, C from their start; put | between options", text)
    ends = [*(mark.start() for mark, _ in marks[1:]), None]
    bare = (" ".join(text[mark.end() : end].split()).rstrip(",; ") for (mark, _), end in zip(marks, ends, strict=True))
    return [f"{letter}. {option}" if option else "" for letter, option in zip(letters, bare, strict=True)]


def _marks(text: str) -> list[tuple[re.Match[str], str]]:
    """A letter straight after another's mark is text, as in "B. C. difficile", unless it is the same letter."""
    found: list[tuple[re.Match[str], str]] = []
    for mark in _MARK.finditer(text):
        like_the_first = not found or mark[1].isupper() == found[0][0][1].isupper()  # in case
        if like_the_first and not (found and found[-1][0].end() == mark.start() and found[-1][1] != mark[1].upper()):
            found.append((mark, mark[1].upper()))
    return found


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
