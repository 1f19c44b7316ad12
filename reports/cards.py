"""Data cards: what each data set's items are like, as its manifest records it."""

from collections.abc import Mapping

from reports.page import Cell, Grid
from schemas.data import Card, Manifest, Part


def card_caveats(manifests: list[Manifest]) -> list[str]:
    return [f"{manifest.dataset}: {note}" for manifest in manifests if manifest.card for note in manifest.card.notes]


def card_grids(manifests: list[Manifest]) -> list[Grid]:
    cards = {manifest.dataset: manifest.card for manifest in manifests if manifest.card}
    rejects = [
        [Cell(dataset), Cell(cause), Cell(str(count))]
        for dataset, card in cards.items()
        for cause, count in card.rejects.items()
    ]
    grids = [_grid(dataset, card) for dataset, card in cards.items()]
    return [*grids, Grid("Rejected rows", ["Data set", "Cause", "Rows"], rejects)]


def _grid(dataset: str, card: Card) -> Grid:
    """Tabulate a data card, leaving out each column that is empty throughout."""
    parts = {name: _cells(part) for name, part in card.parts.items() if part.items}
    header = [heading for heading in next(iter(parts.values())) if any(row[heading].text for row in parts.values())]
    rows = [[Cell(name), *(cells[heading] for heading in header)] for name, cells in parts.items()]
    caption = f"Data card of {dataset}."
    if "train" in parts and card.test_images:
        caption += (
            f" Also in train: {card.test_images_in_train} of {card.test_images} test images, and "
            f"{card.test_groups_in_train} of {card.parts['test'].groups} test groups."
        )
    if "report-h" in card.parts:
        caption += " h marks a task's traps, and b its controls."
    if empty := [name for name in card.parts if name not in parts]:
        caption += f" No items, so not run: {', '.join(empty)}."
    return Grid(caption, ["Part", *header], rows)


def _cells(part: Part) -> dict[str, Cell]:
    places = f"last in {part.gold_last}, second to last in {part.gold_second_last}"
    quoted = [f'"{_short(text)}" {count}' for text, count in zip(part.open_quoted, part.open_commonest, strict=False)]
    commonest = ", ".join(quoted) or f"at most {max(part.open_commonest, default=0)} alike"
    distinct = f"{part.open} ({part.open_distinct} distinct)"
    return {
        "Items": Cell(str(part.items), "1 group" if part.groups == 1 else f"{part.groups} groups"),
        "Truth": Cell(_counts(part.truths)),
        "Yes or no": Cell(_counts(part.yes_no)),
        "Gold option": Cell(_counts(part.letters), places if any(part.letters.values()) else ""),
        "Free text": Cell(distinct, commonest) if part.open else Cell(""),
        "Duplicates": Cell(str(part.duplicates), f"{part.conflicts} with another answer" if part.conflicts else ""),
        "Flags": Cell(_counts(part.flags)),
    }


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _short(text: str) -> str:
    return text if len(text) <= 24 else f"{text[:23]}…"
