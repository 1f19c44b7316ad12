"""PathVQA's hub copy, with ClinHallu's rule for a question that is asked of one image more than once."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from schemas.data import IngestSettings
from stages.ingest.hub_shards import read_questions
from stages.ingest.rows import Found, Reject, Row


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    """Where the answers agree, the first row stays. Where they differ, none does."""
    found = list(read_questions(settings, folder))
    alike = defaultdict(list)
    for row in found:
        if isinstance(row, Row) and row.images and row.question and row.answer:
            alike[row.split, row.images[0].name, row.question.lower()].append(row)
    dropped = {}
    for rows in alike.values():
        agree = len({row.answer.lower() for row in rows}) == 1
        cause = f"ClinHallu drops a question that recurs on its image with {'the same' if agree else 'another'} answer"
        for row in rows[1:] if agree else rows:
            dropped[row.item_id] = Reject(row.source_file, row.source_row, cause, by_protocol=True)
    return (dropped.get(row.item_id, row) if isinstance(row, Row) else row for row in found)
