"""Run a protocol of the study's own on one model and data set."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from pydantic import ValidationError, create_model

from medrepro.calls.types import Program, Request
from medrepro.errors import MedreproError
from medrepro.files.config import Config, problems
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import Case, read_cases, split_of
from medrepro.pipeline.evidence import Number, Observation, write_evidence
from medrepro.pipeline.own_code import load_own, own_errors
from medrepro.protocol import ItemProtocol
from schemas.protocol import OwnBlock, OwnSettings

Values = Mapping[str, float | None] | None


def run(name: str, dataset: str, model: str) -> None:
    settings, file = OwnSettings.read(paths.settings(name, model)), paths.own_protocol(name)
    out = paths.run_folder(name, dataset, model, name)
    protocol, options = load_protocol(name, settings.options)
    split = split_of(read_cases(dataset), settings.split, settings.seed, key=f"{name}.split", dataset=dataset)
    with own_errors(file):
        cases = [case for case in split if protocol.select(case)][: settings.limit]

    def program(case: Case) -> Program[Values]:
        with own_errors(file, f", on item {case.item_id}"):
            asking = protocol.ask(case if settings.model.sees_images else replace(case, pictures=()), **options)
            return _checked((yield from _requests_only(asking)), protocol)

    programs = {(case.item_id, "ask"): program(case) for case in cases}
    outcomes = run_programs(settings, programs, out / "replies.parquet", len(programs))
    items: dict[str, dict[str, Observation]] = {metric: {} for metric in protocol.metrics}
    for (item_id, _), end in outcomes.items():
        status = "failed" if end.error is not None else "unreadable" if end.value is None else "ok"
        for metric, value in (end.value or dict.fromkeys(protocol.metrics, 0)).items():
            if value is not None:
                items[metric][item_id] = Observation(status, value, end.keys)
    numbers = (Number("all", metric, observations) for metric, observations in items.items())
    write_evidence(numbers, {case.item_id: case.group for case in cases}, None, out, OwnBlock.headlines)


def load_protocol(name: str, given: Mapping[str, Any]) -> tuple[ItemProtocol, dict[str, Any]]:
    """Run the protocol's file, and check its block's own keys against the parameters of its `ask`."""
    protocol = load_own(file := paths.own_protocol(name), "PROTOCOL")
    if not (isinstance(protocol, ItemProtocol) and inspect.isgeneratorfunction(protocol.ask)):
        raise MedreproError(f"{file}: PROTOCOL must be an ItemProtocol whose `ask` yields its requests.")
    metrics = [] if isinstance(protocol.metrics, str) else protocol.metrics
    if not metrics or not all(re.fullmatch(r"[a-z][a-z0-9_]*", str(metric)) for metric in metrics):
        raise MedreproError(f"{file}: `metrics` must be a list of names in lower-case letters, digits and '_'.")
    _, *parameters = inspect.signature(protocol.ask, eval_str=True).parameters.values()
    fields: dict[str, Any] = {
        p.name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for p in parameters
    }
    try:
        return protocol, dict(create_model(name, __base__=Config, **fields).model_validate(given))
    except ValidationError as error:
        raise MedreproError(f"{name}: {'; '.join(problems(error))}") from error


def _requests_only(program: Program[Values]) -> Program[Values]:
    try:
        request = next(program)
        while isinstance(request, Request):
            request = program.send((yield request))
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise TypeError(f"`ask` must yield a Request, not a {type(request).__name__}")


def _checked(values: Values, protocol: ItemProtocol) -> Values:
    if values is not None and not (isinstance(values, Mapping) and values.keys() == set(protocol.metrics)):
        raise TypeError(f"`ask` must return None, or a dict with the keys {', '.join(protocol.metrics)}")
    for metric, value in (values or {}).items():
        if value is not None and not (isinstance(value, Real) and 0 <= value <= 1):
            raise ValueError(f"`ask` must give {metric} True, False, None or a number from 0 to 1")
    return values
