"""The passages that RAG draws on."""

from collections.abc import Iterable
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.records import read_records
from medrepro.files.text import warn_of
from stages.factcheck.texts import Item


def pool_corpus(pool: Iterable[Item]) -> dict[str, str]:
    """Make passages of the pool's correct texts, and of the corrected forms of its erroneous ones."""
    texts = {item.item_id: item.corrected_text if item.has_error else item.text.body for item in pool}
    return {name: text for name, text in texts.items() if text}


def read_corpus(path: Path) -> dict[str, str]:
    """Read the user's passages from a table with the column `text` and an optional column `id`."""
    passages: dict[str, str] = {}
    table = read_records(path, ["text"], None, None, remedy="save it as UTF-8")
    warn_of(table.notes)
    for at, row in table.rows.items():
        if isinstance(row, ContentError):
            raise MedreproError(f"{path}, row {at}: {row.cause}.")
        text, name = row.get("text"), row.get("id") or f"row {at}"
        if not isinstance(text, str) or not text.strip():
            raise MedreproError(f"{path}, row {at}: there is no passage under `text`.")
        if not isinstance(name, str) or name in passages:
            raise MedreproError(f"{path}, row {at}: the id is not a text that no other row has.")
        passages[name] = text.strip().encode(errors="replace").decode()
    return passages


def distinct(passages: dict[str, str]) -> dict[str, str]:
    """Keep only the lowest id of each set of equal passages, so that copies cannot fill the top places."""
    first = {" ".join(passages[name].split()): name for name in sorted(passages, reverse=True)}
    return {name: passages[name] for name in first.values()}
