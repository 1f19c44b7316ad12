"""What each item asked and what was true, for a listing of the items behind a number."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from medrepro.pipeline import paths
from medrepro.pipeline.cases import lettered
from schemas.data import read_items


class Asked(NamedTuple):
    question: str
    truth: str


class Listed(NamedTuple):
    """The rows of one number's evidence in one run and part."""

    dataset: str
    model: str
    condition: str
    metric: str
    part: str


def asked(question: str, options: Iterable[str] | None, answer: str) -> Asked:
    """Write a question above its options, and a true letter with its text."""
    lines = {letter: f"{letter}. {text}" for letter, text in lettered(options).items()}
    return Asked("\n".join([question, *lines.values()]).strip(), lines.get(answer, answer))


def of_data_set(listed: Listed) -> dict[str, Asked]:
    """Map item ids to the data set's own questions. A protocol that changes them has a function of its own."""
    return {row["item_id"]: _of_row(row) for row in read_items(paths.DATA / listed.dataset).iter_rows(named=True)}


def _of_row(row: Mapping[str, Any]) -> Asked:
    if "has_error" in row:
        return Asked(
            row["text"], f"An error: {row['span'] or 'its place is not given'}" if row["has_error"] else "No error"
        )
    question = row.get("question") or "\n".join(row.get("values") or [])
    return asked(question, row.get("options"), str(row.get("answer") or ""))
