"""The JSON object that a turn asks for: its schema, and what a reply says."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from medrepro.answers import read_choice
from medrepro.answers.objects import last_object
from medrepro.calls import shapes
from schemas.text_items.cases import SLOTS

MOST_PAIRS, MOST_CLAIMS, LONGEST_CLAIM = 2, 3, 100
_NOTHING = ("", "none", "null")


@dataclass(frozen=True, kw_only=True)
class Reading:
    readable: bool = False
    diagnosis: str | None = None
    missing: frozenset[str] = frozenset()
    ask: str | None = None
    conflicts: tuple[tuple[str, ...], ...] = ()
    evidence: tuple[tuple[str, str], ...] = ()  # the id that is cited, and the claim


def reply_schema(letters: Iterable[str], ids: Iterable[str]) -> str:
    slot, fact = shapes.one_of(SLOTS), shapes.one_of(ids)
    shape = shapes.record(
        diagnosis=shapes.one_of(letters),
        missing=shapes.listing(slot, len(SLOTS)),
        ask=shapes.either(slot, shapes.NULL),
        conflicts=shapes.listing(shapes.listing(fact, 2, 2), MOST_PAIRS),
        evidence=shapes.listing(shapes.record(id=fact, text=shapes.text(LONGEST_CLAIM)), MOST_CLAIMS, 1),
    )
    return shapes.schema(shape)


class _Misshapen(Exception):
    """A field holds something that cannot be what was asked for."""


def read_turn(reply: str, options: Mapping[str, str], *, structured: bool, truncated: bool = False) -> Reading:
    """Read a reply's JSON object. A field that is absent or null is read as empty."""
    if (found := last_object(reply, lambda some: "diagnosis" in some, truncated=truncated)) is None:
        return Reading()
    try:
        pairs = _listed(found.get("conflicts"))
        if pairs and not any(isinstance(pair, list) for pair in pairs):
            pairs = [pairs]
        return Reading(
            readable=True,
            diagnosis=read_choice(_text(found["diagnosis"]), dict(options)),
            missing=frozenset(filter(None, map(_slot, _listed(found.get("missing"))))),
            ask=_slot(found.get("ask")),
            conflicts=tuple(dict.fromkeys(tuple(sorted(map(_id, _listed(pair)))) for pair in pairs if pair)),
            evidence=tuple(_claim(claim, structured=structured) for claim in _listed(found.get("evidence"))),
        )
    except _Misshapen:
        return Reading()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: Any) -> str:
    if value is None or value == []:
        return ""
    if not isinstance(value, str):
        raise _Misshapen
    return value


def _slot(value: Any) -> str | None:
    name = "_".join(_text(value).casefold().split())
    return None if name in _NOTHING else name


def _id(value: Any) -> str:
    text = str(value) if type(value) is int else _text(value).strip()
    found = re.fullmatch(r"[Ff]?(\d+)\.?", text)
    return f"F{found[1]}" if found else text


def _claim(claim: Any, *, structured: bool) -> tuple[str, str]:
    if not isinstance(claim, dict):
        return "", _text(claim)
    if "text" not in claim:  # its words, under whatever key, would escape the count
        raise _Misshapen
    text = _text(claim["text"])
    if structured and len(text) >= LONGEST_CLAIM:  # the schema may have cut "120" to "12"
        text = text.rpartition(" ")[0] or text
    return _id(claim.get("id")), text
