"""From params.yaml to each stage's settings and links."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from medrepro.engines.entry import Model
from medrepro.engines.pins import resolve
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Models, Step, filled
from medrepro.pipeline.links import Link, behind_links, make_links, with_voters
from medrepro.study.authors import authors_prompts
from medrepro.study.datasets import data_links, ingest_settings
from medrepro.study.gates import approved, credentialed
from medrepro.study.panels import with_members
from medrepro.study.protocols import models_in_use, running, steps_of
from schemas.params import Params
from schemas.profile import all_tags
from schemas.replies import CallPolicy, Passes
from schemas.report import RenderSettings, Scope
from schemas.results import ScoreSettings
from stages.compare.comparability import compare_settings


def wanted_links(params: Params) -> list[Link]:
    """List each link once. Steps share a role's link, which leads to its model if any of them has work for it."""
    steps, links = steps_of(params), dict[Path, Link]()
    for link in data_links(params) + [link for step in steps for link in step.links()]:
        if link.place not in links or link.target or link.untrained:
            links[link.place] = link
    # DVC does not order stages through a link, so a tested model's stages also depend on a real folder.
    untrained = dict.fromkeys(step.model for step in steps if step.model and step.model not in params.finetune)
    return [
        *links.values(),
        *(Link(place=paths.adapter(name), key=f"models.{name}", target=None) for name in untrained),
    ]


def lay_out(params: Params, files: Mapping[Path, Config], root: Path = Path()) -> None:
    """Make the links and write the settings, in the study or in a scratch folder."""
    make_links(wanted_links(params), root)
    for path, values in files.items():
        values.write(root / path)


def resolved_models(params: Params, *, offline: bool = False) -> dict[str, Model]:
    return {name: resolve(name, params.models[name], offline=offline) for name in models_in_use(params)}


def stage_settings(params: Params, models: Models) -> dict[Path, Config]:
    models = with_members(models)
    steps, profile = steps_of(params), all_tags(params.profile, params.blocks.keys() - params.model_fields_set)
    shown = {name: behind_links(model, "model", name) for name, model in models.items()}
    evidence = sorted(file for step in steps for file in step.evidence)
    protocols = [(protocol, protocol.block_in(params)) for protocol in running(params).values()]
    return {
        **ingest_settings(params),
        **{step.settings_file: step.stage.settings(step, models) for step in steps},
        **{paths.authors_prompts(key): prompts for key, prompts in authors_prompts(params).items()},
        paths.POLICY: CallPolicy(
            upcoming={stage: [shown[name] for name in names] for stage, names in _upcoming(steps).items()},
            approved={dataset: approved(params, dataset) for dataset in credentialed(params)},
            passes={" ".join([s.stage.module, *s.arguments]): s.passes for s in steps if s.passes != Passes()},
            prices=params.prices,
            budget=params.budget,
        ),
        paths.settings("score"): ScoreSettings(
            seed=params.seed, evidence=list(map(str, evidence)), profile=profile, contrasts=params.all_contrasts
        ),
        paths.settings("compare"): compare_settings(params, models),
        paths.settings("render"): RenderSettings(
            seed=params.seed,
            datasets=list(params.datasets),
            models=shown,
            profile=profile,
            trained_on=params.trained_on,
            prices=params.prices,
            contrasts=params.all_contrasts,
            slices={name: entry.slices for name, entry in params.datasets.items() if entry.slices},
            repeats=max((step.passes.repeats for step in steps), default=1),
            designs={p.name: p.design(block, params, models).model_dump() for p, block in protocols if p.design},
            plain={p.name: filled(Scope, block) for p, block in protocols if not p.design},
        ),
    }


def _upcoming(steps: Sequence[Step[Any]]) -> dict[str, list[str]]:
    """Map each stage to the models that have new work if it gets new replies."""
    after: dict[Step[Any], list[str]] = {}
    inputs = {step: {folder for path in step.inputs for folder in (path, path.parent)} for step in steps}
    for step in reversed(steps):
        later = [other for other in after if other.protocol.name == step.protocol.name and step.output in inputs[other]]
        own = with_voters(step.params, step.helpers)
        after[step] = own + [name for other in later for name in [*other.readers, *after[other]]]
    found: dict[str, list[str]] = {}
    for step in steps:
        others = [name for name in after[step] if name != step.model or not step.stage.asks_tested_model]
        found[step.stage.name] = list(dict.fromkeys([*found.get(step.stage.name, []), *others]))
    return found
