"""How `ingest` grows: its time with the number of rows, and its peak memory with the images' total size."""

import argparse
import io
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from PIL import Image
from tabulate import tabulate

from schemas.data import IngestSettings
from stages.ingest import ingest


@dataclass(frozen=True)
class Size:
    rows: int
    side: int  # of each row's own image, which is noise and so does not compress


def images(size: Size) -> Iterator[bytes]:
    random = np.random.default_rng(0)
    for _ in range(size.rows):
        noise = random.integers(256, size=(size.side, size.side, 3), dtype=np.uint8)
        Image.fromarray(noise).save(file := io.BytesIO(), "PNG", compress_level=0)
        yield file.getvalue()


def questions(size: Size) -> dict[str, list[Any]]:
    return {"question": [f"Is finding {n} present?" for n in range(size.rows)], "answer": ["yes"] * size.rows}


def table(folder: Path, size: Size) -> IngestSettings:
    names = [f"{n}.png" for n in range(size.rows)]
    for name, data in zip(names, images(size), strict=True):
        (folder / name).write_bytes(data)
    patients = [n // 5 for n in range(size.rows)]
    pl.DataFrame(questions(size) | {"image": names, "group": patients}).write_csv(folder / "questions.csv")
    return IngestSettings(source="table", seed=0, local=True, table="questions.csv")


def shards(folder: Path, size: Size) -> IngestSettings:
    """One shard with one row group: the worst case for memory."""
    frame = pl.DataFrame(questions(size) | {"image": list(images(size))}).with_columns(image=pl.struct(bytes="image"))
    frame.write_parquet(folder / "data/test-00000-of-00001.parquet", row_group_size=size.rows, mkdir=True)
    return IngestSettings(source="pathvqa", seed=0, local=True)


def timed(settings: IngestSettings, folder: Path, out: Path) -> tuple[float, float, float]:
    """Seconds on the clock and on the processor, and peak memory in MB."""
    with redirect_stderr(io.StringIO()):
        clock, processor = time.perf_counter(), time.process_time()
        ingest("benchmark", settings, folder, out)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - clock, time.process_time() - processor, peak


def measure(write: Callable[[Path, Size], IngestSettings], size: Size) -> tuple[float, ...]:
    """The source's size in MB, then `timed`. Writing and reading each get a process, to keep their peaks apart."""
    context = multiprocessing.get_context("spawn")
    with TemporaryDirectory() as scratch, ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        (folder := Path(scratch, "source")).mkdir()
        settings = pool.submit(write, folder, size).result()
        megabytes = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
        return megabytes, *pool.submit(timed, settings, folder, Path(scratch, "out")).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=7000, help="of the smaller run; the larger has ten times as many")
    rows = parser.parse_args().rows
    pairs = {"rows": (Size(rows, 8), Size(10 * rows, 8)), "image size": (Size(100, 512), Size(1000, 512))}
    lines: list[list[object]] = []
    for write in (table, shards):
        for what, sizes in pairs.items():
            small, large = (measure(write, size) for size in sizes)
            lines += [[write.__name__, sizes[0].rows, *small], [write.__name__, sizes[1].rows, *large]]
            lines.append([f"ratio, by {what}", 10, *(b / a for a, b in zip(small, large, strict=True))])
    print(tabulate(lines, ["Source", "Rows", "Source MB", "Seconds", "CPU seconds", "Peak MB"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
