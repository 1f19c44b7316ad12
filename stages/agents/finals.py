"""Reading the fields of a final answer. A fault goes back to the model as a bad step."""

from collections.abc import Sequence
from typing import Any

from stages.agents.loop import BadStep


def fields(value: Any, where: str = "final") -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadStep(f"`{where}` must be an object, in the form that you were given.")
    return value


def word(record: dict[str, Any], key: str, allowed: Sequence[str]) -> str:
    """Return the allowed word that stands under `key`, ignoring case and a final full stop."""
    given = record.get(key)
    for candidate in allowed:
        if isinstance(given, str) and given.strip().rstrip(".").casefold() == candidate.casefold():
            return candidate
    raise BadStep(f"`{key}` must be one of: {', '.join(allowed)}.")


def text(value: Any, key: str) -> str:
    """Read a field as text. An integer is accepted, and a missing value gives the empty string."""
    if value is not None and type(value) not in (str, int):
        raise BadStep(f"`{key}` must be text.")
    return "" if value is None else str(value).strip()


def entries(record: dict[str, Any], key: str) -> list[Any]:
    if not isinstance(found := record.get(key) or [], list):
        raise BadStep(f"`{key}` must be a list.")
    return found
