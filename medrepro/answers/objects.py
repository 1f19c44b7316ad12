"""JSON objects in a reply that may hold prose, code fences and earlier drafts around them."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from medrepro.answers.patterns import lazy
from medrepro.answers.reasoning import visible_text

Object = dict[str, Any]
_OPENING = lazy(r'\{\s{0,200}"')
_LONGEST = 2**16  # a failed parse costs as much as the text that it is given
_DEEPEST = 32
_BOOLEANS = dict.fromkeys(("1", "1.0", "true"), True) | dict.fromkeys(("0", "0.0", "false"), False)


def last_object(reply: str, fits: Callable[[Object], bool], *, truncated: bool = False) -> Object | None:
    """Return the last object that `fits`, outside reasoning. One within another, or one that was cut off, is none.

    In a `truncated` reply it may be a draft, so it must open or close the reply, and no other may have been begun.
    """
    text = visible_text(reply)
    for found, start, end in reversed(list(find_objects(text))):
        if fits(found):
            amid_prose = all(part.replace("```json", "").strip("` \t\r\n") for part in (text[:start], text[end:]))
            return None if truncated and (amid_prose or "{" in text[end:]) else found
    return None


def as_bool(value: Any) -> bool | None:
    """Read a JSON value of true, false, 1 or 0, quoted or not. Any other value gives None."""
    return _BOOLEANS.get(str(value).strip().lower())


def find_objects(text: str) -> Iterator[tuple[Object, int, int]]:
    """Yield each outermost object, with its start and its end."""
    at = 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        try:
            value, length = _DECODER.raw_decode(text[start : start + _LONGEST])
            at = start + length
            yield _sound(value, _DEEPEST), start, at
        except json.JSONDecodeError as error:
            # A string that was never closed runs on to the first quote of the next object.
            stop = start + error.pos
            brace = text.rfind("{", start + 1, stop)
            at = brace if brace > 0 and _OPENING.fullmatch(text, brace, stop) else max(stop, start + 1)
        except ValueError:
            at = max(at, start + 1)
        except RecursionError:
            at = start + _LONGEST


def _sound(value: Any, depth: int) -> Any:
    """With text that can be stored: JSON admits lone surrogates."""
    if depth < 0:
        raise ValueError("nested too deeply")
    if isinstance(value, tuple):
        if len(dict(value)) < len(value):
            raise ValueError("a repeated key is two answers")
        return {_sound(key, depth): _sound(inner, depth - 1) for key, inner in value}
    if isinstance(value, list):
        return [_sound(inner, depth - 1) for inner in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_constant=lambda _: None, strict=False)
