"""Evidence to numbers, for every protocol."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from medrepro.files.hashing import seed_from
from medrepro.files.tables import read_table, write_table
from medrepro.stats import ESTIMATORS, Sample, estimate
from schemas.results import AVERAGE, NAMES, REFERENCES, Evidence, Metrics, ScoreSettings
from stages import paths

# ClinHallu reports these as plain means over its models.
ACROSS_MODELS = {"delta_accuracy", "fix", "break"}


class Name(NamedTuple):
    protocol: str
    model: str
    dataset: str
    condition: str
    metric: str


@dataclass(frozen=True)
class Part:
    """One number's scored items. A mean of numbers has several parts."""

    sample: Sample
    failed: int
    unreadable: int
    judge: str | None


def run() -> None:
    settings = ScoreSettings.read(paths.settings("score"))
    numbers = {name: [part] for path in settings.evidence for name, part in _parts(read_table(Evidence, Path(path)))}
    numbers |= _means({name: parts for name, parts in numbers.items() if name.model != REFERENCES}, "dataset")
    numbers |= _means({name: parts for name, parts in numbers.items() if name.metric in ACROSS_MODELS}, "model")
    write_table(Metrics, (_row(name, parts, settings.seed) for name, parts in numbers.items()), paths.METRICS)


def _parts(evidence: pl.DataFrame) -> Iterator[tuple[Name, Part]]:
    for key, rows in evidence.drop("reply_keys").partition_by(NAMES, as_dict=True).items():
        counted = rows.filter("counted")
        scored = counted.filter(pl.col("status") != "failed")
        clusters = scored["cluster"].hash().to_numpy().astype(np.int64)
        sample = Sample(
            ESTIMATORS[rows["estimator"][0]], clusters, scored["truth"].to_numpy(), scored["value"].to_numpy()
        )
        unreadable = len(scored.filter(pl.col("status") == "unreadable"))
        yield Name(*key), Part(sample, len(counted) - len(scored), unreadable, rows["judge"][0])


def _means(numbers: dict[Name, list[Part]], over: str) -> dict[Name, list[Part]]:
    """Unweighted means over all of a protocol's data sets, or models. A number that one of them lacks gets none."""
    members = defaultdict(set)
    groups = defaultdict(list)
    for name in sorted(numbers):
        members[name.protocol].add(getattr(name, over))
        groups[name._replace(**{over: AVERAGE})].append(numbers[name])
    return {
        name: [part for parts in group for part in parts]
        for name, group in groups.items()
        if len(group) == len(members[name.protocol]) > 1
    }


def _row(name: Name, parts: list[Part], seed: int) -> dict[str, Any]:
    samples = [part.sample for part in parts]
    result = undefined = None
    if empty := [part for part in parts if not len(part.sample.value)]:
        undefined = "every item failed" if empty[0].failed else "no item is in its denominator"
    elif (result := estimate(samples, seed_from(seed))) is None:  # one seed: equal evidence, equal intervals
        undefined = samples[0].estimator.undefined
    return name._asdict() | {
        "id": "/".join(name),
        "judge": parts[0].judge,
        "value": result and result.value,
        "ci_low": result and result.low,
        "ci_high": result and result.high,
        "n": sum(len(sample.value) for sample in samples),
        "n_failed": sum(part.failed for part in parts),
        "n_unreadable": sum(part.unreadable for part in parts),
        "n_clusters": len(np.unique(np.concatenate([sample.clusters for sample in samples]))),
        "undefined": f"a part of this mean is undefined: {undefined}" if undefined and len(parts) > 1 else undefined,
    }
