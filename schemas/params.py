"""params.yaml: its shape, and the rules that tie its parts together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import Self, TypeVar

from pydantic import Field, model_validator

from medrepro.engines.entry import ModelEntry
from medrepro.engines.needs import NO_SCHEMAS
from medrepro.files.config import Config, suggest
from schemas.comparison import CompareParams
from schemas.data import DatasetEntry, Source
from schemas.finetune import ADAPTERS, AdapterEntry
from schemas.profile import OwnTags
from schemas.protocol import Block, TextBlock
from schemas.results import AVERAGE, FLOORS, REFERENCES

B = TypeVar("B", bound=Block)


class Download(Config):
    """A zip archive of a repository, which is unpacked into a folder that is not there yet."""

    url: str = Field(pattern=r"^https?://")
    only: list[str] = Field(default_factory=list)  # the folders and files to keep; by default, all


class Params(Config):
    """The keys that are no protocol's. `medrepro.study.protocols` adds a field for each protocol's block."""

    seed: int = 0
    max_failed: float = Field(default=0.0, ge=0, le=1)
    row_remote: str = ""
    downloads: dict[str, Download] = Field(default_factory=dict)  # by folder
    datasets: dict[str, DatasetEntry]
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    finetune: dict[str, AdapterEntry] = Field(default_factory=dict)
    compare: CompareParams = CompareParams()
    profile: OwnTags = Field(default_factory=dict)

    @model_validator(mode="after")
    def _adapters_are_models(self) -> Self:
        """Add each adapter to `models`, as its base's entry with an adapter, so no protocol need know of training."""
        plain = dict(self.models)
        for name, entry in self.finetune.items():
            if name in plain:
                raise ValueError(f"finetune: '{name}' stands under `models` too; an adapter needs no entry there")
            if fault := next(unknown(f"finetune.{name}.base", [entry.base], plain), None):
                raise ValueError(fault)
            self.models[name] = plain[entry.base].model_copy(update={"adapter": (ADAPTERS / name).as_posix()})
            for block in self.blocks.values():
                block.inherit(name, entry.base)
        return self

    @property
    def trained_on(self) -> dict[str, str]:
        """Map each adapter to the data set that it is trained on."""
        return {name: entry.dataset for name, entry in self.finetune.items()}

    @property
    def blocks(self) -> dict[str, Block]:
        return {name: value for name, value in self if isinstance(value, Block)}

    def block(self, kind: type[B]) -> B:
        return next(block for block in self.blocks.values() if isinstance(block, kind))


def cross_faults(params: Params) -> list[str]:
    """Check the keys against each other."""
    return [*_name_faults(params), *_model_faults(params), *_list_faults(params), *_profile_faults(params)]


def _name_faults(params: Params) -> Iterator[str]:
    """Names become folders, stage names and words of a command."""
    for section, names in {"datasets": list(params.datasets), "models": list(params.models)}.items():
        for name in names:
            if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", name):
                yield f"{section}: rename {name!r} to at most 64 letters, digits, '.', '_' or '-'"
            elif name.lower() in (AVERAGE, FLOORS, REFERENCES):
                yield f"{section}: rename '{name}', which the results use themselves"
        yield from (f"{section}: '{name}' stands twice, if case is ignored" for name in _repeated(names))


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(name.lower() for name in names).items() if count > 1]


def unknown(where: str, names: Iterable[str | None], known: Iterable[str]) -> Iterator[str]:
    known = list(known)
    for name in names:
        if name is not None and name not in known:
            yield f"{where}: unknown name '{name}', {suggest(name, known)}"


def _model_faults(params: Params) -> Iterator[str]:
    """A served model's replies are stored under its id and version, not its address."""
    for (name, one), (other_name, other) in combinations(params.models.items(), 2):
        if (
            (one.id, one.version) == (other.id, other.version)
            and one.base_url
            and other.base_url not in (None, one.base_url)
        ):
            yield f"models: '{name}' and '{other_name}' would share their replies; give each its own `version`"


def _profile_faults(params: Params) -> Iterator[str]:
    for dimension, tasks in params.profile.items():
        yield from unknown(f"profile.{dimension}", (task.partition("/")[0] for task in tasks), params.blocks)


def _list_faults(params: Params) -> Iterator[str]:
    for section, study in params.blocks.items():
        yield from unknown(f"{section}.datasets", study.datasets, params.datasets)
        yield from unknown(f"{section}.models", study.models, params.models)
        runs = (f"{dataset}-{model}" for dataset, model in product(study.datasets, study.models))
        for name in _repeated(study.datasets) or _repeated(runs):
            yield f"{section}: two stages would be named '{name}'; list each data set and model once, or rename one"
        for name, entry in params.datasets.items():
            known = name in study.datasets and entry.source in Source.names()
            if known and (kind := entry.terms.kind) not in study.reads:
                yield f"{section}.datasets: '{name}' holds {kind}, and this protocol reads {' or '.join(study.reads)}"
        for name, model in params.models.items():
            if name in study.models and model.is_nli:
                yield f"{section}.models: '{name}' is an NLI model, which can only judge"
            elif (
                name in study.models and isinstance(study, TextBlock) and study.structured and not model.follows_schemas
            ):
                yield f"{section}.structured: {name}: {NO_SCHEMAS}"
