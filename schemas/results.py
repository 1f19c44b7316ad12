"""The evidence that every protocol ends in, and the numbers made from it."""

import pandera.polars as pa
import polars as pl

from medrepro.files.config import Config
from medrepro.files.tables import Table

NAMES = ["protocol", "model", "dataset", "condition", "metric"]
AVERAGE = "average"  # stands for the model or the data set in a mean of numbers
REFERENCES = "references"  # stands for the model in numbers about the reference traces


class ScoreSettings(Config):
    seed: int
    evidence: list[str]


class _Named(Table):
    protocol: str
    model: str
    dataset: str
    condition: str
    metric: str
    judge: str = pa.Field(nullable=True)


class Evidence(_Named):
    """One row per number and item. An item outside a number's denominator is not `counted`."""

    estimator: str = pa.Field(isin=["rate", "difference", "kappa"])
    item_id: str
    cluster: str
    counted: bool
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    truth: float = pa.Field(nullable=True)
    value: float = pa.Field(nullable=True, ge=-1, le=1)
    reply_keys: list[str]

    class Config:
        unique = [*NAMES, "item_id"]

    @pa.dataframe_check
    @classmethod
    def only_scored_rows_have_a_value(cls, data: pa.PolarsData) -> pl.LazyFrame:
        scored = pl.col("counted") & (pl.col("status") != "failed")
        return data.lazyframe.select(pl.col("value").is_not_null() == scored)


class Metrics(_Named):
    """One row per number. `n` holds the unreadable replies, and not the failed calls."""

    id: str
    value: float = pa.Field(nullable=True)
    ci_low: float = pa.Field(nullable=True)
    ci_high: float = pa.Field(nullable=True)
    n: int = pa.Field(ge=0)
    n_failed: int = pa.Field(ge=0)
    n_unreadable: int = pa.Field(ge=0)
    n_clusters: int = pa.Field(ge=0)
    undefined: str = pa.Field(nullable=True)  # why there is no value

    class Config:
        unique = ["id"]

    @pa.dataframe_check
    @classmethod
    def a_missing_value_has_a_reason(cls, data: pa.PolarsData) -> pl.LazyFrame:
        return data.lazyframe.select(pl.col("value").is_null() == pl.col("undefined").is_not_null())
