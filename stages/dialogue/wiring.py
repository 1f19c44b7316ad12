"""The dialogues, for `check` and `plan`. stages/check/protocols.py says what each function gives."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.files.config import Config
from medrepro.files.tables import read_columns
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, call_settings
from medrepro.pipeline.workload import Workload, measure
from schemas.dialogue import DialogueDesign, DialogueSettings
from schemas.params import Params
from schemas.replies import Replies
from stages.dialogue import talk
from stages.dialogue.script import read_scripts

_MOST_CALLS = 20  # of one case


def faults(params: Params) -> Iterator[str]:
    if params.dialogue.datasets and not params.dialogue.models:
        yield "dialogue.models: name a model to take through the cases, or leave dialogue.datasets empty"


def links(params: Params) -> list[Link]:
    return []


def readers(params: Params, dataset: str) -> list[str]:
    return params.dialogue.models


def settings(params: Params, models: Mapping[str, Model]) -> dict[Path, Config]:
    own = params.dialogue.model_dump(exclude={"models", "datasets"})
    return {
        paths.settings("dialogue", name): DialogueSettings(**call_settings(params, models[name], "model", name), **own)
        for name in params.dialogue.models
    }


def upcoming(params: Params) -> dict[str, list[str]]:
    return {}


def evidence(params: Params) -> list[Path]:
    return [paths.dialogue(*run, "dialogue") for run in product(params.dialogue.datasets, params.dialogue.models)]


def design(params: Params, models: Mapping[str, Model]) -> Config:
    return DialogueDesign(**params.dialogue.model_dump())


def workloads(params: Params, dataset: str, unseen: Mapping[str, int] | None) -> list[Workload]:
    found = []
    for model in params.dialogue.models:
        given = DialogueSettings.read(paths.settings("dialogue", model))
        folder = paths.dialogue(dataset, model, "dialogue")
        if unseen is None:
            talk.run(dataset, model)
            needed = _needed(dataset, given, folder)
        else:
            needed = _MOST_CALLS * params.dialogue.tested(unseen)
        # `measure` sees that a turn is shared only once it is asked, so it gives the tokens per call alone.
        work = measure(f"dialogue@{dataset}-{model}", given, needed, given.max_tokens, folder)
        tokens = {
            name: getattr(work, name) // max(work.needed, 1) * needed for name in ("prompt_tokens", "reply_tokens")
        }
        found.append(replace(work, needed=needed, **tokens))
    return found


def _needed(dataset: str, given: DialogueSettings, folder: Path) -> int:
    record = read_columns(Replies, folder / "replies.parquet", ["item_id", "key", "status"]).unique()
    stored = dict(record.filter(status="ok").group_by("item_id").len().iter_rows())
    return sum(script.calls - stored.get(script.item_id, 0) for script in read_scripts(dataset, given))
