"""What the records of calls say: which models answered, and whether a number's replies are all there."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from medrepro.errors import MedreproError
from medrepro.provenance.tables import reading
from schemas.replies import Replies

_PINS = ["model", "model_digest", "runtime"]


def models_and_keys(
    tables: Mapping[str, dict[str, Any]], keys: pl.Series, vouched: Callable[[str], bool]
) -> tuple[list[dict[str, Any]], dict[str, int]]:
    """Each model that was called upstream; how many keys these are, and how many of them no record holds."""
    # Hashes of 64 bits are four times as quick to look up. Among a million, a lost key passes once in 10^13.
    wanted = keys.hash().unique()
    found, used = _read([file for file, table in tables.items() if table.get("table") == Replies.__name__], wanted)
    pins = defaultdict[str, list[tuple[str, str | None, str | None]]](list)
    for file, model, digest, runtime in used:
        if vouched(file):
            pins[model].append((tables[file]["stage"], digest, runtime))

    models = []
    for model, uses in pins.items():
        stages, digests, runtimes = (list(dict.fromkeys(filter(None, column))) for column in zip(*uses, strict=True))
        models.append(
            {"pins": json.loads(model), "digests": sorted(digests), "runtimes": sorted(runtimes), "stages": stages}
        )
    return models, {"keys": len(wanted), "missing": len(wanted) - pl.concat([wanted.clear(), *found]).n_unique()}


def _read(files: list[str], wanted: pl.Series) -> tuple[list[pl.Series], list[tuple[Any, ...]]]:
    """The wanted keys that they hold, and each one's name and pins. A damaged one is listed as changed elsewhere."""
    if not files:
        return [], []
    with suppress(MedreproError), reading("A record"):
        rows = pl.scan_parquet(files, glob=False, include_file_paths="file")
        held = rows.select(pl.col("key").hash()).filter(pl.col("key").is_in(wanted.implode()))
        keys, used = pl.collect_all([held, rows.select("file", *_PINS).unique()])
        place = {file: at for at, file in enumerate(files)}
        return [keys["key"]], sorted(used.rows(), key=lambda row: (place[row[0]], row[1]))
    each = [_read([file], wanted) for file in files] if len(files) > 1 else []
    return [keys for held, _ in each for keys in held], [row for _, used in each for row in used]
