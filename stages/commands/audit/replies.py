"""What the records of calls say: which models answered, and whether a number's replies are all there."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from medrepro.errors import MedreproError
from schemas.replies import Replies
from stages.commands.provenance.tables import reading, scan

_PINS = ["model", "model_digest", "runtime"]


def models_and_keys(
    tables: Mapping[str, dict[str, Any]], keys: pl.Series, vouched: Callable[[str], bool]
) -> tuple[list[dict[str, Any]], int]:
    """Each model that was called upstream, and how many of these keys no record holds."""
    recorded, pins = [keys.clear()], defaultdict[str, list[tuple[str, str | None, str | None]]](list)
    for file, table in tables.items():
        if table.get("table") != Replies.__name__:
            continue
        try:
            with reading(file):
                held, used = pl.collect_all([scan(file).select("key"), scan(file).select(_PINS).unique()])
        except MedreproError:  # it is listed as changed, and its keys as missing
            continue
        recorded.append(held["key"])
        for model, digest, runtime in used.iter_rows() if vouched(file) else ():
            pins[model].append((table["stage"], digest, runtime))

    models = []
    for model, uses in pins.items():
        stages, digests, runtimes = (list(dict.fromkeys(filter(None, column))) for column in zip(*uses, strict=True))
        models.append(
            {"pins": json.loads(model), "digests": sorted(digests), "runtimes": sorted(runtimes), "stages": stages}
        )
    missing = keys.to_frame("key").join(pl.concat(recorded).to_frame("key"), on="key", how="anti")
    return models, len(missing)
