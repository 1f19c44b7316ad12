"""The protocols, and what `check` and `plan` ask of each. A protocol answers in its `wiring` module."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from pydantic import create_model

import stages
from medrepro.engines.entry import Model
from medrepro.files.config import Config
from medrepro.pipeline.links import Link
from medrepro.pipeline.workload import Workload
from schemas.params import Params, read_params
from schemas.protocol import Block
from stages.stagewise.tuning import wiring as finetune


class Wiring(Protocol):
    def faults(self, params: Params) -> Iterator[str]:
        """Of its own keys in params.yaml."""

    def links(self, params: Params) -> list[Link]:
        """To the user's files that its stages depend on, but for those of the models under test."""

    def readers(self, params: Params, dataset: str) -> list[str]:
        """Every model that is sent the data set's rows, or replies to them."""

    def settings(self, params: Params, models: Mapping[str, Model]) -> dict[Path, Config]: ...

    def upcoming(self, params: Params) -> dict[str, list[str]]:
        """By stage, the models that have new work if that stage gets new replies."""

    def evidence(self, params: Params) -> list[Path]:
        """The folders that hold it."""

    def design(self, params: Params, models: Mapping[str, Model]) -> Config:
        """What the report is told. For a protocol with no chapter of its own in reports/, a `Scope`."""

    def workloads(self, params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
        """By running its stages on dry-run settings; for a data set still to download, from its items by split."""


def _wirings() -> dict[str, Wiring]:
    """Each folder of stages/ with a wiring.py is a protocol of that name. Training comes before any test."""
    found = sorted(file.parent.name for file in Path(stages.__path__[0]).glob("*/wiring.py"))
    names = dict.fromkeys([*(name for name in Params.model_fields if name in found), *found])
    return {"finetune": finetune} | {name: cast(Wiring, import_module(f"stages.{name}.wiring")) for name in names}


PROTOCOLS = _wirings()


@cache
def study_params() -> type[Params]:
    """`Params`, with a section for each protocol that it does not name: the class `Section` in that one's wiring."""
    sections: dict[str, Any] = {}
    for name in (name for name in PROTOCOLS if name not in Params.model_fields):
        section: type[Block] = vars(PROTOCOLS[name])["Section"]
        sections[name] = (section, section(models=[], datasets=[]))
    return create_model("Params", __base__=Params, **sections) if sections else Params


def read_study(path: Path) -> Params:
    return read_params(path, study_params())


def datasets_of(params: Params, protocol: str) -> list[str]:
    return params.training_data if protocol == "finetune" else params.protocols[protocol].datasets


def running(params: Params) -> dict[str, Wiring]:
    return {name: wiring for name, wiring in PROTOCOLS.items() if datasets_of(params, name)}


def readers(params: Params) -> list[tuple[str, str]]:
    """Each data set with each model that is sent its rows."""
    pairs = (
        (dataset, model)
        for name, wiring in PROTOCOLS.items()
        for dataset in datasets_of(params, name)
        for model in wiring.readers(params, dataset)
    )
    return list(dict.fromkeys(pairs))


def models_in_use(params: Params) -> list[str]:
    return list(dict.fromkeys(model for _, model in readers(params)))
