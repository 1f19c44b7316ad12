"""This protocol, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import cast

from pydantic import Field

from medrepro.engines.entry import Model
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, call_settings
from medrepro.pipeline.workload import Workload, measure
from schemas.params import Params
from schemas.protocol import SplitBlock
from schemas.report import Scope

from . import ask


class Section(SplitBlock):
    """Its keys in params.yaml, beside `models`, `datasets`, `split` and `limit`. Each needs a default."""

    max_tokens: int = Field(default=8, ge=1)


def _own(params: Params) -> Section:
    return cast(Section, params.protocols["yesno"])


def faults(params: Params) -> Iterator[str]:
    if _own(params).datasets and not _own(params).models:
        yield "yesno.models: name a model to ask, or leave yesno.datasets empty"


def links(params: Params) -> list[Link]:
    return []


def readers(params: Params, dataset: str) -> list[str]:
    return _own(params).models


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    own = _own(params).model_dump(exclude={"models", "datasets"})
    return {
        paths.settings("yesno", name): ask.Settings(**call_settings(params, models[name], "model", name), **own)
        for name in _own(params).models
    }


def upcoming(params: Params) -> dict[str, list[str]]:
    return {}


def evidence(params: Params) -> list[Path]:
    return [paths.run_folder("yesno", *run, "yesno") for run in product(_own(params).datasets, _own(params).models)]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    return Scope(models=_own(params).models, datasets=_own(params).datasets)


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    found = []
    for model in _own(params).models:
        if unseen is None:
            ask.run(dataset, model)
        given = ask.Settings.read(paths.settings("yesno", model))
        folder = paths.run_folder("yesno", dataset, model, "yesno")
        found.append(measure(f"yesno@{dataset}-{model}", given, _own(params).tested(unseen or {}), 2, folder))
    return found
