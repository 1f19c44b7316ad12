"""The evidence that every protocol ends in, and the numbers made from it."""

from operator import not_

import pandera.polars as pa
import polars as pl
from pydantic import Field

from medrepro.files.config import Config
from medrepro.files.tables import Table

NAMES = ["protocol", "model", "dataset", "condition", "metric"]
AVERAGE = "average"  # stands for the model or the data set in a mean of numbers
REFERENCES = "references"  # stands for the model in numbers about the reference traces
FLOORS = "floors"  # stands for the model in baselines that use none

CONTRASTS = ["contrast", "count_contrast"]  # of shares, and of counts with no upper bound
P_VALUES = ["permutation_rows", "permutation_clusters"]
PAIRED = ["auc_difference", *P_VALUES]  # these compare the parts "a" and "b"
_RANKING = ["auc", "auprc", "precision_at_80", "auc_within", *PAIRED]
OF_PARTS = ["harmonic", "balanced", "macro"]  # means of the parts' ratios
BY_LABELS = ["corrected", "sensitivity", "specificity", "weighted_kappa"]  # of verdicts, some with people's labels
SETTLED = "settled"  # the part of those whose rows count by definition
_OF_TOTALS = ["rate", "difference", "mean", "ratio", *OF_PARTS, "kappa", "count", "position", *CONTRASTS]

# What a metric's name ends in, if the number is made from that metric's evidence.
BONFERRONI, P_VALUE, HOLM, REPEAT_SD, REPEAT_SE = "_bonferroni", "_p", "_p_holm", "_repeat_sd", "_repeat_se"


class Contrast(Config):
    """Two models, whose every shared number is subtracted: `a` minus `b`."""

    a: str
    b: str


class ScoreSettings(Config):
    seed: int
    evidence: list[str]
    profile: dict[str, list[str]] = Field(default_factory=dict)  # each dimension's tasks
    contrasts: dict[str, Contrast] = Field(default_factory=dict, exclude_if=not_)


class _Named(Table):
    protocol: str
    model: str
    dataset: str
    condition: str
    metric: str
    judge: str = pa.Field(nullable=True)


class Evidence(_Named):
    """One row per number, item and part. An item outside a number's denominator is not `counted`.

    docs/statistics.md says what `truth`, `value` and `part` hold for each estimator.
    """

    estimator: str = pa.Field(isin=[*_OF_TOTALS, *_RANKING, *BY_LABELS])
    item_id: str
    part: str  # "" where the estimator has no use for it
    cluster: str
    counted: bool
    status: str = pa.Field(isin=["ok", "unreadable", "failed"])
    truth: float = pa.Field(nullable=True)
    value: float = pa.Field(nullable=True)
    undefined: str = pa.Field(nullable=True, str_length={"min_value": 1})  # why the whole number has no value
    reply_keys: list[str]

    class Config:
        unique = [*NAMES, "item_id", "part"]

    @pa.dataframe_check
    @classmethod
    def only_scored_rows_have_a_value(cls, data: pa.PolarsData) -> pl.LazyFrame:
        scored, has_value = pl.col("counted") & (pl.col("status") != "failed"), pl.col("value").is_not_null()
        return data.lazyframe.select((has_value == scored) | (scored & pl.col("undefined").is_not_null()))

    @pa.dataframe_check
    @classmethod
    def values_and_truths_suit_their_estimator(cls, data: pa.PolarsData) -> pl.LazyFrame:
        estimator, truth, value = pl.col("estimator"), pl.col("truth"), pl.col("value")
        suits = (
            pl.when(estimator == "rate")
            .then(value.is_between(0, 1))
            .when(estimator == "difference")
            .then(value.is_between(-1, 1))
            .when(estimator.is_in(["ratio", *OF_PARTS, "contrast"]))
            .then(truth.is_finite() & value.is_between(0, truth))
            .when(estimator.is_in(["count", "count_contrast"]))
            .then(truth.is_finite() & (truth > 0) & (value >= 0))
            .when(estimator == "position")
            .then(truth.is_finite() & (truth > 0) & (value >= truth))
            .when(estimator == "kappa")
            .then(truth.is_in([0.0, 1.0]) & value.is_in([0.0, 1.0]))
            .when(estimator.is_in(BY_LABELS))
            .then(value.is_in([0.0, 1.0]) & truth.is_between(0, 1).fill_null(True))
            .when(estimator.is_in(_RANKING))
            .then(truth.is_in([0.0, 1.0]))
            .otherwise(True)
        )
        return data.lazyframe.select(value.is_null() | (value.is_finite() & suits).fill_null(False))

    @pa.dataframe_check
    @classmethod
    def a_number_has_one_estimator(cls, data: pa.PolarsData) -> pl.LazyFrame:
        return data.lazyframe.select(pl.col("estimator").n_unique().over(NAMES) == 1)

    @pa.dataframe_check
    @classmethod
    def a_mean_of_ratios_has_at_most_two_parts(cls, data: pa.PolarsData) -> bool:
        rows = data.lazyframe.filter(pl.col("value").is_not_null(), pl.col("estimator").is_in(["harmonic", "balanced"]))
        return rows.filter(pl.col("part").n_unique().over(NAMES) > 2).collect().is_empty()

    @pa.dataframe_check
    @classmethod
    def a_contrast_adds_as_many_parts_as_it_subtracts(cls, data: pa.PolarsData) -> bool:
        rows = data.lazyframe.filter(pl.col("estimator").is_in(CONTRASTS)).filter(
            pl.col("undefined").is_null().all().over(NAMES)
        )
        parts = rows.drop_nulls("value").select(*NAMES, "part").unique()
        sign = pl.col("part").str.head(1).replace_strict({"+": 1, "-": -1}, default=0)
        return parts.filter((sign == 0) | (sign.sum().over(NAMES) != 0)).collect().is_empty()

    @pa.dataframe_check
    @classmethod
    def a_pair_is_parts_a_and_b_with_one_truth_and_cluster(cls, data: pa.PolarsData) -> bool:
        rows = data.lazyframe.filter(pl.col("value").is_not_null(), pl.col("estimator").is_in(PAIRED))
        differ = [pl.col(name) != pl.col(name).first().over(*NAMES, "item_id") for name in ("truth", "cluster")]
        return rows.filter(pl.any_horizontal(~pl.col("part").is_in(["a", "b"]), *differ)).collect().is_empty()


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


class Curves(Table):
    """The points of each AUC's two curves, to be joined by straight lines in the order of `point`."""

    id: str  # of the AUC in Metrics
    kind: str = pa.Field(isin=["roc", "pr"])
    point: int = pa.Field(ge=0)
    x: float = pa.Field(ge=0, le=1)  # roc: false positive rate; pr: recall
    y: float = pa.Field(ge=0, le=1)  # roc: recall; pr: precision

    class Config:
        unique = ["id", "kind", "point"]
