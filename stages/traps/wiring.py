"""The traps, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, call_settings, users_path
from medrepro.pipeline.workload import Workload, measure
from schemas.params import Params, unknown
from schemas.results import FLOORS
from schemas.traps import AskSettings, PoseSettings, TrapsDesign
from stages.traps import ask, pose


def _derived(params: Params) -> list[str]:
    return [name for name, e in params.datasets.items() if name in params.traps.datasets and e.source != "medvh"]


def faults(params: Params) -> Iterator[str]:
    study, derived = params.traps, _derived(params)
    yield from unknown("traps.positives", study.positives, study.datasets)
    for dataset in study.datasets:
        unfit = {"cli", "report"} if dataset in derived else {"blank_image"}
        if set(study.tasks) <= unfit:
            yield f"traps.tasks: none of them can run on {dataset}, which cannot give {' or '.join(sorted(unfit))}"
        if dataset in derived and dataset in study.positives:
            yield f"traps.positives.{dataset}: only MedVH has reports to score"


def links(params: Params) -> list[Link]:
    study = params.traps
    found = [Link(paths.link("labeller"), "traps.labeller", users_path(study.labeller), False)]
    for dataset in study.datasets:
        key, file = f"traps.positives.{dataset}", users_path(study.positives.get(dataset))
        found.append(Link(paths.link("positives", dataset), key, file, False, rows_of=dataset))
    return found


def readers(params: Params, dataset: str) -> list[str]:
    return params.traps.models


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    study = params.traps
    posing = study.model_dump(include={"split", "limit", "tasks", "shuffle"})
    tokens = study.model_dump(include={"choice_tokens", "text_tokens"})
    found: dict[Path, Config] = {}
    for name in study.datasets:
        found[paths.settings("pose", name)] = PoseSettings(**posing, seed=params.seed, derived=name in _derived(params))
    for name in study.models:
        found[paths.settings("traps", name)] = AskSettings(
            **call_settings(params, models[name], "model", name), **tokens
        )
    return found


def upcoming(params: Params) -> dict[str, list[str]]:
    return {}


def evidence(params: Params) -> list[Path]:
    makers = [(FLOORS, "pose"), *((model, "traps") for model in params.traps.models)]
    return [paths.traps(dataset, *maker) for dataset in params.traps.datasets for maker in makers]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    return TrapsDesign(**params.traps.model_dump(include=set(TrapsDesign.model_fields)), derived=_derived(params))


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    study, guessed = params.traps, 0
    if unseen is None:
        pose.run(dataset)
    elif dataset in _derived(params):  # at most: a trap and a control per item and task
        guessed = 2 * study.tested(unseen) * len(set(study.tasks) - {"cli", "report"})
    else:
        guessed = min(rows := sum(unseen.values()), 2 * (study.limit or rows) * len(study.tasks))
    found = []
    for model in study.models:
        if unseen is None:
            ask.run(dataset, model)
        asking, folder = AskSettings.read(paths.settings("traps", model)), paths.traps(dataset, model, "traps")
        calls = guessed * (1 + study.shuffle)
        found.append(measure(f"traps@{dataset}-{model}", asking, calls, study.choice_tokens, folder))
    return found
