"""What `check` does for each data set: its links, its settings, and the faults of its entry."""

from collections.abc import Iterator
from pathlib import Path

from medrepro.files.config import Config
from medrepro.files.hashing import digest
from medrepro.files.sheets import column_name
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, is_windows_path, users_path
from medrepro.study.downloads import is_pending
from schemas.data import IMAGE_SOURCES, KEYS_OF, ONE_FILE, TASKS, TRAP_PARTS, DatasetEntry, IngestSettings, Source
from schemas.params import Params, unknown


def data_links(params: Params) -> list[Link]:
    links = []
    for name, entry in params.datasets.items():
        table = _table(entry)
        folder = table.parent if table and not is_windows_path(table) else users_path(entry.path)
        links.append(
            Link(
                place=paths.link("data", name), key=f"datasets.{name}.path", target=folder, is_folder=True, rows_of=name
            )
        )
        for source, root in (entry.image_roots or {}).items():
            place, key = paths.link("images", _fingerprint(name, source, root)), f"datasets.{name}.image_roots.{source}"
            links.append(Link(place=place, key=key, target=users_path(root), is_folder=True, rows_of=name))
    return links


def ingest_settings(params: Params) -> dict[Path, Config]:
    return {
        paths.settings("ingest", name): IngestSettings(
            **entry.model_dump(exclude={"path", "accept", "image_roots"}),
            seed=params.seed,
            local=bool(entry.path),
            images_optional=not any(block.needs_images for block in params.blocks.values() if name in block.datasets),
            table=table.name if (table := _table(entry)) else None,
            image_roots={key: _fingerprint(name, key, root) for key, root in sorted((entry.image_roots or {}).items())},
        )
        for name, entry in params.datasets.items()
    }


def _table(entry: DatasetEntry) -> Path | None:
    return users_path(entry.path) if entry.source in ONE_FILE else None


def _fingerprint(dataset: str, source: str, root: str) -> str:
    """Hash an image root's path, which settings may not hold."""
    return digest(dataset, source, Path(root).as_posix())[:16]


def dataset_faults(params: Params) -> Iterator[str]:
    for name, entry in params.datasets.items():
        yield from (f"datasets.{name}{fault}" for fault in _entry_faults(entry))
        table = _table(entry)
        # The fault of a Windows path is named by its link.
        if table and not (table.is_file() or is_windows_path(table) or is_pending(params, table)):
            yield f"datasets.{name}.path: there is no file at {table.resolve()}; name the table itself"


def _entry_faults(entry: DatasetEntry) -> Iterator[str]:
    """Yield one message per fault, each starting with the rest of its key."""
    if entry.source not in Source.names():
        yield from unknown(".source", [entry.source], Source.names())
        return
    terms = entry.terms
    if entry.path and not terms.takes_path:
        yield f".path: the source {entry.source} takes no path"
    for key, value in entry:
        owners = [owner for owner, keys in KEYS_OF.items() if key in keys]
        if value is not None and owners and entry.source not in owners:
            yield f".{key}: only {' or '.join(f'`source: {owner}`' for owner in owners)} takes it"
    if terms.access != "open" and entry.accept != terms.licence:
        yield f": {terms.title} is released under {terms.licence}. Read its terms, then add `accept: {terms.licence}`."
    if entry.source == "medvh":
        yield from unknown(".tasks", entry.tasks or [], [*TASKS, *TRAP_PARTS])
        yield from unknown(".image_roots", entry.image_roots or {}, list(IMAGE_SOURCES))
        if not entry.path:
            from medrepro.files.physionet import download_faults  # slow to import
            from stages.ingest.medvh import download_of

            yield from (f": {fault}" for fault in download_faults(*download_of(terms)))
    if len({column_name(column) for column in entry.slices}) < len(entry.slices):
        yield ".slices: names a column twice"
    if entry.slices and terms.kind == "texts":
        yield ".slices: fact-checking slices by the source's own labels, and by those that `columns` names"
    elif entry.source != "table":
        yield from unknown(".slices", entry.slices, Source.slices_of(entry.source))
    if entry.source == "medfact" and not entry.columns:
        yield ".columns: is missing; name the headings of `text` and `label`, and the `error_values` of that label"
    if entry.source in ONE_FILE:
        yield from _table_faults(entry)


def _table_faults(entry: DatasetEntry) -> Iterator[str]:
    if not entry.path:
        yield ".path: is missing; name the table's file"
    if entry.redistributable and entry.access == "credentialed":
        yield ".redistributable: credentialed data cannot be redistributable"
    try:
        "".encode(entry.encoding or "utf-8")
    except LookupError:
        yield f".encoding: unknown name '{entry.encoding}'; examples are cp1250, cp1251, gbk and mac-roman"
