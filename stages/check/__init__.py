"""Validate params.yaml, and give each stage a file with its own settings alone.

DVC's `params:` has no defaults and cannot follow a name to its entry. With these files, a stage reruns exactly when
what it reads has changed.
"""

import shutil
from pathlib import Path

from medrepro.files.atomic import write_text
from schemas.params import invalid, read_params
from stages import paths
from stages.check.links import link_faults, make_links, wanted_links
from stages.check.refill import refill_store
from stages.check.settings import run_folders, stage_settings

PARAMS = Path("params.yaml")


def run() -> None:
    params = read_params(PARAMS)
    links = wanted_links(params)
    if faults := link_faults(links):
        raise invalid(PARAMS, faults)
    settings = stage_settings(params)

    make_links(links)
    refill_store()  # before DVC deletes a stale stage's record, and before pruning
    _prune(paths.DATA, {paths.DATA / name for name in params.datasets})
    _prune(paths.RUNS, run_folders(params))
    for path, values in settings.items():
        values.write(path)
    # Outputs of this stage, so that it runs again when either folder is deleted.
    write_text(paths.SOURCES / "README", "Links to the files that params.yaml names. `dvc repro` makes them.\n")
    write_text(paths.STORE.with_name("README"), "Every model reply so far. It holds data set text: keep it private.\n")


def _prune(folder: Path, keep: set[Path]) -> None:
    """Remove what the study has dropped. The DVC cache and the reply store still hold it."""
    folder.mkdir(parents=True, exist_ok=True)
    for child in folder.iterdir():
        if child in keep or child.is_symlink() or not child.is_dir():
            continue
        if any(child in kept.parents for kept in keep):
            _prune(child, keep)
        else:
            shutil.rmtree(child)
