"""A run's file of labels, which `medrepro review import` writes and the study pins."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.sheets import read_sheet, write_sheet
from schemas.review import CANNOT_TELL, NO, YES

FORMAT_VERSION = "1"
_WORDS = {
    YES: ("yes", "y", "1", "1.0", "1,0", "true"),
    NO: ("no", "n", "0", "0.0", "0,0", "false"),
    CANNOT_TELL: ("cannot tell", "can't tell", "can’t tell", "cant tell", "?", "unsure"),
    "": ("",),
}


@dataclass(frozen=True, kw_only=True)
class Label:
    """One rater's label of one item. An item with no label has a row too, which keeps its place in the draw."""

    condition: str
    metric: str
    item_id: str
    stratum: str = ""  # the judge's verdict at each draw, as letters y and n; empty if it was in no draw
    chance: str = ""  # that it had of being drawn
    drawn: bool = False
    rater: str = ""
    label: str = ""
    comment: str = ""
    text_id: str = ""  # of what the rater saw
    last_key: str = ""  # of the tested model's replies behind it
    source_id: str = ""  # of the question, the reference and that reply
    row: int = field(default=0, compare=False)


_COLUMNS = [each.name for each in fields(Label) if each.name != "row"]


def label_in(cell: str, where: str) -> str:
    word = " ".join(cell.casefold().split()).removesuffix(".")
    if (label := next((label for label, words in _WORDS.items() if word in words), None)) is None:
        raise MedreproError(f"{where}: the label must be yes, no, cannot tell, or empty.")
    return label


def read_labels(file: Path) -> list[Label]:
    labels, seen = [], dict[tuple[str, ...], int]()
    for number, row in read_sheet(file, ["condition", "metric", "item_id", "label"]).items():
        where, cells = f"{file}, row {number}", {name: _unquoted(row.get(name, "")) for name in _COLUMNS}
        if row.get("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise MedreproError(f"{where}: its format is not {FORMAT_VERSION}. Upgrade medrepro.")
        name = tuple(cells[column] for column in ("condition", "metric", "item_id", "rater"))
        if seen.setdefault(name, number) != number:
            raise MedreproError(f"{where}: row {seen[name]} is the same rater's label of the same item. Keep one.")
        drawn, label = label_in(cells.pop("drawn"), where) == YES, label_in(cells.pop("label"), where)
        labels.append(Label(**cells, drawn=drawn, label=label, row=number))
    if not any(label.label for label in labels):
        raise MedreproError(f"{file} holds no labels.")
    return labels


def _unquoted(cell: str) -> str:
    """Undo the mark that keeps a spreadsheet from running a text as a formula."""
    return cell[1:] if cell[:2] in ("'=", "'+", "'-", "'@") else cell


def write_labels(file: Path, labels: Iterable[Label]) -> None:
    ordered = sorted(labels, key=lambda label: (label.condition, label.metric, label.item_id, label.rater))
    rows = [asdict(label) | {"drawn": YES if label.drawn else NO, "format": FORMAT_VERSION} for label in ordered]
    write_sheet(file, [*_COLUMNS, "format"], rows)


def changed_text(file: Path, labels: Sequence[Label]) -> str:
    return (
        f"{file}: {len(labels):,} of its labels, the first in row {labels[0].row}, are of a question, reference or "
        "reply that this study no longer has. Undo that change, or take the file out of `reviews` and export again."
    )
