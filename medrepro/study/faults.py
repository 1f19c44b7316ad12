"""Reasons why a study cannot run, all found before any work."""

from collections.abc import Iterable

from medrepro.engines.needs import blockers
from medrepro.pipeline.links import link_faults
from medrepro.study.datasets import dataset_faults
from medrepro.study.gates import gate_faults
from medrepro.study.protocols import PROTOCOLS
from medrepro.study.settings import wanted_links
from schemas.params import Params, cross_faults
from stages.compare.comparability import compare_faults


def study_faults(params: Params) -> list[str]:
    """Faults of params.yaml: names that do not fit together, missing files, missing consent."""
    links = wanted_links(params)
    faults = cross_faults(params) + [fault for wiring in PROTOCOLS.values() for fault in wiring.faults(params)]
    faults += [*link_faults(links), *dataset_faults(params), *gate_faults(params, links), *compare_faults(params)]
    return [f"params.yaml: {fault}" for fault in faults]


def model_blockers(params: Params, names: Iterable[str]) -> list[str]:
    """Missing keys, extras and capabilities of the models that have calls to make."""
    return [blocker for name in names if name in params.models for blocker in blockers(name, params.models[name])]
