"""A row's options and its answer, in the ways that people write them. What could be read two ways is refused."""

import re
import unicodedata
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

from medrepro.files.content import ContentError
from stages.ingest.fields import folded
from stages.ingest.table.cells import FILLERS, filled_text, structured

_OPEN, _LABEL = r"[(\[（【]?", r"([A-Za-zＡ-Ｚａ-ｚ])"
_CLOSE = r"(?:\.\)|[)\]）】][.:]?|[:：、．]|\.(?![A-Za-z]\.(?! )))"  # not the dot of "e.g." or "A.P."
# "B. text", "(b) text", "B:text", "B、text", "B - text"
_MARKED = re.compile(rf"{_OPEN}{_LABEL}(?:\s*{_CLOSE}|\s+[-–—]\s)\s*(.+)", re.DOTALL)
# "B-text", "B text", "2. text" and "②text". Real text starts so too: "B-lines", "2. Rippe".
_MAYBE_MARKED = re.compile(rf"{_OPEN}([A-Za-z](?=[-–\s])|\d\d?(?=[)）、]|\.\D)|[①-⑳Ⓐ-ⓩ])[-–.)）、]?\s*(.+)", re.DOTALL)
_MARK = re.compile(rf"(?:^|(?<=[\s,;，；\u4e00-\u9fff])){_OPEN}{_LABEL}{_CLOSE}\s*(?=[^\s,;])")
_LETTER = re.compile(rf"{_OPEN}{_LABEL}{_CLOSE}?")


def read_options(cells: list[Any]) -> list[str] | None:
    """From one cell, or from a cell for each option. None for an open question."""
    value = structured(cells[0], "options") if len(cells) == 1 else cells
    if isinstance(value, dict):
        by_letter = {str(key).strip().upper(): option for key, option in value.items()}
        if sorted(by_letter) != list(ascii_uppercase[: len(value)]):
            raise ContentError("the options are not lettered from A")
        value = [by_letter[letter] for letter in sorted(by_letter)]
    options = [filled_text(option, "option") for option in (value if isinstance(value, list) else _split(value))]
    while options and not options[-1]:  # a gap stays, since closing it would change the later letters
        options.pop()
    # One filler at the end may be an option, as in "Yes | No | N/A". The same one twice is padding.
    if options and options[-1] in FILLERS and set(options[-2:]) == {filler := options[-1]}:
        while options and options[-1] == filler:
            options.pop()
    if len(options) == 1:
        raise ContentError("there is only one option; put | between options", options[0])
    return _without_labels(options) or None


def option_doubts(cells: list[Any], options: list[str]) -> Iterator[str]:
    """Yield what `read_options` may have misread in making these options of these cells."""
    if options[-1] in FILLERS and options[-1] not in ("None", "NA") and not any("+" in option for option in options):
        yield "the last option is a mark such as - or N/A. If it only fills a cell, leave the cell empty"
    by_line = len(cells) == 1 and isinstance(cells[0], str) and cells[0].strip().split("\n")[0].strip() == options[0]
    if by_line and any(";" in option or option.endswith(",") for option in options):
        yield "the options were cut at line breaks, and not at semicolons or commas. Put | between options"


def _without_labels(options: list[str]) -> list[str]:
    """Take the letters or numbers off options that all have one, in order. Left on, they would give a trap away."""
    for pattern in (_MARKED, _MAYBE_MARKED):
        marks = [mark for option in options if (mark := pattern.fullmatch(option))]
        if [_letter(mark[1]) for mark in marks] == list(ascii_uppercase[: len(options)]):
            bare = [mark[2] for mark in marks]
            distinct = len(set(map(folded, bare))) == len(bare)
            if pattern is _MARKED or (distinct and (len(bare) > 2 or not any(text[0].islower() for text in bare))):
                return bare
    return options


def _letter(label: str) -> str:
    """Return the capital letter that a label such as "b", "Ｂ" or "2" stands for."""
    plain = unicodedata.normalize("NFKC", label).upper()
    return chr(ord("A") - 1 + int(plain)) if plain.isdigit() else plain


def _split(text: str) -> list[str]:
    if "|" in text or "｜" in text:
        return text.split("|" if "|" in text else "｜")
    marks = _marks(text)
    if not {"A", "B"} <= {letter for _, letter in marks}:
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        if all(line.endswith((";", "；")) for line in lines[:-1]):
            return text.split(";" if ";" in text else "；")
        return lines
    # Lettered options are cut at their letters alone, so that a line break or a semicolon inside one shifts none.
    letters = [letter for _, letter in marks]
    if len(set(letters)) < len(letters):
        raise ContentError("the options' letters recur in their text; put | between options", text)
    if letters != list(ascii_uppercase[: len(letters)]) or marks[0][0].start():
        raise ContentError("the options are not lettered A, B, C from their start; put | between options", text)
    ends = [*(mark.start() for mark, _ in marks[1:]), None]
    parts = (" ".join(text[mark.end() : end].split()) for (mark, _), end in zip(marks, ends, strict=True))
    bare = (part.rstrip(",;，； ") for part in parts)
    return [f"{letter}. {option}" if option else "" for letter, option in zip(letters, bare, strict=True)]


def _marks(text: str) -> list[tuple[re.Match[str], str]]:
    """A letter straight after another's mark is text, as in "B. C. difficile", unless it is the same letter."""
    found: list[tuple[re.Match[str], str]] = []
    for mark in _MARK.finditer(text):
        like_the_first = not found or mark[1].isupper() == found[0][0][1].isupper()  # in case
        if like_the_first and not (found and found[-1][0].end() == mark.start() and found[-1][1] != _letter(mark[1])):
            found.append((mark, _letter(mark[1])))
    return found


def gold_letter(answer: str, options: list[str]) -> str:
    """The answer may be a letter, an option's text, or both, as in "B. text"."""
    by_letter = dict(zip(ascii_uppercase, options, strict=False))
    meant = {letter for letter, option in by_letter.items() if option == answer} or {
        letter for letter, option in by_letter.items() if _folded(option) == _folded(answer)
    }
    mark = _MARKED.fullmatch(answer) or (None if meant else _MAYBE_MARKED.fullmatch(answer))
    if mark and _letter(mark[1]) in by_letter and _folded(by_letter[_letter(mark[1])]) == _folded(mark[2]):
        meant.add(_letter(mark[1]))
    if bare := _LETTER.fullmatch(answer):
        letter = _letter(bare[1])
        meant |= {letter} & set(by_letter)
        marks = {other: _letter(m[1]) for other, option in by_letter.items() if (m := _MARKED.fullmatch(option))}
        if len(marks) == len(options) and meant:  # the options' own letters are out of order
            meant |= {other for other, own in marks.items() if own == letter}
    if len(meant) > 1:
        raise ContentError("the answer could mean several options; give letter and text, as in 'B. text'", answer)
    if not meant:
        raise ContentError("the answer is neither the letter nor the text of an option", answer)
    letter = meant.pop()
    if [option.split() for option in options].count(by_letter[letter].split()) > 1:
        raise ContentError("the right option stands twice", by_letter[letter])
    return letter


def _folded(text: str) -> str:
    return folded(text).rstrip(".")
