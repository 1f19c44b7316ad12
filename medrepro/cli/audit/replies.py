"""What the records of calls say: which models answered, and whether a number's replies are all there."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from medrepro.calls.types import made_by
from medrepro.errors import MedreproError
from medrepro.provenance.tables import reading, scan
from schemas.replies import IMPORTED, Replies


def models_and_keys(
    tables: Mapping[str, dict[str, Any]], keys: pl.Series, vouched: Callable[[str], bool]
) -> tuple[list[dict[str, Any]], dict[str, int]]:
    """Describe each model that was called upstream, and count these keys and those of them that no record holds."""
    missing, uses = keys.unique(), defaultdict[str, list[tuple[str, str | None, str | None]]](list)
    total = len(missing)
    for file, table in tables.items():
        if table.get("table") != Replies.__name__:
            continue
        with suppress(MedreproError), reading(file):  # a damaged record is listed as changed
            rows = scan(file).select("key", "model", "model_digest", "runtime").collect()
            missing = missing.filter(~missing.is_in(rows["key"].implode()))
            for model, digest, runtime in rows.drop("key").unique().sort("model").iter_rows() if vouched(file) else ():
                uses[model].append((table["stage"], digest, runtime))

    models = []
    for model, each in uses.items():
        stages, digests, runtimes = (list(dict.fromkeys(filter(None, column))) for column in zip(*each, strict=True))
        makers = {made_by(runtime) for runtime in runtimes if runtime != IMPORTED}
        found = {"digests": sorted(digests), "runtimes": sorted(runtimes), "made_by": sorted(makers)}
        models.append({"pins": json.loads(model), **found, "stages": stages})
    return models, {"keys": total, "missing": len(missing)}
