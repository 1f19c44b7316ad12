"""From a reader's rows to items: which are usable, which are sampled, and which belong together."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from string import ascii_uppercase
from typing import Any, TypeVar

from tqdm import tqdm

from medrepro.files.content import ContentError
from medrepro.files.hashing import digest
from schemas.data import in_sample_order
from stages.ingest.fields import folded
from stages.ingest.pixels import ImageStore
from stages.ingest.rows import Reject, Row, TextRow

R = TypeVar("R", Row, TextRow)


def screen(found: Sequence[R], check: Callable[[R], None] | None = None) -> tuple[list[R], list[Reject]]:
    """`check` raises ContentError for a row that cannot be used."""
    rows, rejects = [], []
    ids = Counter(row.item_id for row in found)
    for row in tqdm(found, desc="reading rows", leave=False, disable=None):
        try:
            if ids[row.item_id] > 1:
                raise ContentError("the id is not unique", f"{ids[row.item_id]} rows have the id {row.item_id}")
            if check:
                check(row)
            rows.append(row)
        except ContentError as error:
            rejects.append(Reject(row.source_file, row.source_row, error.cause, error.detail))
    return rows, rejects


def check_question(store: ImageStore, row: Row, *, images_optional: bool) -> None:
    if not row.question or not row.answer:
        raise ContentError(f"the {'answer' if row.question else 'question'} is empty")
    if not row.images and not images_optional:
        raise ContentError("the row has no image")
    if row.options is not None:
        if not 2 <= len(row.options) <= len(ascii_uppercase):
            raise ContentError("there must be 2 to 26 options")
        if not all(row.options):
            raise ContentError("an option is empty")
        if row.answer not in list(ascii_uppercase[: len(row.options)]):
            raise ContentError("the answer is not among the options")
    for image in row.images:
        store.digest(image)


def sample(rows: list[R], limit: int | None, seed: int) -> list[R]:
    """`limit` items of each split, or `limit` pairs of each task, in source order."""

    def place(row: R) -> tuple[str, str]:
        trap = row.trap if isinstance(row, Row) else None
        return (trap.task, f"{trap.task}-{trap.pair}") if trap else (row.split, row.item_id)

    if limit is None:
        return rows
    strata = defaultdict(set)
    for stratum, unit in map(place, rows):
        strata[stratum].add(unit)
    chosen = {(stratum, unit) for stratum, units in strata.items() for unit in in_sample_order(units, seed)[:limit]}
    return [row for row in rows if place(row) in chosen]


def groups(rows: list[Row], store: ImageStore) -> dict[str, str]:
    """Each item's group. Rows that share an image or a case are joined, also by way of other rows.

    Rows with no image are joined if they ask the same.
    """
    parent: dict[str, str] = {}

    def root(key: str) -> str:
        while parent.setdefault(key, key) != key:
            parent[key] = parent[parent[key]]
            key = parent[key]
        return key

    def subjects(row: Row) -> list[str]:
        return list(map(store.digest, row.images)) or [f"~~{digest(folded(row.question), row.options)}"]

    for row in rows:
        # A case sorts after every pixel hash, so a group is named by its lowest image, whatever the rows' order.
        roots = {root(key) for key in [*subjects(row), *([f"~{row.case}"] if row.case else [])]}
        parent |= dict.fromkeys(roots, min(roots))
    return {row.item_id: digest([root(subjects(row)[0])])[:16] for row in rows}


def _unlettered(options: list[str]) -> list[str]:
    """Letters go by position. A source's own are dropped only if every option has its own: "C. difficile" stays."""
    bare = [option.removeprefix(f"{letter}. ") for letter, option in zip(ascii_uppercase, options, strict=False)]
    return bare if all(map(str.__ne__, bare, options)) else options


def item(row: Row, store: ImageStore, group: str) -> dict[str, Any]:
    yes_no = row.options is None and row.answer.lower().rstrip(".") in ("yes", "no")
    columns = {
        "item_id": row.item_id,
        "split": row.split,
        "hub_row": row.hub_row,
        "question": row.question,
        "options": _unlettered(row.options) if row.options and not row.unlettered else row.options,
        "answer": row.answer.lower().rstrip(".") if yes_no else row.answer,
        "kind": "yes_no" if yes_no else "choice" if row.options else "open",
        "images": [f"images/{store.digest(image)}.png" for image in row.images],
        "group": group,
    }
    if row.trap:
        columns |= asdict(row.trap) | {"source_file": row.source_file, "source_row": row.source_row}
        columns["kind"] = "choice" if row.options else "report"
    return columns
