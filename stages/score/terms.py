"""Evidence rows to the sample that each number is estimated on."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from medrepro.errors import MedreproError
from medrepro.files.hashing import digest
from medrepro.stats import Sample, why_undefined
from schemas.results import CONTRASTS, NAMES, OF_PARTS, PAIRED
from stages.score.names import Name


@dataclass(frozen=True, kw_only=True)
class Term:
    """The scored items of one number. A mean of several numbers has a term for each."""

    sample: Sample
    scored: int
    failed: int
    unreadable: int
    judge: str | None
    undefined: str | None  # a reason that is known before estimating


def read_terms(files: Iterable[tuple[str, pl.DataFrame]]) -> dict[Name, Term]:
    terms, homes = {}, dict[Name, str]()
    # By name alone, so that a cluster is the same in every file, and draws the same weight in every study.
    code = cache(lambda cluster: int(digest(cluster)[:15], 16))
    for file, evidence in files:
        clusters = evidence["cluster"].unique()
        codes = pl.Series(list(map(code, clusters.to_list())), dtype=pl.Int64)
        evidence = evidence.drop("reply_keys", strict=False).with_columns(
            pl.col("cluster").replace_strict(clusters, codes)
        )
        for key, rows in evidence.partition_by(NAMES, as_dict=True, include_key=False).items():
            if homes.setdefault(name := Name(*key), file) != file:
                raise MedreproError(f"{homes[name]} and {file} both hold evidence for {'/'.join(name)}.")
            terms[name] = _term(rows)
    return terms


def _term(rows: pl.DataFrame) -> Term:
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
    sample, count, judge = _sample(estimator, used), used["item_id"].n_unique(), rows["judge"][0]
    return Term(sample=sample, scored=count, failed=failed, unreadable=unreadable, judge=judge, undefined=undefined)


def _sample(estimator: str, rows: pl.DataFrame) -> Sample:
    parts = rival = None
    if estimator in PAIRED:
        rows, others = (rows.filter(part=part).sort("item_id") for part in ("a", "b"))
        rival = others["value"].to_numpy()
    elif estimator in (*OF_PARTS, "auc_within", *CONTRASTS):
        parts = rows["part"].rank("dense").to_numpy().astype(np.int64) - 1
    clusters, truth, value = (rows[column].to_numpy() for column in ("cluster", "truth", "value"))
    return Sample(estimator, clusters, truth=truth, value=value, parts=parts, rival=rival)
