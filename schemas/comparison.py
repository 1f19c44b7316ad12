"""Our numbers against the papers': the params, the stage's settings, and its table."""

import pandera.polars as pa
from pydantic import Field

from medrepro.files.config import Config
from medrepro.files.tables import Table

VERDICTS = ["consistent", "differs", "not comparable", "not run"]


class CompareParams(Config):
    models: dict[str, str] = Field(default_factory=dict)  # our name to the paper's, where the id does not tell


class PaperRun(Config):
    """One of a paper's models on one of its data sets, as this study ran it."""

    protocol: str
    model: str
    dataset: str
    published_model: str
    source: str
    differences: dict[str, list[str]]  # from the paper's set-up, by the condition that they touch; "" touches all


class CompareSettings(Config):
    runs: list[PaperRun]


class Comparison(Table):
    """One row per printed figure. `ours`, its interval and `tolerance` are on the scale of `published`."""

    protocol: str
    row: int  # of the paper's file, from 0
    model: str
    dataset: str
    metric: str
    published: str  # as printed
    source: str
    secondary: bool  # taken from a summary of the paper
    verdict: str = pa.Field(isin=VERDICTS)
    reasons: list[str]
    ids: list[str]  # of our numbers behind it
    ours: float = pa.Field(nullable=True)
    ci_low: float = pa.Field(nullable=True)
    ci_high: float = pa.Field(nullable=True)
    n: int = pa.Field(nullable=True)
    tolerance: float = pa.Field(nullable=True)

    class Config:
        unique = ["protocol", "row"]
