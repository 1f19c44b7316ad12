"""Hub data sets in Parquet shards with the images inside. Only a few rows' images are in memory at a time."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import MAX_IMAGE_BYTES, require_size
from medrepro.files.folders import require_watched
from medrepro.files.hub import verified_dataset
from medrepro.files.parquet import parquet_rows
from schemas.data import IngestSettings, Source
from stages.ingest.fields import field, text
from stages.ingest.rows import Found, ImageFile, Note, Row


@dataclass(frozen=True)
class ShardRow:
    source_file: str
    source_row: int
    hub_row: int
    fields: dict[str, Any]
    images: list[ImageFile | None]  # by column


def hub_folder(source: Source, patterns: list[str]) -> Path:
    assert source.hub_id
    assert source.revision
    return verified_dataset(source.hub_id, source.revision, patterns)


def check_counts(settings: IngestSettings, counts: Mapping[str, int]) -> Iterator[Note]:
    """A download must have the release's rows. A user's copy may be a part of it, and the report then says so."""
    source = settings.terms
    for split, expected in source.rows.items():
        if (found := counts.get(split, 0)) != expected:
            fact = f"The {split} split holds {found} rows, and {source.title} has {expected}."
            if not settings.local:
                raise MedreproError(f"{fact} The download is not the release that is pinned: give a `path`.")
            yield Note(fact)


def read_questions(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    """Rows of `image`, `question` and `answer`, in data/<split>-*.parquet."""
    source, counts = settings.terms, {}
    folder = folder or hub_folder(source, ["data/*.parquet"])
    splits = {split: sorted(folder.glob(f"data/{split}-*.parquet")) for split in source.rows}
    if not any(splits.values()):
        raise MedreproError(f"{folder} has no data/<split>-*.parquet. Name the folder that holds `data`.")
    for split, shards in splits.items():
        for row in shard_rows(folder, shards, ["question", "answer"], ["image"]):
            counts[split] = row.hub_row + 1
            yield Row(
                source_file=row.source_file,
                source_row=row.source_row,
                item_id=f"{split}-{row.hub_row:05}",
                split=split,
                question=text(row.fields, "question"),
                answer=text(row.fields, "answer"),
                images=list(filter(None, row.images)),
                hub_row=row.hub_row,
            )
    yield from check_counts(settings, counts)


def shard_rows(folder: Path, shards: list[Path], fields: Sequence[str], images: Sequence[str]) -> Iterator[ShardRow]:
    """The rows of one split. Columns that are not named are never read."""
    _require_whole(folder, shards)
    cursor, hub_row = _Cursor(images), 0
    for path in shards:
        name = path.relative_to(folder).as_posix()
        for at, record in enumerate(parquet_rows(path, [*fields, *images])):
            files: list[ImageFile | None] = []
            for column in images:
                data = _bytes(record.pop(column))
                read = partial(cursor.read, path, at, column)
                files.append(ImageFile(hashlib.sha256(data).hexdigest()[:32], read) if data else None)
            yield ShardRow(name, at, hub_row, record, files)
            hub_row += 1


def _require_whole(folder: Path, shards: list[Path]) -> None:
    """A missing shard would shift the number of every later row."""
    for path in shards:
        require_watched(folder, path.parent)
        if (total := re.search(r"-\d+-of-(\d+)", path.name)) and int(total[1]) != len(shards):
            raise MedreproError(
                f"{path} is one of {int(total[1])} shards, and there are {len(shards)}. Download the set again."
            )


def _bytes(cell: Any) -> bytes:
    data = field(cell, "bytes")
    return data if isinstance(data, bytes) else b""


class _Cursor:
    """Reads images again when they are wanted. Asked in source order, it passes through each shard once."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._path: Path | None = None
        self._rows: Iterator[dict[str, Any]] = iter(())
        self._at = -1
        self._row: dict[str, Any] = {}

    def read(self, path: Path, at: int, column: str) -> bytes:
        if path != self._path or at < self._at:
            self._path, self._rows, self._at = path, parquet_rows(path, self._columns), -1
        if at > self._at:
            self._row, self._at = next(islice(self._rows, at - self._at - 1, None)), at
        data = _bytes(self._row[column])
        require_size("the image", len(data), MAX_IMAGE_BYTES)
        return data
