"""Validate params.yaml, and give each stage a file with its own settings alone.

DVC's `params:` has no defaults and cannot follow a name to its entry. With these files, a stage reruns exactly when
what it reads has changed.
"""

import shutil
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.links import make_links
from medrepro.study.dry_run import rehearse
from medrepro.study.faults import model_blockers, study_faults
from medrepro.study.protocols import models_in_use, read_study
from medrepro.study.refill import refill_store
from medrepro.study.settings import resolved_models, run_folders, stage_settings, wanted_links
from schemas.params import Params


def run() -> None:
    params = read_study(paths.PARAMS)
    if faults := study_faults(params):
        raise MedreproError("\n".join(faults))
    settings = stage_settings(params, resolved_models(params))
    refill_store(paths.RUNS)  # before DVC deletes a stale stage's record, and before pruning
    if model_blockers(params, models_in_use(params)) and (faults := model_blockers(params, _busy(params, settings))):
        raise MedreproError("\n".join(faults))

    _prune(paths.ADAPTERS, set(map(paths.adapter, params.finetune)))
    make_links(wanted_links(params))
    _prune(paths.DATA, {paths.DATA / name for name in params.datasets})
    _prune(paths.RUNS, run_folders(params))
    for path, values in settings.items():
        values.write(path)
    # Outputs of this stage, so that it runs again when their folder is deleted.
    write_text(paths.ADAPTERS / "_README", "The adapters that this study trains, and stand-ins for its other models.\n")
    write_text(paths.STORE.with_name("README"), "Every model reply so far. It holds data set text: keep it private.\n")


def _busy(params: Params, settings: dict[Path, Config]) -> list[str]:
    """The models with calls to make. One whose replies are all stored needs no key or extra."""
    workloads, _, _ = rehearse(
        params, settings, [name for name in params.datasets if (paths.DATA / name / "manifest.json").exists()]
    )
    # Where failures are tolerated, the missing replies may never be asked for. The stage checks again if they are.
    return list(dict.fromkeys(w.model for w in workloads if w.needed and not (w.stored and params.max_failed)))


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
