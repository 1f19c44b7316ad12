"""MedFrameQA: choices on two to five frames of a video. Its `reasoning_chain` holds the answer, and is not read."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from schemas.data import IngestSettings
from stages.ingest.fields import required, text, texts
from stages.ingest.hub_shards import ShardRow, check_counts, hub_folder, shard_rows
from stages.ingest.rows import Found, Row, row_or_reject

_FIELDS = ("question_id", "video_id", "question", "options", "correct_answer")
_SLICES = ("system", "organ", "modality")
_IMAGES = tuple(f"image_{number}" for number in range(1, 6))


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    folder = folder or hub_folder(settings.terms, ["*.parquet", "*/*.parquet"])
    if not (shards := sorted(folder.glob("*.parquet")) or sorted(folder.glob("*/*.parquet"))):
        raise MedreproError(f"{folder} has no Parquet files, nor have the folders in it.")
    count = 0
    for row in shard_rows(folder, shards, [*_FIELDS, *(name for name in _SLICES if name in settings.slices)], _IMAGES):
        count += 1
        yield row_or_reject(row.source_file, row.source_row, partial(_row, row))
    yield from check_counts(settings, {"test": count})


def _row(row: ShardRow) -> Row:
    images = list(filter(None, row.images))
    if not all(row.images[: len(images)]):
        raise ContentError("a frame is missing between others")
    return Row(
        source_file=row.source_file,
        source_row=row.source_row,
        item_id=required(row.fields, "question_id"),
        split="test",
        question=text(row.fields, "question"),
        answer=text(row.fields, "correct_answer"),
        images=images,
        options=texts(row.fields, "options"),
        hub_row=row.hub_row,
        case=text(row.fields, "video_id"),
        labels={name: text(row.fields, name) for name in _SLICES},
    )
