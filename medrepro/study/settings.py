"""From params.yaml to each stage's settings and links."""

from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.engines.pins import resolve
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, behind_links, tested_links
from medrepro.study.datasets import data_links, ingest_settings
from medrepro.study.gates import approved, credentialed
from medrepro.study.protocols import PROTOCOLS, models_in_use, running
from schemas.params import Params
from schemas.profile import all_tags
from schemas.replies import CallPolicy
from schemas.report import RenderSettings
from schemas.results import ScoreSettings
from stages.compare.comparability import compare_settings


def wanted_links(params: Params) -> list[Link]:
    tested = dict.fromkeys(name for protocol in params.protocols.values() for name in protocol.models)
    tested |= dict.fromkeys(params.finetune)
    links = data_links(params) + [link for name in tested for link in tested_links(params, name)]
    return links + [link for wiring in PROTOCOLS.values() for link in wiring.links(params)]


def run_folders(params: Params) -> set[Path]:
    return {folder.parent for folder in _evidence(params)}


def _evidence(params: Params) -> list[Path]:
    return sorted(folder for wiring in running(params).values() for folder in wiring.evidence(params))


def resolved_models(params: Params, *, offline: bool = False) -> dict[str, Model]:
    return {name: resolve(name, params.models[name], offline=offline) for name in models_in_use(params)}


def stage_settings(params: Params, models: dict[str, Model]) -> dict[Path, Config]:
    settings, protocols = ingest_settings(params), running(params)
    upcoming: dict[str, list[str]] = {}
    for wiring in protocols.values():
        settings |= wiring.settings(params, models)
        upcoming |= wiring.upcoming(params)
    shown = {name: behind_links(model, "model", name) for name, model in models.items()}
    settings[paths.settings("conduct")] = CallPolicy(
        upcoming={stage: [shown[name] for name in names] for stage, names in upcoming.items()},
        approved={dataset: approved(params, dataset) for dataset in credentialed(params)},
        discreet=bool(credentialed(params)),
    )
    evidence = [(folder / "evidence.parquet").as_posix() for folder in _evidence(params)]
    profile = all_tags(params.profile)
    settings[paths.settings("score")] = ScoreSettings(seed=params.seed, evidence=evidence, profile=profile)
    settings[paths.settings("compare")] = compare_settings(params, models)
    designs = {name: wiring.design(params, models) for name, wiring in protocols.items()}
    order = ["stagewise", "finetune", "detection", "traps", "factcheck", "dialogue", "agents"]
    about = {"seed": params.seed, "datasets": list(params.datasets), "models": shown, "profile": profile}
    own = {name: designs[name].model_dump(mode="json") for name in order if name in designs}
    settings[paths.settings("render")] = RenderSettings.model_validate(
        {**about, "designs": own, "trained_on": params.trained_on}
    )
    return settings
