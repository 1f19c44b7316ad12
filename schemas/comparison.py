"""Our numbers against the papers': the params, the stage's settings, and its table."""

import re
from operator import not_
from pathlib import Path
from typing import Any, Literal

import pandera.polars as pa
from pydantic import Field, field_validator

from medrepro.files.config import Config
from medrepro.files.tables import Table

VERDICTS = ["reproduced", "consistent", "differs", "not comparable", "not run"]
OWN = "own"  # stands for the protocol in the rows of the user's own figures
REPEATED = "the tolerance is that between repeats on the same items"  # among the reasons of such a verdict
Origin = Literal["imported", "authors"]  # of replies that were read from a file; the second are those behind the paper


class PrintedFigure(Config):
    """A figure that a paper prints for one of this study's numbers."""

    id: str
    value: str  # as printed, since its last digit matters
    source: str
    unit: Literal["percent", "plain"] | None = None

    @field_validator("id")
    @classmethod
    def _names_a_number(cls, number_id: str) -> str:
        if not re.fullmatch(r"[^/\s]+(/[^/\s]+){4}", number_id):
            raise ValueError("write it as protocol/model/dataset/condition/metric, as in the report's numbers.csv")
        return number_id

    @field_validator("value")
    @classmethod
    def _is_one_number(cls, value: str) -> str:
        if not re.fullmatch(r"[-+]?([0-9]{1,12}(\.[0-9]{1,12})?|\.[0-9]{1,12})", value):
            raise ValueError("write one number as it is printed, such as 65.04, with no thousands mark or interval")
        return value


class CompareParams(Config):
    models: dict[str, str] = Field(default_factory=dict)  # our name to the paper's, where the id does not tell
    published: list[str | PrintedFigure] = Field(default_factory=list)  # tables of figures; a pack holds their rows

    @field_validator("published", mode="before")
    @classmethod
    def _rows_are_figures(cls, entries: Any) -> Any:
        """Or a row's fault would be named once for each kind of entry."""
        if not isinstance(entries, list):
            return entries
        return [PrintedFigure.model_validate(entry) if isinstance(entry, dict) else entry for entry in entries]

    @property
    def files(self) -> list[Path]:
        return [Path(entry).expanduser() for entry in self.published if isinstance(entry, str)]


class PaperRun(Config):
    """One of a paper's models on one of its data sets, as this study ran it."""

    protocol: str
    model: str
    dataset: str
    published_model: str
    source: str
    differences: dict[str, list[str]]  # from the paper's set-up, by the condition that they touch; "" touches all
    metrics: dict[str, str] = Field(default_factory=dict, exclude_if=not_)  # to those computed in the authors' way


class CompareSettings(Config):
    runs: list[PaperRun]
    own: list[PrintedFigure] = Field(default_factory=list, exclude_if=not_)
    origins: dict[str, Origin] = Field(default_factory=dict, exclude_if=not_)  # by model


class Comparison(Table):
    """One row per printed figure. `ours`, its interval and `tolerance` are on the scale of `published`."""

    protocol: str
    row: int  # of the paper's file, or among the user's own figures, from 0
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
