"""Find the options' texts in a reply. Compiling a pattern for each question would take ten times as long."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from medrepro.answers.markup import WORD
from medrepro.answers.patterns import lazy

_ARTICLE = lazy(r"^(?:the|an?) (?!and |or )(?=\w\w)")
_SPACING = lazy(r"(?<=\w)-(?=[^\W\d])|(?<=[^\W\d])-(?=\d)|,(?= )")
_TOKEN = lazy(r"\d+(?:\.\d+)?|[^\W\d]+|\S")
_COUNTABLE = lazy(r"[a-z]{4}$")
_MAY_START = lazy(rf"(?<!{WORD})(?<![a-z]{{2}}-)(?<!\d[.,])")
_MAY_END = lazy(rf"(?!{WORD}|[.,]\d|\*)")
_GAPS = ("", "-", " ", ", ")  # between two tokens; the last is tried first


class Phrase(NamedTuple):
    """An option's text, which matches whatever its case, spacing, hyphens, leading article or plural."""

    tokens: tuple[str, ...]
    signed: bool  # it starts with a minus, and a dash before a space is no sign
    countable: bool  # its last token may take an "s"


def phrase_of(option: str) -> Phrase:
    option = _ARTICLE.sub("", option.lower())
    *first, last = _TOKEN.findall(_folded(_SPACING.sub(" ", option)))
    countable = bool(_COUNTABLE.search(option[-4:]))
    signed = option[0] == "-" and option[1:2].isdecimal()
    return Phrase((*first, last.removesuffix("s") if countable else last), signed, countable)


def find_phrases(text: str, phrases: Sequence[Phrase]) -> Iterator[tuple[int, int, int]]:
    """Yield the start, the end and the phrase's place of each whole-word match. At one start, the first phrase wins."""
    text, found, taken = _folded(text), [], 0
    for place, phrase in enumerate(phrases):
        start = -1
        while (start := text.find(phrase.tokens[0], start + 1)) >= 0:
            if _MAY_START.match(text, start) and (end := _end(text, start, phrase)):
                found.append((start, place, end))
    for start, place, end in sorted(found):
        if start >= taken:
            taken = end
            yield start, end, place


def _end(text: str, start: int, phrase: Phrase) -> int | None:
    """Return where the phrase ends, if its first token at `start` is followed by the rest."""
    ways = [(1, start + len(phrase.tokens[0]))]  # the tokens matched so far, and where they end
    while ways:
        count, at = ways.pop()
        if count < len(phrase.tokens):
            for gap in ("",) if phrase.signed and count == 1 else _GAPS:
                if text.startswith(step := gap + phrase.tokens[count], at):
                    ways.append((count + 1, at + len(step)))
        elif phrase.countable and text.startswith("s", at):
            if _MAY_END.match(text, at + 1):
                return at + 1
        elif _MAY_END.match(text, at):
            return at
    return None


def _folded(text: str) -> str:
    """Remove case and keep every character in its place, so that a final sigma is a sigma, and "ß" stays one."""
    if text.isascii():
        return text.lower()
    return "".join(folded if len(folded := char.upper().lower()) == 1 else char for char in text)
