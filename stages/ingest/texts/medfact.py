"""MedFact, or any table of texts like it, through the user's column map."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.hashing import digest
from medrepro.files.records import read_records
from medrepro.files.sheets import column_name
from schemas.data import IngestSettings, TextColumns
from schemas.text_items.texts import LABELS
from stages.ingest.rows import Found, Note, Reject, TextRow, row_or_reject
from stages.ingest.table.cells import cell_text
from stages.ingest.texts.row import collapsed, text_row

_SPLITS = ("train", "validation", "val", "valid", "dev", "test")
_NOTHING = ("", "na", "n/a", "nan", "none", "null", "-", "无")
_MOST_VALUES = 50
_OF_ONE_ROW = ("text", "span", "correction", "id")
Cells = dict[str, str]  # by our name for the column


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    assert folder
    assert settings.table
    columns = settings.columns
    assert isinstance(columns, TextColumns)
    path, headings = folder / settings.table, {role: column_name(name) for role, name in columns.headings.items()}
    table = read_records(path, [headings["text"], headings["label"]], settings.sheet, settings.encoding)
    for role, heading in headings.items():
        if table.header and heading not in table.header:
            found = ", ".join(filter(None, table.header))
            raise ContentError(f"{path} has no column '{heading}'. Mend `columns.{role}`", f"it has {found:.300}")
    cells = {at: row_or_reject(path.name, at, partial(_cells, row, headings)) for at, row in table.rows.items()}
    readable = [row for row in cells.values() if isinstance(row, dict)]
    errors = _error_values(path, columns, {row["label"].casefold() for row in readable} - {""}) if readable else set()
    for label in LABELS:
        if own := [role for role in _OF_ONE_ROW if role in headings and headings[role] == headings.get(label)]:
            raise MedreproError(f"{path}: `columns.{label}` is the {own[0]}, which the shared report may not name.")
        if (count := len({row.get(label) for row in readable})) > _MOST_VALUES:
            raise MedreproError(f"{path}: `columns.{label}` has {count} values, too many to slice by. Leave it out.")
    _check_polarity(path, readable, errors)

    uses, astray = Counter[str](), 0
    for at, row in cells.items():
        if isinstance(row, Reject):
            yield row
            continue
        uses[name := f"t{digest(row['text'])[:12]}"] += 1
        row.setdefault("id", name if uses[name] == 1 else f"{name}-{uses[name]}")
        yield (made := row_or_reject(path.name, at, partial(_row, (path.name, at), row, errors)))
        astray += isinstance(made, TextRow) and collapsed(made.columns["span"] or "") not in collapsed(row["text"])
    if astray:
        yield Note(f"{astray} spans do not stand in their text word for word, so a right answer may miss them.")
    yield from map(Note, table.notes)


def _cells(record: dict[str, Any] | ContentError, headings: Mapping[str, str]) -> Cells:
    if isinstance(record, ContentError):
        raise record
    return {role: cell_text(record.get(heading), role) for role, heading in headings.items()}


def _error_values(path: Path, columns: TextColumns, found: set[str]) -> set[str]:
    """The labels that mean an error. One other label means none; several others must be named."""
    errors, correct = ({str(v).strip().casefold() for v in vs} for vs in (columns.error_values, columns.correct_values))
    listing = f"its labels are {', '.join(sorted(found)):.300}"
    if errors & correct:
        raise MedreproError(f"{path}: `columns.error_values` and `columns.correct_values` share a value.")
    if lacking := sorted(errors - found):
        raise ContentError(f"{path}: no row has the label '{lacking[0]}'. Mend `columns.error_values`", listing)
    if len(found - errors - correct) > (not correct):
        raise ContentError(
            f"{path}: name every label under `columns.error_values` or `columns.correct_values`", listing
        )
    return errors


def _check_polarity(path: Path, rows: list[Cells], errors: set[str]) -> None:
    """Correct texts may have a placeholder for a span, such as "no error", and would then pass for the wrong ones."""
    marked = Counter(
        row["label"].casefold() in errors
        for row in rows
        if row["label"] and row.get("span", "").casefold() not in _NOTHING and row["span"] in row["text"]
    )
    if marked[False] > 2 * marked[True]:
        raise MedreproError(
            f"{path}: a span stands in {marked[False]} of the texts taken as correct, and in {marked[True]} of those "
            "taken as wrong. Check `columns.error_values`."
        )


def _row(place: tuple[str, int], row: Cells, errors: set[str]) -> TextRow:
    if not row["label"]:
        raise ContentError("the label is empty")
    if (split := row.get("split", "test").casefold()) not in _SPLITS:
        raise ContentError(f"the split is none of {', '.join(_SPLITS)}", split)
    has_error, text, span = row["label"].casefold() in errors, row["text"], row.get("span")
    if has_error and span is not None and span.casefold() in _NOTHING and not (span and span in text):
        raise ContentError("a text with an error has no span. Check `columns.error_values`")
    correction = row.get("correction", "")
    correction = "" if correction.casefold() in _NOTHING or correction == span else correction
    corrected = text.replace(span, correction) if span and correction and text.count(span) == 1 else None
    gold = {"span": span, "correction": correction or None, "corrected_text": corrected}
    labels = {name: row.get(name) for name in LABELS}
    return text_row(place, row["id"], split, text, {}, has_error=has_error, **gold, **labels)
