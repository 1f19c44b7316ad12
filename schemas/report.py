"""What the report is told about the study, beside its numbers."""

from operator import not_
from typing import Annotated, Any

from pydantic import Field

from medrepro.engines.entry import Model, Price
from medrepro.files.config import Config
from schemas.results import Contrast

# Names become paths, which must stay within the study.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]


class Scope(Config):
    models: list[Name]
    datasets: list[Name]


class Design(Scope):
    split: str
    limit: int | None


class RenderSettings(Config):
    seed: int
    datasets: list[Name]
    models: dict[str, Model]
    profile: dict[str, list[str]] = Field(default_factory=dict)
    trained_on: dict[str, str] = Field(default_factory=dict)  # each adapter's data set
    designs: dict[Name, dict[str, Any]] = Field(default_factory=dict)  # of the protocols with a package in reports/
    plain: dict[Name, Scope] = Field(default_factory=dict)  # the protocols with no chapter of their own
    contrasts: dict[str, Contrast] = Field(default_factory=dict, exclude_if=not_)
    repeats: int = Field(default=1, exclude_if=lambda repeats: repeats == 1)
    slices: dict[Name, list[str]] = Field(default_factory=dict, exclude_if=not_)  # by data set
    prices: dict[str, Price] = Field(default_factory=dict, exclude_if=not_)  # by model
