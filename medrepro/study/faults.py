"""Reasons why a study cannot run, all found before any work."""

from collections.abc import Iterable, Iterator

from medrepro.engines.needs import blockers
from medrepro.pipeline.links import link_faults
from medrepro.study.authors import authors_faults
from medrepro.study.datasets import dataset_faults
from medrepro.study.downloads import is_pending
from medrepro.study.gates import gate_faults
from medrepro.study.panels import panel_faults
from medrepro.study.prompts import prompt_faults
from medrepro.study.protocols import models_in_use, protocols_of, steps_of, unknown_protocols
from medrepro.study.settings import wanted_links
from schemas.params import Params, cross_faults, unknown
from stages.compare.comparability import compare_faults


def study_faults(params: Params) -> list[str]:
    """List the names in params.yaml that do not fit together, missing files, missing consent and unusable prompts."""
    links, faults = wanted_links(params), [*unknown_protocols(params), *cross_faults(params)]
    for protocol in protocols_of(params).values():
        faults += protocol.faults(protocol.block_in(params), params)
    faults += dict.fromkeys([*_import_faults(params), *_variant_faults(params), *_budget_faults(params)])
    faults += dict.fromkeys(panel_faults(params))
    faults += authors_faults(params)
    faults += link_faults([link for link in links if not is_pending(params, link.target)])
    faults += [*dataset_faults(params), *gate_faults(params, links), *compare_faults(params)]
    return [*(f"params.yaml: {fault}" for fault in faults), *prompt_faults(params)]


def _import_faults(params: Params) -> Iterator[str]:
    """Yield one message for each use of an `engine: file` model that needs more than its files hold."""
    imported = {name: entry for name, entry in params.models.items() if entry.is_imported}
    for name, entry in imported.items():
        yield from unknown(f"models.{name}.replies", entry.replies, params.datasets)
    for step in steps_of(params):
        tested = [step.model] if step.stage.asks_tested_model and not step.stage.takes_imported else []
        helpers = (role.model(step) or "" for role in step.stage.roles if not role.may_be_imported)
        for name in filter(imported.__contains__, [*tested, *helpers]):
            yield (
                f"{step.protocol.key}: '{name}' has `engine: file`, and would have to answer new calls here. Imported "
                "replies can only be tested, in qa, stagewise or zero-shot factcheck."
            )
        if step.stage.takes_imported and step.model in imported and step.dataset not in imported[step.model].replies:
            yield f"models.{step.model}.replies: names no file for {step.dataset}, which {step.protocol.key} needs"


def _variant_faults(params: Params) -> Iterator[str]:
    """Yield one message for each use of a variant in which its own prompts or decoding would have no effect."""
    variants = [name for name, entry in params.models.items() if entry.is_variant]
    for name, entry in params.finetune.items():
        if entry.base in variants:
            yield f"finetune.{name}.base: '{entry.base}' has prompts or decoding of its own. Name the plain model"
    for step in steps_of(params):
        for name in filter(variants.__contains__, step.helpers):
            yield f"{step.protocol.key}: '{name}' has prompts or decoding of its own, so it can only be tested"


def _budget_faults(params: Params) -> Iterator[str]:
    served = (name for name in models_in_use(params) if name in params.models and params.models[name].spec.served)
    for name in served if params.budget is not None else ():
        if not params.models[name].price:
            yield f"models.{name}.price: is missing, and `budget` needs it. For a free server: {{input: 0, output: 0}}"


def model_blockers(params: Params, names: Iterable[str]) -> list[str]:
    """List the keys, extras and abilities that these models lack."""
    return [blocker for name in names if name in params.models for blocker in blockers(name, params.models[name])]
