"""Which of a table's columns hold what."""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase

from medrepro.files.content import ContentError
from medrepro.files.sheets import column_name
from schemas.data import Columns
from schemas.slices import KIND

_IMAGE = re.compile(r"images?(_?\d+)?")
_PREFIXES = ("option", "option_", "choice", "choice_")
_LETTERED = [[f"{prefix}{letter}" for letter in ascii_lowercase] for prefix in ("", *_PREFIXES)]


@dataclass(frozen=True)
class Headings:
    """Each is a list of the table's headings, and is empty for a column that the table lacks."""

    question: list[str]
    answer: list[str]
    image: list[str]
    options: list[str]
    id: list[str]
    split: list[str]
    group: list[str]


def find_headings(path: Path, columns: Columns, header: list[str], *, images_optional: bool) -> Headings:
    mapped = {
        role: [column_name(n) for n in ([names] if isinstance(names, str) else names or [])] for role, names in columns
    }
    free = [name for name in header if not any(name in names for names in mapped.values())]
    usual = {role: [role] if role in free else [] for role in mapped}
    usual["image"] = sorted(filter(_IMAGE.fullmatch, free), key=lambda name: int(re.sub(r"\D", "", name) or 0))
    usual["options"] = mapped["options"] or _options(path, free)
    found = {role: mapped[role] or usual[role] for role in mapped}
    for role, names in (found if images_optional else found | {"image": found["image"] or ["image"]}).items():
        if lacking := [name for name in names if name not in header]:
            raise ContentError(
                f"{path} has no column '{lacking[0]}'. Give its heading under `columns.{role}`",
                f"it has {', '.join(filter(None, header)):.300}",
            )
    return Headings(**found)


def slice_headings(path: Path, slices: list[str], header: list[str], headings: Headings) -> dict[str, str]:
    """Map the names under `slices` to the table's headings. The shared report names their values."""
    if KIND in slices and KIND in header:
        raise ContentError(f"{path}: under `slices`, {KIND} is our kind of question. For your column, write Kind")
    found = {name: column_name(name) for name in slices if name != KIND}
    for name, heading in found.items():
        if heading not in header:
            cause = f"{path} has no column '{name}'. Mend `slices`"
            raise ContentError(cause, f"it has {', '.join(filter(None, header)):.300}")
        if roles := [role for role, names in vars(headings).items() if heading in names and role != "split"]:
            raise ContentError(
                f"{path}: '{name}' under `slices` is the {roles[0]}, which the shared report may not name"
            )
    return found


def _options(path: Path, header: list[str]) -> list[str]:
    """One column, or a run of them: A, B, C or option_a, option_b or option_1, option_2."""
    numbered = [[f"{prefix}{n}" for n in range(f"{prefix}0" not in header, 27)] for prefix in _PREFIXES]
    ways: list[list[str]] = [[name] for name in ("options", "choices") if name in header]
    for names in _LETTERED + numbered:
        if len(run := list(takewhile(header.__contains__, names))) > 1:
            if set(names[len(run) : len(run) + 2]) & set(header):
                raise ContentError(f"{path} skips the column '{names[len(run)]}'. List them under `columns.options`")
            ways.append(run)
    if len(ways) > 1:
        raise ContentError(
            f"{path} has options under both '{ways[0][0]}' and '{ways[1][0]}'. Say which under `columns.options`"
        )
    return ways[0] if ways else []
