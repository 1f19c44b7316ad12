"""The stage-wise diagnosis, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any

from medrepro.engines.entry import Model
from medrepro.engines.pins import same_weights
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, call_settings, model_links, users_path
from medrepro.pipeline.workload import Workload
from schemas.params import Params, unknown
from schemas.protocol import JudgeSettings
from schemas.results import REFERENCES
from schemas.stagewise import FilterSettings, InterveneSettings, ReferenceSettings, StagewiseDesign, WriterSettings
from stages.stagewise.workload import rehearse_dataset, unseen_dataset


def faults(params: Params) -> Iterator[str]:
    study = params.stagewise
    yield from unknown("stagewise.reference", [study.reference], params.models)
    yield from unknown("stagewise.judge", [study.judge], params.models)
    yield from unknown("stagewise.trace_format_for", study.trace_format_for, params.models)
    yield from unknown("stagewise.gold", study.gold, study.datasets)
    yield from unknown("stagewise.labels", study.labels, study.datasets)
    for dataset, files in study.labels.items():
        yield from unknown(f"stagewise.labels.{dataset}", files, study.models)

    reference, judge = params.models.get(study.reference or ""), params.models.get(study.judge or "")
    if reference and reference.engine == "nli":
        yield f"stagewise.reference: '{study.reference}' is an NLI model, which can only judge"
    if study.datasets and not study.judge:
        yield "stagewise.judge: is missing; name one of the models"
    if not study.reference and (lacking := [name for name in study.datasets if name not in study.gold]):
        yield f"stagewise.reference: is missing; name a model, or a file under stagewise.gold.{lacking[0]}"
    if study.case_reports and judge and not judge.sees_images:
        yield "stagewise.case_reports: the judge writes them, so it must be a model that sees images"


def links(params: Params) -> list[Link]:
    study = params.stagewise
    found = model_links(params, study.reference, "reference") + model_links(params, study.judge, "judge")
    for dataset in study.datasets:
        file = users_path(study.gold.get(dataset))
        found.append(Link(paths.link("gold", dataset), f"stagewise.gold.{dataset}", file, False, rows_of=dataset))
    for dataset, name in product(study.datasets, study.models):
        key, file = f"stagewise.labels.{dataset}.{name}", users_path(study.labels.get(dataset, {}).get(name))
        found.append(Link(paths.link("labels", dataset, name), key, file, False, rows_of=dataset))
    return found


def readers(params: Params, dataset: str) -> list[str]:
    study = params.stagewise
    return list(filter(None, [*study.models, None if dataset in study.gold else study.reference, study.judge]))


def _reference(params: Params) -> str | None:
    """None if every data set's references are imported."""
    study = params.stagewise
    return study.reference if set(study.datasets) - set(study.gold) else None


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    study, reference = params.stagewise, _reference(params)
    assert study.judge

    def writing(name: str, *role: str) -> dict[str, Any]:
        own = {"trace_format": study.format_of(name), "generation": study.generation}
        return call_settings(params, models[name], *role) | own

    controls = study.controls
    switched = {"own-vk": controls.own_stages, "other-vk": controls.other_reference, "no-image": controls.no_image}
    conditions = ["rep-v", "rep-k", "rep-vk", *(condition for condition, on in switched.items() if on)]
    judging: dict[str, Any] = call_settings(params, models[study.judge], "judge") | {"judging": study.judging}
    found: dict[Path, Config] = {
        paths.settings("filter"): FilterSettings(
            **judging, case_reports=study.case_reports, giveaway=controls.giveaway
        ),
        paths.settings("judge"): JudgeSettings(**judging),
    }
    writer = WriterSettings(**writing(reference, "reference")) if reference else None
    for dataset in study.datasets:
        found[paths.settings("reference", dataset)] = ReferenceSettings(
            seed=params.seed, split=study.split, limit=study.limit, writer=None if dataset in study.gold else writer
        )
    for name in study.models:
        values = writing(name, "model", name)
        found[paths.settings("trace", name)] = WriterSettings(**values)
        found[paths.settings("intervene", name)] = InterveneSettings(**values, conditions=conditions)
    return found


def upcoming(params: Params) -> dict[str, list[str]]:
    judge = [params.stagewise.judge or ""]
    everyone = [*params.stagewise.models, *judge]
    return {"reference": everyone, "filter": everyone, "trace": judge, "intervene": judge}


def evidence(params: Params) -> list[Path]:
    study = params.stagewise
    makers = [(REFERENCES, "filter"), *((model, "judge") for model in study.models)]
    return [paths.stagewise(dataset, *maker) for dataset in study.datasets for maker in makers]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    study, reference = params.stagewise, _reference(params)
    assert study.judge
    adapters = {name: params.finetune[name] for name in study.models if name in params.finetune}
    return StagewiseDesign(
        models=study.models,
        datasets=study.datasets,
        reference=reference,
        imported=sorted(study.gold),
        judge=study.judge,
        judging=study.judging,
        own_reference=[name for name in study.models if reference and same_weights(models[name], models[reference])],
        own_judge=[name for name in study.models if same_weights(models[name], models[study.judge])],
        split=study.split,
        limit=study.limit,
        trace_formats={name: study.format_of(name) for name in filter(None, [*study.models, reference])},
        generation=study.generation,
        bases={name: entry.base for name, entry in adapters.items()},
        variants={name: entry.variant for name, entry in adapters.items()},
    )


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    study = params.stagewise
    if unseen is None:
        return rehearse_dataset(dataset, study.models)
    return unseen_dataset(dataset, study.models, study.tested(unseen))
