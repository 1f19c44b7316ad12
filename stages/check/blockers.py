"""Reasons why a study cannot run, all found before any work."""

from collections.abc import Iterable

from medrepro.engines.needs import blockers
from schemas.data import Source
from schemas.params import Params, cross_faults
from stages.check.links import link_faults, wanted_links


def study_faults(params: Params) -> list[str]:
    """Faults of params.yaml: names that do not fit together, missing files, missing consent."""
    faults = cross_faults(params) + link_faults(wanted_links(params))
    for name, entry in params.datasets.items():
        source = Source.named(entry.source) if entry.source in Source.names() else None
        if source and source.access != "open" and entry.accept != source.licence:
            faults.append(
                f"datasets.{name}: {source.title} is released under {source.licence}. Read its terms, then add "
                f"`accept: {source.licence}`."
            )
    return [f"params.yaml: {fault}" for fault in faults]


def model_blockers(params: Params, names: Iterable[str]) -> list[str]:
    """Missing keys, extras and capabilities of the models that have calls to make."""
    return [blocker for name in names if name in params.models for blocker in blockers(name, params.models[name])]
