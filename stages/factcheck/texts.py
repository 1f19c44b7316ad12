"""A text to check, and a verdict on it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from medrepro.answers.objects import Object, last_object
from schemas.text_items.texts import LABELS


@dataclass(frozen=True)
class Text:
    """All that a model may be shown of an item."""

    body: str
    language: str
    sentences: Mapping[int, str]  # empty if the source numbers none


@dataclass(frozen=True, kw_only=True)
class Item:
    item_id: str
    group: str
    text: Text
    has_error: bool
    error_sentence: int | None
    span: str | None
    corrected_text: str | None
    labels: Mapping[str, str]


def item_of(row: Mapping[str, Any]) -> Item:
    text = Text(row["text"], row["language"], dict(zip(row["sentence_ids"], row["sentences"], strict=True)))
    gold = {name: row[name] for name in ("has_error", "error_sentence", "span", "corrected_text")}
    labels = {name: row[name] for name in LABELS if row[name]}
    return Item(item_id=row["item_id"], group=row["group"], text=text, labels=labels, **gold)


@dataclass(frozen=True, kw_only=True)
class Verdict:
    flagged: bool = False
    sentence_id: int | None = None
    span: str = ""
    correction: str = ""
    readable: bool = True

    @property
    def place(self) -> int | str:
        return folded(self.span) if self.sentence_id is None else self.sentence_id


UNREADABLE = Verdict(readable=False)


def folded(text: str) -> str:
    """Remove case, spaces and punctuation from a text."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return "".join(char for char in plain if not char.isspace() and unicodedata.category(char)[0] != "P")


def is_verdict(found: Object) -> bool:
    return isinstance(found.get("has_error"), bool)


def read_verdict(reply: str, text: Text, *, truncated: bool = False) -> Verdict:
    if (found := last_object(reply, is_verdict, truncated=truncated)) is None:
        return UNREADABLE
    if not found["has_error"]:
        return Verdict()
    number = re.fullmatch(r"([0-9]{1,9})(?:\.0)?", str(found.get("sentence_id")).strip())
    span, correction = (words if isinstance(words := found.get(key), str) else "" for key in ("span", "correction"))
    sentence_id = int(number[1]) if number and int(number[1]) in text.sentences else None
    return Verdict(flagged=True, sentence_id=sentence_id, span=span, correction=correction)


def vote(verdicts: Sequence[Verdict]) -> Verdict:
    """Take the majority's verdict at its commonest place. A tie is not flagged; of tied places the first wins."""
    flagging = [verdict for verdict in verdicts if verdict.flagged]
    if 2 * len(flagging) <= len(verdicts):
        clearing = sum(verdict.readable for verdict in verdicts) - len(flagging)
        return Verdict() if clearing >= max(len(flagging), 1) else UNREADABLE  # the unreadable votes decided
    places = Counter(verdict.place for verdict in flagging if verdict.place != "")
    return max(flagging, key=lambda verdict: places[verdict.place])
