"""A hub data set of `image`, `question` and `answer`, in data/<split>-*.parquet."""

import hashlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from medrepro.errors import MedreproError
from schemas.data import Source
from stages.ingest.rows import ImageFile, Reject, Row


def read_shards(source: Source, folder: Path) -> Iterator[Row | Reject]:
    if (folder / "data").is_symlink():
        raise MedreproError(f"{folder / 'data'} is a link, behind which DVC sees no change. Name the real folder.")
    for split, expected in source.rows.items():
        shards = {path: _read(path) for path in sorted(folder.glob(f"data/{split}-*.parquet"))}
        if (found := sum(map(len, shards.values()))) != expected:
            raise MedreproError(
                f"{folder}/data/{split}-*.parquet holds {found} rows, and {source.title} has {expected}. "
                "A shard is missing or changed: download it again."
            )
        hub_row = 0
        for path, shard in shards.items():
            name = f"data/{path.name}"
            for at, (image, question, answer) in enumerate(shard.iter_rows()):
                if image:
                    file = ImageFile(hashlib.sha256(image).hexdigest()[:32], partial(bytes, image))
                    yield Row(name, at, f"{split}-{hub_row:05}", split, question, answer, [file], hub_row=hub_row)
                else:
                    yield Reject(name, at, "the image is missing")
                hub_row += 1


def _read(path: Path) -> pl.DataFrame:
    text = pl.col("question", "answer").cast(pl.String).fill_null("").str.strip_chars()
    try:
        return pl.read_parquet(path, glob=False).select(pl.col("image").struct.field("bytes"), text)
    except pl.exceptions.PolarsError as error:
        cause = str(error).partition("\n")[0]
        raise MedreproError(f"{path} is not a shard with image, question and answer: {cause}") from error
