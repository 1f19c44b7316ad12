"""From params.yaml to each stage's settings."""

from pathlib import Path
from typing import Any

from medrepro.engines.entry import Model
from medrepro.engines.pins import resolve
from medrepro.files.config import Config
from schemas.data import IngestSettings
from schemas.params import Params
from schemas.report import RenderSettings, StagewiseDesign
from schemas.results import REFERENCES, ScoreSettings
from schemas.stagewise import FilterSettings, InterveneSettings, JudgeSettings, ReferenceSettings, WriterSettings
from stages import paths


def run_folders(params: Params) -> set[Path]:
    return {path.parent.parent for path in _evidence(params)}


def _evidence(params: Params) -> list[Path]:
    study = params.stagewise
    makers = [(REFERENCES, "filter"), *((model, "judge") for model in study.models)]
    return sorted(
        paths.stagewise(dataset, *maker) / "evidence.parquet" for dataset in study.datasets for maker in makers
    )


def stage_settings(params: Params) -> dict[Path, Config]:
    settings: dict[Path, Config] = {}
    for name, entry in params.datasets.items():
        selection = entry.model_dump(exclude={"path"})
        settings[paths.settings("ingest", name)] = IngestSettings(**selection, seed=params.seed, local=bool(entry.path))
    models: dict[str, Model] = {}
    design = None
    if params.stagewise.datasets:
        stagewise, models, design = _stagewise(params)
        settings |= stagewise
    evidence = [path.as_posix() for path in _evidence(params)]
    settings[paths.settings("score")] = ScoreSettings(seed=params.seed, evidence=evidence)
    settings[paths.settings("render")] = RenderSettings(
        seed=params.seed, datasets=list(params.datasets), models=models, stagewise=design
    )
    return settings


def _stagewise(params: Params) -> tuple[dict[Path, Config], dict[str, Model], StagewiseDesign]:
    study = params.stagewise
    assert study.judge
    reference = study.reference if set(study.datasets) - set(study.gold) else None
    writers = [*study.models, *filter(None, [reference])]
    formats = {name: study.trace_format_for.get(name, study.trace_format) for name in writers}
    models = {name: resolve(name, params.models[name]) for name in dict.fromkeys([*writers, study.judge])}

    def calling(name: str, link: Path) -> dict[str, Any]:
        return {"seed": params.seed, "max_failed": params.max_failed, "model": _behind(link, models[name])}

    def writing(name: str, link: Path) -> dict[str, Any]:
        return calling(name, link) | {"trace_format": formats[name], "generation": study.generation}

    controls = study.controls
    switched = {"own-vk": controls.own_stages, "other-vk": controls.other_reference, "no-image": controls.no_image}
    conditions = ["rep-v", "rep-k", "rep-vk", *(condition for condition, on in switched.items() if on)]
    judging: dict[str, Any] = calling(study.judge, paths.link("judge")) | {"judging": study.judging}
    settings: dict[Path, Config] = {
        paths.settings("filter"): FilterSettings(
            **judging, case_reports=study.case_reports, giveaway=controls.giveaway
        ),
        paths.settings("judge"): JudgeSettings(**judging),
    }
    writer = WriterSettings(**writing(reference, paths.link("reference"))) if reference else None
    for dataset in study.datasets:
        settings[paths.settings("reference", dataset)] = ReferenceSettings(
            seed=params.seed, split=study.split, limit=study.limit, writer=None if dataset in study.gold else writer
        )
    for name in study.models:
        values = writing(name, paths.link("model", name))
        settings[paths.settings("trace", name)] = WriterSettings(**values)
        settings[paths.settings("intervene", name)] = InterveneSettings(**values, conditions=conditions)
    design = StagewiseDesign(
        models=study.models,
        datasets=study.datasets,
        reference=reference,
        imported=sorted(study.gold),
        judge=study.judge,
        split=study.split,
        trace_formats=formats,
        generation=study.generation,
    )
    return settings, {name: _behind(paths.link("model", name), model) for name, model in models.items()}, design


def _behind(link: Path, model: Model) -> Model:
    """Settings name a local model's link, never the user's own path."""
    return model.model_copy(update={"folder": link.as_posix()}) if model.folder else model
