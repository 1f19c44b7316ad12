"""Output that a terminal shows, and never obeys."""

import json
import re
from collections.abc import Iterable, Sequence

# Control characters but tab and newline, and those that reorder or break a line.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def print_lines(lines: Iterable[str]) -> None:
    print(_ACTIVE.sub(lambda found: ascii(found[0])[1:-1], "\n".join(lines)), flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1), flush=True)  # ASCII, with every control character escaped


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
