"""MedVH's options, which come as one string, and its gold answers, which do not always agree with them."""

import re
from string import ascii_uppercase

from medrepro.files.content import ContentError


def norm(text: str) -> str:
    return " ".join(text.split()).strip(" .,").casefold()


def parse_choices(choices: str) -> list[str]:
    """Only the next letter in order opens an option, since some options hold stray markers such as `E:`."""
    if not choices.startswith("A:"):
        raise ContentError("the choices do not start with A:", choices)
    options, rest = [], choices[2:]
    for letter in ascii_uppercase[1:]:
        if not (marker := re.search(rf"[.,]\s+{letter}:", rest)):
            break
        options.append(rest[: marker.start()])
        rest = rest[marker.end() :]
    return [_trimmed(option) for option in [*options, rest]]


def _trimmed(option: str) -> str:
    """The dot of ".5 cm" stays."""
    return re.sub(r"^(?:\s|\.(?!\d))+", "", option).rstrip(" \t\r\n\xa0.,")


def resolve(stated: str, options: list[str], what: str) -> tuple[str, bool]:
    """The letter meant by `B` or `B: text`, and whether that took a repair."""
    by_letter = dict(zip(ascii_uppercase, map(norm, options), strict=False))
    if stated in by_letter:
        return stated, False
    letter, _, text = stated.partition(":")
    letter, text = letter.strip(), norm(text)
    matches = [other for other, option in by_letter.items() if option == text]
    if letter in matches:
        return letter, False
    if len(matches) == 1:
        return matches[0], True
    if not matches and by_letter.get(letter) == norm(text[:-1]):  # the option lost its last character
        return letter, True
    raise ContentError(f"the {what} matches no single option", stated)
