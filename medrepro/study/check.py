"""The first stage: it validates the study, and gives each later stage its own settings and the hashes of its own code.

DVC's `params:` has no defaults and cannot follow a name to its entry. With these files, a stage reruns exactly when
what it reads or runs has changed.
"""

import shutil
from functools import partial
from pathlib import Path

from medrepro.calls.store import open_store
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.config import Config
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Models
from medrepro.study.downloads import download_missing
from medrepro.study.dry_run import dry_run, most_images
from medrepro.study.dvc_file import pipeline_faults
from medrepro.study.faults import model_blockers, study_faults
from medrepro.study.fingerprints import fingerprints
from medrepro.study.install import watch_code
from medrepro.study.locked import LockedFiles
from medrepro.study.preflight import trial_faults, unproven
from medrepro.study.protocols import own_code, read_params, steps_of
from medrepro.study.refill import refill_store
from medrepro.study.settings import lay_out, resolved_models, stage_settings
from medrepro.study.withdrawal import withdraw_report
from medrepro.tuning.keeping import keep_adapter
from schemas.params import Params


def run() -> None:
    params = read_params(paths.PARAMS)
    withdraw_report(params)
    if faults := study_faults(params) or list(pipeline_faults(params)):
        raise MedreproError("\n".join(faults))
    if download_missing(params) and (faults := study_faults(params)):
        raise MedreproError("\n".join(faults))
    settings = stage_settings(params, models := resolved_models(params))
    refill_store(paths.RUNS)  # before DVC deletes a stale stage's record, and before pruning
    locked = LockedFiles()
    for adapter, dataset in params.trained_on.items():
        keep_adapter(paths.adapter(adapter), paths.loss(dataset, adapter), paths.CHECKPOINTS, locked.is_intact)
    if faults := _run_faults(params, models, settings):
        raise MedreproError("\n".join(faults))

    _prune(paths.ADAPTERS, set(map(paths.adapter, params.finetune)))
    _prune(paths.DATA, {paths.DATA / name for name in params.datasets})
    _prune(paths.RUNS, {step.output.parent for step in steps_of(params) if step.stage.writes_evidence})
    lay_out(params, settings | fingerprints(params, settings))
    watch_code([*own_code(params), *params.compare.files])
    # Outputs of this stage, so that it runs again when their folder is deleted.
    write_text(paths.ADAPTERS / "_README", "The adapters that this study trains, and stand-ins for its other models.\n")
    write_text(paths.STORE.with_name("README"), "Every model reply so far. It holds data set text: keep it private.\n")


def _run_faults(params: Params, models: Models, settings: dict[Path, Config]) -> list[str]:
    """Find stale labels and what the models with calls to make lack, then try those, with no needless dry run."""
    lacking, doubtful = model_blockers(params, models), unproven(models)
    with open_store(paths.STORE) as store:
        first_run = not store.identities() and any(step.model in doubtful for step in steps_of(params))
    busy, labelled = list(models), params.reviews or any(getattr(b, "labels", None) for b in params.blocks.values())
    if lacking or labelled or (doubtful and not first_run):
        ingested = [name for name in params.datasets if (paths.DATA / name / "manifest.json").exists()]
        forecast = dry_run(params, settings, [] if labelled else ingested)  # labels need the rows as they are now
        if forecast.stale_labels:
            return forecast.stale_labels
        # Where failures are tolerated, the missing replies may never be asked for. The stage checks again if they are.
        busy = list(
            dict.fromkeys(w.model for w in forecast.workloads if w.needed and not (w.stored and params.max_failed))
        )
    to_try = [name for name in doubtful if name in busy]
    return model_blockers(params, busy) or trial_faults(params, models, to_try, partial(most_images, params, settings))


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
