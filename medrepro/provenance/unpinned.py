"""The commits at which unpinned hub models ran. A clone has no settings to say so, but it has the records of calls."""

import json
from collections import defaultdict
from contextlib import suppress
from itertools import product

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.design import Unpinned, design_of
from medrepro.provenance.files import Files
from medrepro.provenance.tables import models_in, reading


def hub_commits(files: Files, params: bytes, settings_hash: str) -> dict[Unpinned, str]:
    """Those with which this params.yaml gives the folder of settings that has this hash, if any do."""
    with design_of(params, lambda _: None) as design:
        entries = design.unpinned if design else []
    recorded = _recorded(files)
    entries = [entry for entry in entries if recorded[entry.id]]
    for choice in product(*(sorted(recorded[entry.id]) for entry in entries)):
        commits = dict(zip(entries, choice, strict=True))
        with design_of(params, commits.get) as design:
            if design and files.hash(str(paths.CONFIG), design.root) == settings_hash:
                return commits
    return {}


def _recorded(files: Files) -> defaultdict[str, set[str]]:
    """By the model's id."""
    commits = defaultdict[str, set[str]](set)
    for file in files.listing(str(paths.RUNS)):
        with suppress(MedreproError), reading(file):  # a damaged one is reported as such
            for pins in map(json.loads, models_in(file) if file.endswith(".parquet") else []):
                if "revision" in pins:
                    commits[pins["id"]].add(pins["revision"])
    return commits
