"""A stage's resolved settings, as flat keys and values."""

from collections.abc import Iterator
from typing import Any, NamedTuple


class Setting(NamedTuple):
    value: Any
    of_model: bool


def flattened(settings: dict[str, Any]) -> dict[str, Setting]:
    def leaves(node: dict[str, Any], prefix: str, of_model: bool) -> Iterator[tuple[str, Setting]]:
        of_model = of_model or {"engine", "id"} <= node.keys()
        for key, value in node.items():
            if isinstance(value, dict) and value:
                yield from leaves(value, f"{prefix}{key}.", of_model)
            else:
                yield prefix + key, Setting(value, of_model)

    return dict(leaves(settings, "", False))
