"""People's labels of a judged rate: the review stage's settings, and its table."""

import pandera.polars as pa

from medrepro.files.config import Config
from medrepro.files.tables import Table

CORRECTED = "_corrected"
# What a reviewed rate's name ends in, for each number that the labels give.
OF_THE_JUDGE = {"_sensitivity": "sensitivity", "_specificity": "specificity", "_judge_kappa": "weighted_kappa"}
RATER_AGREEMENT, RATER_KAPPA, UNDECIDED = "_rater_agreement", "_rater_kappa", "_undecided"
SUFFIXES = (CORRECTED, *OF_THE_JUDGE, RATER_AGREEMENT, RATER_KAPPA, UNDECIDED)
YES, NO, CANNOT_TELL = "yes", "no", "cannot tell"
FOLDER, FILE = "review-{protocol}", "reviewed.parquet"


class JudgedRate(Config):
    """Rates of a protocol that people can check, item by item."""

    pattern: str  # of condition/metric
    ask: str  # a plain question, to which yes is a value of 1
    reference: str = "Reference answer"  # what the page calls the truth
    shown: str | None = None  # "module:function" that gives each item's text to be judged, if that is not its reply


class ReviewSettings(Config):
    rates: list[JudgedRate]
    questions: str | None  # as the protocol declares it


class Reviewed(Table):
    """One row per label, with what its rater saw."""

    condition: str
    metric: str
    item_id: str
    rater: str
    label: str = pa.Field(isin=[YES, NO, CANNOT_TELL])
    comment: str
    drawn: bool  # at random
    verdict: bool  # the judge's
    ask: str
    question: str
    reference: str
    reply: str

    class Config:
        unique = ["condition", "metric", "item_id", "rater"]
