"""Other people's Parquet files, read a page at a time however large their row groups are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from medrepro.files.content import ContentError

_BATCH = 16  # rows, each of which may hold several images


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield file
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise ContentError(f"{path} is damaged, or is not a Parquet file", str(error).partition("\n")[0]) from error


def parquet_rows(path: Path, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    with open_parquet(path) as file:
        if lacking := [name for name in columns if name not in file.schema_arrow.names]:
            raise ContentError(f"{path} has no column '{lacking[0]}'")
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(_BATCH, [group], list(columns), use_threads=False):
                yield from batch.to_pylist(maps_as_pydicts="strict")
