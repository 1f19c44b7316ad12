"""Reasons why a study cannot run, all found before any work."""

from collections.abc import Iterable

from medrepro.engines.needs import blockers
from schemas.params import Params, cross_faults
from stages.check.datasets import dataset_faults
from stages.check.settings import wanted_links
from stages.links import link_faults


def study_faults(params: Params) -> list[str]:
    """Faults of params.yaml: names that do not fit together, missing files, missing consent."""
    faults = cross_faults(params) + link_faults(wanted_links(params)) + list(dataset_faults(params))
    return [f"params.yaml: {fault}" for fault in faults]


def model_blockers(params: Params, names: Iterable[str]) -> list[str]:
    """Missing keys, extras and capabilities of the models that have calls to make."""
    return [blocker for name in names if name in params.models for blocker in blockers(name, params.models[name])]
