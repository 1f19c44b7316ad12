"""From params.yaml to each stage's settings."""

from itertools import product
from pathlib import Path
from typing import Any

from medrepro.engines.entry import Model
from medrepro.engines.pins import resolve, same_weights
from medrepro.files.config import Config
from schemas.params import Params
from schemas.replies import Upcoming
from schemas.report import RenderSettings, StagewiseDesign
from schemas.results import REFERENCES, ScoreSettings
from schemas.stagewise import FilterSettings, InterveneSettings, JudgeSettings, ReferenceSettings, WriterSettings
from stages import paths
from stages.check.datasets import data_links, ingest_settings
from stages.links import Link, behind_links, model_links, users_path


def run_folders(params: Params) -> set[Path]:
    return {path.parent.parent for path in _evidence(params)}


def _evidence(params: Params) -> list[Path]:
    study = params.stagewise
    makers = [(REFERENCES, "filter"), *((model, "judge") for model in study.models)]
    return sorted(
        paths.stagewise(dataset, *maker) / "evidence.parquet" for dataset in study.datasets for maker in makers
    )


def _reference(params: Params) -> str | None:
    """None if every data set's references are imported."""
    study = params.stagewise
    return study.reference if set(study.datasets) - set(study.gold) else None


def models_in_use(params: Params) -> list[str]:
    study = params.stagewise
    return list(dict.fromkeys(filter(None, [*study.models, _reference(params), study.judge]))) if study.datasets else []


def resolved_models(params: Params, *, offline: bool = False) -> dict[str, Model]:
    return {name: resolve(name, params.models[name], offline=offline) for name in models_in_use(params)}


def stage_settings(params: Params, models: dict[str, Model]) -> dict[Path, Config]:
    settings = ingest_settings(params)
    if params.stagewise.datasets:
        settings |= _stagewise(params, models)
    evidence = [path.as_posix() for path in _evidence(params)]
    settings[paths.settings("score")] = ScoreSettings(seed=params.seed, evidence=evidence)
    settings[paths.settings("render")] = RenderSettings(
        seed=params.seed,
        datasets=list(params.datasets),
        models={name: behind_links(model, "model", name) for name, model in models.items()},
        stagewise=_design(params, models) if params.stagewise.datasets else None,
    )
    return settings


def _stagewise(params: Params, models: dict[str, Model]) -> dict[Path, Config]:
    study, reference = params.stagewise, _reference(params)
    assert study.judge

    def calling(name: str, *role: str) -> dict[str, Any]:
        return {"seed": params.seed, "max_failed": params.max_failed, "model": behind_links(models[name], *role)}

    def writing(name: str, *role: str) -> dict[str, Any]:
        return calling(name, *role) | {"trace_format": study.format_of(name), "generation": study.generation}

    controls = study.controls
    switched = {"own-vk": controls.own_stages, "other-vk": controls.other_reference, "no-image": controls.no_image}
    conditions = ["rep-v", "rep-k", "rep-vk", *(condition for condition, on in switched.items() if on)]
    judging: dict[str, Any] = calling(study.judge, "judge") | {"judging": study.judging}
    judge = [judging["model"]]
    everyone = [*(behind_links(models[name], "model", name) for name in study.models), *judge]
    settings: dict[Path, Config] = {
        paths.settings("filter"): FilterSettings(
            **judging, case_reports=study.case_reports, giveaway=controls.giveaway
        ),
        paths.settings("judge"): JudgeSettings(**judging),
        paths.settings("upcoming"): Upcoming(
            models={"reference": everyone, "filter": everyone, "trace": judge, "intervene": judge}
        ),
    }
    writer = WriterSettings(**writing(reference, "reference")) if reference else None
    for dataset in study.datasets:
        settings[paths.settings("reference", dataset)] = ReferenceSettings(
            seed=params.seed, split=study.split, limit=study.limit, writer=None if dataset in study.gold else writer
        )
    for name in study.models:
        values = writing(name, "model", name)
        settings[paths.settings("trace", name)] = WriterSettings(**values)
        settings[paths.settings("intervene", name)] = InterveneSettings(**values, conditions=conditions)
    return settings


def _design(params: Params, models: dict[str, Model]) -> StagewiseDesign:
    study, reference = params.stagewise, _reference(params)
    assert study.judge
    return StagewiseDesign(
        models=study.models,
        datasets=study.datasets,
        reference=reference,
        imported=sorted(study.gold),
        judge=study.judge,
        own_reference=[name for name in study.models if reference and same_weights(models[name], models[reference])],
        own_judge=[name for name in study.models if same_weights(models[name], models[study.judge])],
        split=study.split,
        trace_formats={name: study.format_of(name) for name in filter(None, [*study.models, reference])},
        generation=study.generation,
    )


def wanted_links(params: Params) -> list[Link]:
    study = params.stagewise
    links = data_links(params) + [link for name in study.models for link in model_links(params, name, "model", name)]
    links += model_links(params, study.reference, "reference") + model_links(params, study.judge, "judge")
    links += [
        Link(paths.link("gold", d), f"stagewise.gold.{d}", users_path(study.gold.get(d)), False) for d in study.datasets
    ]
    for dataset, name in product(study.datasets, study.models):
        file = users_path(study.labels.get(dataset, {}).get(name))
        links.append(Link(paths.link("labels", dataset, name), f"stagewise.labels.{dataset}.{name}", file, False))
    return links
