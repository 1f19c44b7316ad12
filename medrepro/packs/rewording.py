"""Tells a request whose prompt was reworded from one that quotes an edited reply or item.

Another wording changes all the requests that share a template in the same way, and an edit changes only its own.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment

from medrepro.files.resources import files_in, resource

_DISTINCTIVE = 8  # characters; a shorter piece of a template may well stand in a value


class Asked(NamedTuple):
    """A request as the pack records it and as it is made now, each as JSON."""

    step: str
    then: str
    now: str


def template_pieces() -> set[str]:
    """Return the literal texts of the installed prompts, which stand between their values."""
    names = (name for package in ("medrepro", "stages") for name in files_in(package) if name.endswith(".j2"))
    tokens = (token for name in names for token in Environment().lex(resource(name).read_text("utf-8")))
    return {text.strip() for _, kind, text in tokens if kind == "data" and re.search(r"\w", text)}


def count_edited(requests: Sequence[Asked], pieces: set[str]) -> int:
    """Count the requests of one record that differ in what they quote."""
    edited, changes = set[int](), defaultdict[object, dict[int, object]](dict)
    for at, request in enumerate(requests):
        # Another wording may push earlier turns out of an agent's memory, so only the latest one is compared.
        if said := _said(request.now):
            if said != _said(request.then):
                edited.add(at)
            continue
        then, now = _text(request.then), _text(request.now)
        wording = {piece: now.count(piece) for piece in pieces if piece in now}
        added, removed = _words(now) - _words(then), _words(then) - _words(now)
        # The recorded request has all of today's wording, so a word that it lacks comes from a value.
        if any(map(str.isalnum, added)) and all(then.count(piece) >= uses for piece, uses in wording.items()):
            edited.add(at)
        template = frozenset(piece for piece in wording if len(piece) >= _DISTINCTIVE)
        changes[request.step, template][at] = frozenset(added), frozenset(removed)
    for alike in changes.values():
        usual, uses = Counter(alike.values()).most_common(1)[0]
        unchanged = (frozenset[str](), frozenset[str]())
        if (as_ours := unchanged in alike.values()) or 2 * uses > len(alike):
            edited |= {at for at, change in alike.items() if change != (unchanged if as_ours else usual)}
    return len(edited)


def _said(request: str) -> list[object]:
    """Return the model's latest turn in a conversation, if it has one. A final message is only a reply's start."""
    return [message for message in json.loads(request)["messages"][:-1] if message["role"] == "assistant"][-1:]


def _text(request: str) -> str:
    """Join a request's texts, and the hashes of its images."""
    parts = (part for message in json.loads(request)["messages"] for part in message["parts"])
    return "\n".join(text for part in parts for text in part.values())


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+|\S", text))
