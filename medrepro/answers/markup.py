"""Reduce a reply to plain text, in which every structured answer is a line `Answer: ...`."""

import re
import unicodedata

from medrepro.answers.patterns import lazy
from medrepro.answers.reasoning import visible_text

MARK = "\ue000"  # a private-use character: it stands for an option in marked text, and plain text never holds it
WORD = r"[^\W_\u3400-\u9fff]"  # a character that continues a word; Chinese has no spaces, so its characters never do

_TYPOGRAPHY = str.maketrans(
    {"。": ". ", "、": ",", "—": " - ", "\r": "\n", "【": "[", "】": "]", "\u200b": "", "\ufeff": "", MARK: ""}
    | dict.fromkeys("‐‒–−", "-")
    | {"⁄": "/", "∗": "*", "⩾": "≥", "⩽": "≤"}
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("“”「」", '"')
)
_LATEX = lazy(r"\\(?:text(?:bf|it|rm)?|math(?:bf|it|rm|sf)|mbox)\s?\{([^{}]*)\}|\\[()\[\],;!]|\\(?= )|\$")
_BOXES_JOINED = lazy(r"\}\s*(or|and|,)\s*\\boxed\s?\{")
_BOX = lazy(r"\\(?:boxed|fbox)\s?\{([^{}]*)\}")
_BOXED_NUMBER = lazy(
    r"(?<!answer is )(?<!answer: )\\(?:boxed|fbox)\s?\{((?:[\w ]{1,20}[=≈<>] ?)?\W{0,2}\d[^{}]*)\}", re.I
)
_TAG = lazy(r"<(?:final_)?answer>|\[(?:final )?answer\]:?|\[答案\]:?|<\|begin_of_box\|>", re.I)
_OTHER_TAG = lazy(r"</?[a-z_]{2,20} ?/?>|</[a-z]>|<[pb]>(?=.{1,200}</)|<\|\w{1,20}\|>|```[a-z]*")
_EXPONENT = lazy(r"(?<=\d)(?<![⁰¹²³⁴-⁹])(?=⁻?[⁰¹²³⁴-⁹])")
_STAR = lazy(r"\^\{\*\}|[\\^]\*")
_EMPHASISED = lazy(r"(?<![A-Za-z0-9*])(\*{1,3})(?=[^\s*])(.{1,200}?)\1(?!\*)")
_EMPHASIS = lazy(r"(?<![TtRr]2)\*|\*(?=\*)|`|(?<![^\W_])_|_(?![^\W_])")
_BULLET = lazy(r"^(?:#{1,6}|[-•](?= )|>(?= \D)) ?", re.M)
_HEADING = lazy(r"^(?:(?:final|correct) )?answer(?: ?(?:[:=]| -(?!\d))\s?|\n)(?:answer: ?)?", re.I | re.M)
_BEFORE_HEADING = lazy(r"(?<=[.!?]) (?=(?:(?:final|correct) )?answer ?:)", re.I)
_NEXT_QUESTION = lazy(r"^(?:question|q)(?: \d+)?:", re.I | re.M)

_VALUE = r"""["']\s*:\s*("(?:[^"\\]|\\.){0,2000}"|'[^']{0,2000}'|\[[^\[\]]{0,2000}\]|[\w.]+)"""
_FIELDS = [  # in order of rank
    lazy(rf"""["'](?:{keys}){_VALUE}""", re.I)
    for keys in (
        r"final[_ ]?answer",
        r"(?:correct[_ ]?)?answer(?:[_ ]?(?:letter|choice))?|答案",
        r"(?:selected[_ ]?|correct[_ ]?)?(?:choice|option)|letter|prediction",
    )
]


def plain(text: str) -> str:
    """Text without typography, LaTeX commands or markdown, with single spaces and single line breaks."""
    if not text.isascii():  # by character, since normalising a long run of combining marks takes quadratic time
        text = "".join(unicodedata.normalize("NFKD", character) for character in _EXPONENT.sub("^", text))
    text = text.translate(_TYPOGRAPHY).replace("\\\\", "\\")
    for _ in range(2):  # \text{\textbf{B}}
        text = _LATEX.sub(lambda command: command[1] or "", text)
    text = _EMPHASISED.sub(r"\2", _STAR.sub("*", text))  # pairs first: the star of T2* is no emphasis
    return _BULLET.sub("", _squeeze(_EMPHASIS.sub("", text)))


def plain_reply(reply: str, *, numeric: bool = False) -> str:
    """Return the visible reply as plain text, up to any further question that the model went on to ask itself.

    A number in a box is an answer only if the options are `numeric`.
    """
    text = plain(visible_text(reply))
    if not numeric:
        text = _BOXED_NUMBER.sub(r"\1", text)
    text = _BOX.sub(r"\nAnswer: \1\n", _BOXES_JOINED.sub(r" \1 ", text))
    text = _OTHER_TAG.sub("\n", _TAG.sub("\nAnswer: ", _json_answer(text)))
    text = _HEADING.sub("Answer: ", _BEFORE_HEADING.sub("\n", _squeeze(text)))
    first = _HEADING.search(text)
    runaway = first and _NEXT_QUESTION.search(text, first.end())
    return text[: runaway.start()].strip() if runaway else text


def _json_answer(text: str) -> str:
    """The answer field of a JSON object, and what follows the object. Patterns, unlike a parser, read cut-off JSON."""
    for field in _FIELDS:
        if found := list(field.finditer(text)):
            value = re.sub(r"""^["'\[]+|["'\]](?=[,\]]|$)|(?<=,) ?["']""", "", found[-1][1])
            _, closed, rest = text[found[-1].end() :].rpartition("}")
            return "Answer: " + (value.replace("\\n", "\n") or "?") + "\n" + (rest if closed else "")
    return text


def _squeeze(text: str) -> str:
    return "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))
