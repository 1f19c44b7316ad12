"""The settings, fingerprints and links that `check` makes of a params.yaml, made without touching the study."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.engines.entry import Model
from medrepro.errors import MedreproError
from medrepro.files.hashing import md5
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link
from medrepro.provenance.lock import Lock
from medrepro.provenance.tables import models_in, reading
from medrepro.study.fingerprints import fingerprints
from medrepro.study.protocols import read_params
from medrepro.study.settings import lay_out, resolved_models, stage_settings, wanted_links
from schemas.params import Params


@dataclass(frozen=True)
class Resolved:
    root: Path  # a scratch folder with the files and the links in their places
    kinds: dict[str, str]  # what each link leads to
    model_ids: list[str]


@contextmanager
def resolving(text: bytes, lock: Lock) -> Iterator[Resolved | None]:
    """Yield None if this code cannot follow the params. Trust a file to be a stage's only if its hash is the lock's."""
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, paths.PARAMS)).write_bytes(text)
        try:
            params = read_params(file)
            models = models_as_they_ran(params, lock)
            settings = stage_settings(params, models)
            lay_out(params, settings, Path(scratch))
        except (MedreproError, LookupError, OSError, ValueError):  # it has not been through `check`'s gates
            yield None
            return
        with suppress(OSError):  # a file of the study's own is gone, so its stages count as changed
            for path, fingerprint in fingerprints(params, settings).items():
                fingerprint.write(Path(scratch, path))
        kinds = {str(link.place): _kind(link) for link in wanted_links(params)}
        yield Resolved(Path(scratch), kinds, [model.id for model in models.values()])


def models_as_they_ran(params: Params, lock: Lock) -> dict[str, Model]:
    """Give each unpinned model the hub commit that it ran at, which this machine's cache may lack or have left behind.

    The records of calls name such commits. Those are taken with which most settings have the hash that the lock holds.
    """
    models = resolved_models(params, offline=True)
    unpinned = [name for name, model in models.items() if not model.pinned and not model.spec.served]
    recorded = _recorded_commits() if unpinned else {}
    entries = {
        name: (models[name].id, params.models[name].revision) for name in unpinned if models[name].id in recorded
    }
    distinct, hashes = (
        sorted(set(entries.values()), key=str),
        {h for s in lock.stages.values() for h in s.deps.values()},
    )

    def at(commits: tuple[str, ...]) -> dict[str, Model]:
        commit_of = dict(zip(distinct, commits, strict=True))
        return models | {
            name: models[name].model_copy(update={"revision": commit_of[e]}) for name, e in entries.items()
        }

    def agreeing(choice: dict[str, Model]) -> int:
        return sum(md5(settings.json_text().encode()) in hashes for settings in stage_settings(params, choice).values())

    choices = map(at, product(*(sorted(recorded[model_id]) for model_id, _ in distinct)))
    return max([models, *choices], key=agreeing) if entries else models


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
