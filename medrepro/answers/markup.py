"""Reduce a reply to plain text, in which every structured answer is a line `Answer: ...`."""

import re
import unicodedata

MARK = "\ue000"  # a private-use character: it stands for an option in marked text, and plain text never holds it
WORD = r"[^\W_\u3400-\u9fff]"  # a character that continues a word; Chinese has no spaces, so its characters never do

_THINK_OPEN = re.compile(r"<think(?:ing)?>", re.I)
_THINK_CLOSE = re.compile(r"</think(?:ing)?>", re.I)

_TYPOGRAPHY = str.maketrans(
    {"。": ". ", "、": ",", "—": " - ", "\r": "\n", "【": "[", "】": "]", "\u200b": "", "\ufeff": "", MARK: ""}
    | dict.fromkeys("‐–−", "-")
    | dict.fromkeys("‘’", "'")
    | dict.fromkeys("“”「」", '"')
)
_LATEX = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|it|rm|sf)|mbox)\s?\{([^{}]*)\}|\\[()\[\],;!]|\\(?= )|\$")
_BOXES_JOINED = re.compile(r"\}\s*(or|and|,)\s*\\boxed\s?\{")
_BOX = re.compile(r"\\(?:boxed|fbox)\s?\{([^{}]*)\}")
_TAG = re.compile(r"<(?:final_)?answer>|\[(?:final )?answer\]:?|\[答案\]:?|<\|begin_of_box\|>", re.I)
_OTHER_TAG = re.compile(r"</?[a-z_]{2,20} ?/?>|</[a-z]>|<[pb]>(?=.{1,200}</)|<\|\w{1,20}\|>|```[a-z]*")
_EMPHASIS = re.compile(r"(?<!T2)\*|`|(?<![^\W_])_|_(?![^\W_])")
_BULLET = re.compile(r"^(?:#{1,6}|[-•>](?= )) ?", re.M)
_HEADING = re.compile(r"^(?:(?:final|correct) )?answer(?: ?(?:[:=]| -)\s?|\n)(?:answer: ?)?", re.I | re.M)
_BEFORE_HEADING = re.compile(r"(?<=[.!?]) (?=(?:(?:final|correct) )?answer ?:)", re.I)
_NEXT_QUESTION = re.compile(r"^(?:question|q)(?: \d+)?:", re.I | re.M)

_VALUE = r"""["']\s*:\s*("(?:[^"\\]|\\.){0,2000}"|'[^']{0,2000}'|\[[^\[\]]{0,2000}\]|[\w.]+)"""
_FIELDS = [  # in order of rank
    re.compile(rf"""["'](?:{keys}){_VALUE}""", re.I)
    for keys in (
        r"final[_ ]?answer",
        r"(?:correct[_ ]?)?answer(?:[_ ]?(?:letter|choice))?|答案",
        r"(?:selected[_ ]?|correct[_ ]?)?(?:choice|option)|letter|prediction",
    )
]


def visible_text(reply: str) -> str:
    """The reply without its <think> reasoning.

    Chat templates often supply the opening tag, so all that precedes the last closing tag is reasoning. A block that
    never closes was cut off, and is reasoning to its end.
    """
    after_reasoning = _THINK_CLOSE.split(reply)[-1]
    return _THINK_OPEN.split(after_reasoning, maxsplit=1)[0].strip()


def plain(text: str) -> str:
    """Text without typography, LaTeX commands or markdown, with single spaces and single line breaks."""
    if not text.isascii():  # by character, since normalising a long run of combining marks takes quadratic time
        text = "".join(unicodedata.normalize("NFKD", character) for character in text)
    text = text.translate(_TYPOGRAPHY).replace("\\\\", "\\")
    for _ in range(2):  # \text{\textbf{B}}
        text = _LATEX.sub(lambda command: command[1] or "", text)
    return _BULLET.sub("", _squeeze(_EMPHASIS.sub("", text)))


def plain_reply(reply: str) -> str:
    """The visible reply as plain text, up to any further question that the model went on to ask itself."""
    text = plain(visible_text(reply))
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
