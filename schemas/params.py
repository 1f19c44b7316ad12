"""params.yaml: its shape, and the rules that tie its parts together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from operator import not_
from typing import Any, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from medrepro.engines.entry import VARIANT_KEYS, ModelEntry, Price
from medrepro.engines.needs import NO_SCHEMAS
from medrepro.files.config import Config, suggest
from schemas.comparison import CompareParams
from schemas.data import DatasetEntry, Source
from schemas.finetune import ADAPTERS, AdapterEntry
from schemas.profile import OwnTags
from schemas.protocol import Block, TextBlock
from schemas.results import AVERAGE, FLOORS, REFERENCES, Contrast

B = TypeVar("B", bound=Block)


class Download(Config):
    """A zip archive of a repository, which is unpacked into a folder that is not there yet."""

    url: str = Field(pattern=r"^https?://")
    only: list[str] = Field(default_factory=list)  # the folders and files to keep; by default, all


class Params(Config):
    """The keys that are no protocol's. `medrepro.study.protocols` adds a field for each protocol's block."""

    seed: int = 0
    max_failed: float = Field(default=0.0, ge=0, le=1)
    budget: float | None = Field(default=None, ge=0, exclude_if=lambda budget: budget is None)
    row_remote: str = ""
    downloads: dict[str, Download] = Field(default_factory=dict)  # by folder
    datasets: dict[str, DatasetEntry]
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    finetune: dict[str, AdapterEntry] = Field(default_factory=dict)
    compare: CompareParams = CompareParams()
    profile: OwnTags = Field(default_factory=dict)
    contrasts: dict[str, Contrast | None] = Field(default_factory=dict)  # null switches an adapter's off
    repeats: int = Field(default=1, ge=1, le=100)
    # Files of people's labels: by protocol, then data set, then model.
    reviews: dict[str, dict[str, dict[str, str]]] = Field(default_factory=dict, exclude_if=not_)

    @field_validator("models", mode="before")
    @classmethod
    def _variants_have_their_bases_keys(cls, models: Any) -> Any:
        if not isinstance(models, dict):
            return models
        variants = {name: entry for name, entry in models.items() if isinstance(entry, dict) and "like" in entry}
        bases = {str(name): entry for name, entry in models.items() if isinstance(entry, dict) and name not in variants}
        for name, entry in variants.items():
            if others := [str(key) for key in entry if key not in VARIANT_KEYS]:
                raise ValueError(f"{name} is `like` another, so it takes only prompts and decoding, not {others[0]}")
            if fault := next(unknown(f"{name}.like", [str(entry["like"])], bases), None):
                raise ValueError(fault)
        return models | {name: bases[str(entry["like"])] | entry for name, entry in variants.items()}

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
        for (name, base), block in product(self.bases.items(), self.blocks.values()):
            block.inherit(name, base)
        return self

    @property
    def bases(self) -> dict[str, str]:
        """Map each variant and adapter to the model that it comes from."""
        variants = {name: entry.like for name, entry in self.models.items() if entry.like}
        return variants | {name: entry.base for name, entry in self.finetune.items()}

    @property
    def all_contrasts(self) -> dict[str, Contrast]:
        """Return the named contrasts, and that of each adapter with its base where one protocol tests both."""
        named = [{each.a, each.b} for each in self.contrasts.values() if each]
        adapters = {
            f"{name}-vs-{entry.base}": Contrast(a=name, b=entry.base)
            for name, entry in self.finetune.items()
            if self.tests_both(name, entry.base) and {name, entry.base} not in named
        }
        contrasts = {name: each for name, each in adapters.items() if name not in self.models} | self.contrasts
        return {name: each for name, each in contrasts.items() if each}

    @property
    def prices(self) -> dict[str, Price]:
        return {name: entry.price for name, entry in self.models.items() if entry.price}

    def tests_both(self, *models: str) -> bool:
        return any(block.datasets and set(models) <= set(block.models) for block in self.blocks.values())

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
    checks = (_name_faults, _model_faults, _list_faults, _profile_faults, _contrast_faults, _review_faults)
    return [fault for check in checks for fault in check(params)]


def _name_faults(params: Params) -> Iterator[str]:
    """Names become folders, stage names and words of a command."""
    contrasts = [name for name, contrast in params.contrasts.items() if contrast]
    for section, names in {"datasets": [*params.datasets], "models": [*params.models], "contrasts": contrasts}.items():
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


def _review_faults(params: Params) -> Iterator[str]:
    yield from unknown("reviews", params.reviews, params.blocks)
    for name, block in params.blocks.items():
        yield from unknown(f"reviews.{name}", params.reviews.get(name, {}), block.datasets)
        for dataset, files in params.reviews.get(name, {}).items():
            yield from unknown(f"reviews.{name}.{dataset}", files, block.models)


def _contrast_faults(params: Params) -> Iterator[str]:
    for name, contrast in ((name, contrast) for name, contrast in params.contrasts.items() if contrast):
        if name.lower() in map(str.lower, params.models):
            yield f"contrasts: rename '{name}', which is a model's name, and stands in a model's place in ids"
        if strangers := list(unknown(f"contrasts.{name}", [contrast.a, contrast.b], params.models)):
            yield from strangers
        elif contrast.a == contrast.b:
            yield f"contrasts.{name}: `a` and `b` are the same model"
        elif not params.tests_both(contrast.a, contrast.b):
            yield f"contrasts.{name}: no protocol tests both {contrast.a} and {contrast.b}. Add them to its `models`"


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
            if name in study.models and model.is_nli and not study.tests_judges:
                yield f"{section}.models: '{name}' is an NLI model, which can only judge"
            elif (
                name in study.models and isinstance(study, TextBlock) and study.structured and not model.follows_schemas
            ):
                yield f"{section}.structured: {name}: {NO_SCHEMAS}"
