"""The settings, fingerprints and links that `check` makes of a params.yaml, made without touching the study."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link
from medrepro.provenance.files import Files
from medrepro.provenance.tables import models_in, reading
from medrepro.study.fingerprints import fingerprints
from medrepro.study.install import holds_copied_code
from medrepro.study.protocols import read_params
from medrepro.study.settings import lay_out, resolved_models, stage_settings, wanted_links

HubEntry = tuple[str, str | None]  # an unpinned model's id, and the branch or tag that params.yaml gives it


@dataclass(frozen=True)
class Resolved:
    root: Path  # a scratch folder with the files and the links in their places
    kinds: dict[str, str]  # what each link leads to
    model_ids: list[str]
    unpinned: list[HubEntry]


@contextmanager
def resolving(text: bytes, commit_of: Callable[[HubEntry], str | None]) -> Iterator[Resolved | None]:
    """Yield None if this code cannot follow the params. Trust a file to be a stage's only if its hash is the lock's."""
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, paths.PARAMS)).write_bytes(text)
        try:
            params = read_params(file)
            if holds_copied_code():  # version 0.1.0 contrasted no adapter with its base
                params = params.model_copy(update={"contrasts": dict.fromkeys(params.all_contrasts)})
            models = resolved_models(params, offline=True)
            unpinned = {
                name: (model.id, params.models[name].revision)
                for name, model in models.items()
                if not model.pinned and not model.spec.served
            }
            for name, entry in unpinned.items():
                models[name] = models[name].model_copy(update={"revision": commit_of(entry) or models[name].revision})
            settings = stage_settings(params, models)
            lay_out(params, settings, Path(scratch))
        except (MedreproError, LookupError, OSError, ValueError):  # it has not been through `check`'s gates
            yield None
            return
        with suppress(OSError):  # a file of the study's own is gone, so the stages count as changed
            for path, fingerprint in fingerprints(params, settings).items():
                fingerprint.write(Path(scratch, path))
        kinds = {str(link.place): _kind(link) for link in wanted_links(params)}
        yield Resolved(Path(scratch), kinds, [model.id for model in models.values()], list(set(unpinned.values())))


def hub_commits(files: Files, params: bytes, settings_hash: str) -> dict[HubEntry, str]:
    """Find the commits at which unpinned models ran. A clone has no settings to say so, but it has the records.

    Of the commits that the records name, those are taken with which the params give settings with this hash.
    """
    with resolving(params, lambda _: None) as resolved:
        recorded = _recorded_commits()
        entries = [entry for entry in (resolved.unpinned if resolved else []) if entry[0] in recorded]
    for choice in product(*(sorted(recorded[model_id]) for model_id, _ in entries)):
        commits = dict(zip(entries, choice, strict=True))
        with resolving(params, commits.get) as resolved:
            if resolved and files.hash(str(paths.CONFIG), resolved.root) == settings_hash:
                return commits
    return {}


def _recorded_commits() -> dict[str, set[str]]:
    commits = defaultdict[str, set[str]](set)
    for file in paths.RUNS.rglob("*.parquet"):
        with suppress(MedreproError), reading(file):  # a damaged one is reported as such
            for pins in map(json.loads, models_in(file)):
                if "revision" in pins:
                    commits[pins["id"]].add(pins["revision"])
    return commits


def _kind(link: Link) -> str:
    if link.rows_of:
        return "data"
    if link.key.startswith("models."):
        return "model"
    return "prompt" if "prompt" in link.key else "code"
