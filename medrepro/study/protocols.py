"""The protocols that come with medrepro, those of the study's own, and params.yaml with a block for each."""

import re
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model

from medrepro.errors import MedreproError
from medrepro.files.config import problems, suggest
from medrepro.files.resources import ROOT
from medrepro.files.yaml_file import read_yaml
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Protocol, Stage, Step
from schemas.params import Params
from schemas.profile import PROFILE
from schemas.protocol import OwnBlock, OwnSettings


@cache
def built_in() -> dict[str, Protocol[Any]]:
    files = (file.relative_to(ROOT).with_suffix("") for file in ROOT.glob("stages/**/protocol.py"))
    found = (import_module(".".join(file.parts)).PROTOCOL for file in files)
    return {each.name: each for each in sorted(found, key=lambda each: (each.order, each.name))}


def _own(name: str) -> Protocol[OwnBlock]:
    """Declare a study's own protocol from its name alone, so that only `check` and its stage need to run its code."""
    stage = Stage[OwnBlock](
        name=name,
        module="own",
        arguments=[name],
        settings=lambda step, models: step.calling(OwnSettings, models),
        own_code=lambda _: {"*": paths.own_protocol(name)},
    )
    return Protocol(
        name=name,
        block=OwnBlock,
        stages=[stage],
        faults=partial(_own_faults, name),
        without_own_code=lambda block: block.model_copy(update={"models": [], "datasets": []}),
    )


def _own_faults(name: str, block: OwnBlock, params: Params) -> Iterator[str]:
    from stages.own import load_protocol

    if block.datasets and not block.models:
        yield f"{name}.models: name a model to ask, or leave {name}.datasets empty"
    try:
        if block.datasets and paths.own_protocol(name).is_file():
            load_protocol(name, block.options)
    except MedreproError as error:
        yield str(error)


def protocols_of(params: Params) -> dict[str, Protocol[Any]]:
    """Return every protocol that the params could run, the study's own last."""
    return built_in() | {name: _own(name) for name in params.blocks if name not in built_in()}


def steps_of(params: Params) -> list[Step[Any]]:
    """List the steps of all protocols in an order that they can run in. Any protocol may test an adapter."""
    steps = [step for protocol in protocols_of(params).values() for step in protocol.steps(params)]
    return sorted(steps, key=lambda step: step.stage.per != "adapter")


def running(params: Params) -> dict[str, Protocol[Any]]:
    return {name: protocol for name, protocol in protocols_of(params).items() if protocol.steps(params)}


def models_in_use(params: Params) -> list[str]:
    steps = (step for protocol in protocols_of(params).values() for step in protocol.steps(params))
    tested_first = sorted(steps, key=lambda step: (step.protocol.order, not step.stage.asks_tested_model))
    return list(dict.fromkeys(name for step in tested_first for name in step.readers))


def own_code(params: Params) -> list[Path]:
    """List the study's Python files that its stages run."""
    return sorted({file for step in steps_of(params) for file in step.stage.own_code(step.block).values()})


@cache
def _params_model(*own: str) -> type[Params]:
    kinds = {protocol.key: protocol.block for protocol in built_in().values()} | dict.fromkeys(own, OwnBlock)
    blocks: dict[str, Any] = {name: (kind, kind(models=[], datasets=[])) for name, kind in kinds.items()}
    return create_model("Params", __base__=Params, **blocks)


def parse_params(values: Any) -> Params:
    """Check each key by itself. An unknown block with `models` and `datasets` is taken for a protocol of the study."""
    taken = {PROFILE, "check", "ingest", "score", "render", "conduct", *dir(Params), *Params.model_fields}
    taken |= {name for each in built_in().values() for name in (each.name, *(stage.name for stage in each.stages))}
    blocks = [
        key
        for key, block in (values.items() if isinstance(values, dict) else ())
        if isinstance(block, dict) and block.keys() >= {"models", "datasets"}
    ]
    own = [key for key in blocks if re.fullmatch(r"[a-z][a-z0-9_]{0,63}", str(key)) and key not in taken]
    return _params_model(*own).model_validate(values)


def read_params(path: Path) -> Params:
    try:
        return parse_params(read_yaml(path))
    except ValidationError as error:
        raise MedreproError("\n".join(f"{path}: {fault}" for fault in problems(error))) from error


def unknown_protocols(params: Params) -> Iterator[str]:
    """Yield one message for each block that is neither one of our protocols nor a file of the study's."""
    for name, block in params.blocks.items():
        file, copied = paths.own_protocol(name), Path("stages", name)
        if name in built_in() and file.exists():
            yield f"{name}: is a protocol of medrepro, so {file} would never run. Rename that file"
        elif name in built_in() or file.is_file():
            continue
        elif not copied.is_dir():
            yield f"unknown key '{name}', {suggest(name, list(built_in()))} (a protocol of your own goes in {file})"
        elif block.datasets:
            yield f"{name}: the protocol in {copied} is no longer run. Write it as {file}; docs/own-parts.md says how"
