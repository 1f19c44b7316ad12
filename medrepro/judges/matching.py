"""Plain comparison of words. It settles the clear cases before a model is asked, and picks what the model reads."""

import re
import textwrap
import unicodedata

WINDOW = 1200  # characters; in English they leave room for a question and a claim within 512 tokens

_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS.split())}
_COMMON = "a an and are as at be by for from he her his in is it its of on or s she that their they to was were with"
# A number with its decimals, a word, or a sign that changes a meaning, as in "HER2+", "Rh-", "-2" and "<5 cm".
_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+|[+<>≤≥%]|(?<!\w)-(?=\d)|(?<=\w)-(?!\w)")
# With one of these, a text may hold the words of the reference and yet deny it, hedge, or mean the other side.
_WARNINGS = re.compile(
    r"\b(?:no|not|non|none|never|neither|nor|cannot|without|absen\w+|negative|unlikely|exclud\w+|except|rul\w+ out"
    r"|free of|instead|rather|than|versus|vs|or|either|both|whether|if|unclear|unsure|unable"
    r"|left|right|bilateral\w*|normal|unremarkable)\b|n['’]t\b"
)


def words(text: str) -> list[str]:
    """Split a text into words with no case, accents or "the". Small numbers become digits."""
    bare = "".join(char for char in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(char))
    return [_DIGITS.get(word, word) for word in _WORD.findall(bare) if word != "the"]


def terms(text: str) -> set[str]:
    """Return the words that carry a text's content, without a final s."""
    return {word.removesuffix("s") for word in set(words(text)).difference(_COMMON.split())}


def sentences(text: str) -> list[str]:
    """Split a text after each full stop that is not that of a number, as in a list."""
    return re.split(r"(?<=[^\d\s][.!?])\s+", text.strip())


def windows(text: str) -> list[str]:
    """Cut a long text into runs of sentences that fit `WINDOW`. Where they fit, neighbours share a sentence."""
    if len(text) <= WINDOW:
        return [text]
    runs: list[list[str]] = [[]]
    for piece in (piece for sentence in sentences(text) for piece in textwrap.wrap(sentence, WINDOW)):
        if len(" ".join([*runs[-1], piece])) > WINDOW:
            runs.append([last for last in runs[-1][-1:] if len(last) + len(piece) < WINDOW])
        runs[-1].append(piece)
    return [" ".join(run) for run in runs]


def states(text: str, reference: str) -> bool:
    """Say whether a text holds the reference word for word, and without a warning. A list may be in any order."""
    parts = [" ".join(found) for part in re.split(r"(?i)[,;]\s|[()]|\band\b", reference) if (found := words(part))]
    said = f" {' '.join(words(text))} "
    return bool(parts) and all(f" {part} " in said for part in parts) and is_plain(text, reference)


def is_plain(text: str, reference: str) -> bool:
    """Say whether a text adds no negation, alternative or side to those of the reference."""
    return set(_WARNINGS.findall(text.casefold())) <= set(_WARNINGS.findall(reference.casefold()))
