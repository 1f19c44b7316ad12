"""What `check` does for each data set: its links, its settings, and the faults of its entry."""

from collections.abc import Iterator
from pathlib import Path

from medrepro.files.config import Config, suggest
from schemas.data import IngestSettings, Source
from schemas.params import Params
from stages import paths
from stages.links import Link, users_path


def data_links(params: Params) -> list[Link]:
    return [
        Link(paths.link("data", name), f"datasets.{name}.path", users_path(entry.path), True, rows_of=name)
        for name, entry in params.datasets.items()
    ]


def ingest_settings(params: Params) -> dict[Path, Config]:
    return {
        paths.settings("ingest", name): IngestSettings(
            **entry.model_dump(exclude={"path", "accept"}), seed=params.seed, local=bool(entry.path)
        )
        for name, entry in params.datasets.items()
    }


def dataset_faults(params: Params) -> Iterator[str]:
    for name, entry in params.datasets.items():
        if entry.source not in Source.names():
            yield f"datasets.{name}.source: unknown name '{entry.source}', {suggest(entry.source, Source.names())}"
            continue
        terms = entry.terms
        if entry.path and not terms.takes_path:
            yield f"datasets.{name}.path: the source {entry.source} takes no path"
        if terms.access != "open" and entry.accept != terms.licence:
            yield (
                f"datasets.{name}: {terms.title} is released under {terms.licence}. Read its terms, then add "
                f"`accept: {terms.licence}`."
            )
