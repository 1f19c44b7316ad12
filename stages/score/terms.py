"""Evidence rows to the sample that each number is estimated on."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter
from pathlib import Path

import numpy as np
import polars as pl

from medrepro.errors import MedreproError
from medrepro.files.hashing import digest
from medrepro.pipeline import paths
from medrepro.stats import Sample, corrected, why_undefined
from schemas.results import BY_LABELS, CONTRASTS, NAMES, OF_PARTS, P_VALUES, PAIRED, SETTLED, ScoreSettings
from stages.score.names import Name


@dataclass(frozen=True, kw_only=True)
class Term:
    """The scored items of one number. A mean of several numbers, or of several repeats, has a term for each."""

    name: Name
    repeat: int
    sample: Sample
    scored: int
    failed: int
    unreadable: int
    judge: str | None
    undefined: str | None  # a reason that is known before estimating
    rows: pl.DataFrame | None = None  # kept only for a contrast, or for the spread between repeats


def read_terms(files: Iterable[tuple[str, pl.DataFrame]], settings: ScoreSettings) -> dict[Name, list[Term]]:
    """Read each number's term in each repeat. The terms of repeated numbers and of contrasted models keep their rows.

    A p-value, and a number that only some of the repeats give, is that of the first repeat.
    """
    terms, homes = defaultdict[Name, list[Term]](list), dict[tuple[Name, int], str]()
    repeats = Counter(map(_stage, settings.evidence))
    contrasted = {model for contrast in settings.contrasts.values() for model in (contrast.a, contrast.b)}
    # By name alone, so that a cluster is the same in every file, and draws the same weight in every study.
    code = cache(lambda cluster: int(digest(cluster)[:15], 16))
    for file, evidence in files:
        clusters, repeat = evidence["cluster"].unique(), paths.repeat_of(Path(file))
        codes = pl.Series(list(map(code, clusters.to_list())), dtype=pl.Int64)
        evidence = evidence.drop("reply_keys", strict=False).with_columns(
            pl.col("cluster").replace_strict(clusters, codes)
        )
        for key, rows in evidence.partition_by(NAMES, as_dict=True, include_key=False).items():
            if homes.setdefault((name := Name(*key), repeat), file) != file:
                raise MedreproError(f"{homes[name, repeat]} and {file} both hold evidence for {'/'.join(name)}.")
            kept = repeats[_stage(file)] > 1 or name.model in contrasted
            terms[name].append(replace(term_of(name, rows, repeat), rows=rows if kept else None))

    def used(name: Name, some: list[Term]) -> list[Term]:
        first, *later = sorted(some, key=attrgetter("repeat"))
        whole = len(some) == repeats[_stage(homes[name, 1])] and first.sample.estimator not in P_VALUES
        return [first, *later] if whole else [first]

    return {name: used(name, some) for name, some in terms.items() if (name, 1) in homes}


def _stage(file: str) -> Path:
    return paths.stage_folder(Path(file).parent)


def term_of(name: Name, rows: pl.DataFrame, repeat: int, parts: pl.Series | None = None) -> Term:
    """Make a term. Its parts are numbered in the order of `parts`, which are by default its own."""
    estimator = rows["estimator"][0]
    failed = rows["item_id"].filter(rows["counted"] & (rows["status"] == "failed")).n_unique()
    scored = used = rows.drop_nulls("value") if rows["value"].has_nulls() else rows
    if estimator in PAIRED:
        used = scored.filter(pl.col("item_id").is_duplicated())
    elif estimator == "auc_within":
        used = scored.filter(pl.col("truth").n_unique().over("part") == 2)

    undefined = None
    if rows["undefined"].count():
        undefined = "; ".join(rows["undefined"].drop_nulls().unique().sort())
    elif scored.is_empty():
        undefined = "every item failed" if failed else "no item is in its denominator"
    elif used.is_empty():
        undefined = "no item has both scores" if estimator in PAIRED else why_undefined(estimator)
    unreadable = used["item_id"].filter(used["status"] == "unreadable").n_unique()
    sample, count, judge = _sample(estimator, used, parts), used["item_id"].n_unique(), rows["judge"][0]
    if estimator in BY_LABELS:  # it is the labels that bound its precision
        count, unreadable = used["truth"].count(), 0
    return Term(
        name=name,
        repeat=repeat,
        sample=replace(sample, number=name),
        scored=count,
        failed=failed,
        unreadable=unreadable,
        judge=judge,
        undefined=undefined,
    )


def _sample(estimator: str, rows: pl.DataFrame, every_part: pl.Series | None) -> Sample:
    parts = rival = None
    if estimator in PAIRED:
        rows, others = (rows.filter(part=part).sort("item_id") for part in ("a", "b"))
        rival = others["value"].to_numpy()
    elif estimator in (*OF_PARTS, "auc_within", *CONTRASTS):
        every_part = rows["part"].unique().sort() if every_part is None else every_part
        parts = every_part.search_sorted(rows["part"]).to_numpy().astype(np.int64)
    elif estimator in BY_LABELS:
        ranks = rows["part"].rank("dense").to_numpy().astype(np.int64)
        parts = np.where((rows["part"] == SETTLED).to_numpy(), corrected.SETTLED, ranks)
    clusters, truth, value = (rows[column].to_numpy() for column in ("cluster", "truth", "value"))
    return Sample(estimator, clusters, truth=truth, value=value, parts=parts, rival=rival)
