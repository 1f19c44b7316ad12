"""Reasons why a study cannot run, all found before any work."""

from collections.abc import Iterable

from medrepro.engines.needs import blockers
from medrepro.pipeline.links import link_faults
from medrepro.study.datasets import dataset_faults
from medrepro.study.gates import gate_faults
from medrepro.study.prompts import prompt_faults
from medrepro.study.protocols import protocols_of, unknown_protocols
from medrepro.study.settings import wanted_links
from schemas.params import Params, cross_faults
from stages.compare.comparability import compare_faults


def study_faults(params: Params) -> list[str]:
    """List the names in params.yaml that do not fit together, missing files, missing consent and unusable prompts."""
    links, faults = wanted_links(params), [*unknown_protocols(params), *cross_faults(params)]
    for protocol in protocols_of(params).values():
        faults += protocol.faults(protocol.block_in(params), params)
    faults += [*link_faults(links), *dataset_faults(params), *gate_faults(params, links), *compare_faults(params)]
    return [*(f"params.yaml: {fault}" for fault in faults), *prompt_faults()]


def model_blockers(params: Params, names: Iterable[str]) -> list[str]:
    """List the keys, extras and abilities that these models lack."""
    return [blocker for name in names if name in params.models for blocker in blockers(name, params.models[name])]
