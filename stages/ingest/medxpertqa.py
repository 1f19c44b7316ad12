"""MedXpertQA's multimodal part: MM/<split>.jsonl, and images.zip or the folder that it unpacks to."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.folders import require_watched
from medrepro.files.text import json_lines, read_text
from schemas.data import IngestSettings
from stages.ingest.fields import field, required, text, texts
from stages.ingest.hub_shards import check_counts, hub_folder
from stages.ingest.named_images import NamedImages
from stages.ingest.rows import Found, Row, row_or_reject


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    folder = folder or hub_folder(settings.terms, ["MM/*.jsonl", "images.zip"])
    files = {split: name for split in settings.terms.rows if (folder / (name := f"MM/{split}.jsonl")).is_file()}
    if not files:
        raise MedreproError(f"{folder} has no MM/test.jsonl. Name the folder that holds `MM` and images.zip.")
    require_watched(folder, folder / "MM")
    images, counts = NamedImages(folder), {}
    for split, name in files.items():
        records = json_lines(read_text(folder / name)[0]).values()
        counts[split] = len(records)
        for at, record in enumerate(records):
            yield row_or_reject(name, at, partial(_row, name, at, split, record, images))
    yield from check_counts(settings, counts)


def _row(name: str, at: int, split: str, record: Any, images: NamedImages) -> Row:
    item_id, options = required(record, "id"), field(record, "options")
    if not isinstance(options, dict) or sorted(options) != list(ascii_uppercase[: len(options)]):
        raise ContentError("the options are not lettered from A")
    return Row(
        source_file=name,
        source_row=at,
        item_id=item_id,
        split=split,
        question=text(record, "question"),
        answer=text(record, "label"),
        images=[images.image(image) for image in texts(record, "images")],
        options=[text(options, letter) for letter in sorted(options)],
        hub_row=at,
        unlettered=True,
        labels={name: text(record, name) for name in ("body_system", "medical_task", "question_type")},
    )
