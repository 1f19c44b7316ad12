"""params.yaml: its shape, and the rules that tie its parts together."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from medrepro.engines.entry import ModelEntry
from medrepro.engines.needs import NO_SCHEMAS
from medrepro.errors import MedreproError
from medrepro.files.config import Config, problems, suggest
from medrepro.files.yaml_file import read_yaml
from schemas.agents import AgentsParams
from schemas.comparison import CompareParams
from schemas.data import DatasetEntry, Source
from schemas.detection import DetectionParams
from schemas.dialogue import DialogueParams
from schemas.factcheck import FactcheckParams
from schemas.finetune import ADAPTERS, AdapterEntry
from schemas.profile import OwnTags
from schemas.protocol import Block, TextBlock
from schemas.results import AVERAGE, FLOORS, REFERENCES
from schemas.stagewise import StagewiseParams
from schemas.traps import TrapsParams


class Params(Config):
    seed: int = 0
    max_failed: float = Field(default=0.0, ge=0, le=1)
    row_remote: str
    datasets: dict[str, DatasetEntry]
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    finetune: dict[str, AdapterEntry] = Field(default_factory=dict)
    stagewise: StagewiseParams
    detection: DetectionParams
    traps: TrapsParams
    factcheck: FactcheckParams
    dialogue: DialogueParams
    agents: AgentsParams
    compare: CompareParams = CompareParams()
    profile: OwnTags = Field(default_factory=dict)

    @model_validator(mode="after")
    def _adapters_are_models(self) -> Self:
        """Each joins `models` as its base's entry with an adapter, so no protocol need know of fine-tuning."""
        plain, formats = dict(self.models), self.stagewise.trace_format_for
        for name, entry in self.finetune.items():
            if name in plain:
                raise ValueError(f"finetune: '{name}' stands under `models` too; an adapter needs no entry there")
            if fault := next(unknown(f"finetune.{name}.base", [entry.base], plain), None):
                raise ValueError(fault)
            self.models[name] = plain[entry.base].model_copy(update={"adapter": (ADAPTERS / name).as_posix()})
            if entry.base in formats:
                formats.setdefault(name, formats[entry.base])
        return self

    @property
    def trained_on(self) -> dict[str, str]:
        """Each adapter's data set."""
        return {name: entry.dataset for name, entry in self.finetune.items()}

    @property
    def training_data(self) -> list[str]:
        return list(dict.fromkeys(self.trained_on.values()))

    @property
    def protocols(self) -> dict[str, Block]:
        return {name: value for name, value in self if isinstance(value, Block)}


def read_params(path: Path, kind: type[Params] = Params) -> Params:
    """Checks each key by itself. `cross_faults` checks them against each other."""
    try:
        return kind.model_validate(read_yaml(path))
    except ValidationError as error:
        raise MedreproError("\n".join(f"{path}: {fault}" for fault in problems(error))) from error


def cross_faults(params: Params) -> list[str]:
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
        yield from unknown(f"profile.{dimension}", (task.partition("/")[0] for task in tasks), params.protocols)


def _list_faults(params: Params) -> Iterator[str]:
    for section, study in params.protocols.items():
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
            if name in study.models and model.engine == "nli":
                yield f"{section}.models: '{name}' is an NLI model, which can only judge"
            elif (
                name in study.models and isinstance(study, TextBlock) and study.structured and not model.follows_schemas
            ):
                yield f"{section}.structured: {name}: {NO_SCHEMAS}"
