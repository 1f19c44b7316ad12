"""Counts calls by running the real stages in a scratch folder, on a copy of the store and with no engine."""

import io
from collections.abc import Collection, Mapping
from contextlib import chdir, redirect_stderr
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.calls.store import copy_store
from medrepro.errors import MedreproError
from medrepro.files.config import Config
from medrepro.files.hub import DownloadError
from medrepro.pipeline import paths
from medrepro.pipeline.links import absolute, make_links
from medrepro.pipeline.redaction import withheld
from medrepro.pipeline.workload import Workload
from medrepro.study.gates import credentialed
from medrepro.study.protocols import PROTOCOLS, datasets_of
from medrepro.study.refill import refill_store
from medrepro.study.settings import wanted_links
from schemas.data import TRAP_PARTS
from schemas.params import Params
from schemas.replies import CallSettings
from stages import ingest
from stages.stagewise.tuning.workload import stand_in_for


def rehearse(
    params: Params, settings: Mapping[Path, Config], ingested: Collection[str]
) -> tuple[list[Workload], list[str], list[str]]:
    """Each model stage's workload, notes, and blockers. The `ingested` data sets are taken as they lie."""
    study = Path.cwd()
    # Labels are left out: they refer to traces that may not be written yet.
    links = absolute([link for link in wanted_links(params) if not link.key.startswith("stagewise.labels")])
    workloads, notes, blockers = [], [], []
    with TemporaryDirectory() as scratch, chdir(scratch), redirect_stderr(io.StringIO()):
        make_links(links)
        for path, values in settings.items():
            _dry(values).write(path)
        copy_store(study / paths.STORE, paths.STORE)
        refill_store(study / paths.RUNS)
        paths.DATA.mkdir()
        stand_in_for(list(params.finetune), study / paths.ADAPTERS)
        unseen: dict[str, dict[str, int] | None] = {}  # by data set: its items by split, if it is still to download
        broken = set[str]()
        # Adapters come first, since they may be tested on any data set.
        tests = [protocol for protocol in PROTOCOLS if protocol != "finetune"]
        for dataset, protocol in [*product(params.training_data, ["finetune"]), *product(params.datasets, tests)]:
            if dataset in broken:
                continue
            try:
                if dataset not in unseen:
                    unseen[dataset] = _ingest(params, dataset, study if dataset in ingested else None)
                if dataset in datasets_of(params, protocol):
                    workloads += PROTOCOLS[protocol].workloads(params, dataset, unseen[dataset])
            except MedreproError as error:
                broken.add(dataset)
                notes.append(f"The calls for {dataset} could not be counted.")
                # Only ingest's messages are written to quote no row.
                if dataset in credentialed(params) and dataset in unseen:
                    blockers.append(f"{dataset} failed. {withheld(str(error), study)}")
                else:
                    blockers.append(str(error).replace(f"{scratch}/", ""))
    lacking = [dataset for dataset, items in unseen.items() if items is not None]
    notes += [f"{name} is still to be downloaded, so its stored replies could not be counted." for name in lacking]
    return workloads, notes, blockers


def _ingest(params: Params, dataset: str, study: Path | None) -> dict[str, int] | None:
    """Into the scratch folder, from `study` if that has it. If it is still to be downloaded, its items by split."""
    entry = params.datasets[dataset]
    try:
        if study:
            (paths.DATA / dataset).symlink_to(study / paths.DATA / dataset)
        else:
            ingest.run(dataset)
    except DownloadError:
        limit = entry.limit and entry.limit * (len(TRAP_PARTS) if entry.source == "medvh" else 1)
        return {split: min(rows, limit or rows) for split, rows in entry.terms.rows.items()}
    return None


def _dry(settings: Config) -> Config:
    changes: dict[str, object] = {name: _dry(value) for name, value in settings if isinstance(value, CallSettings)}
    if isinstance(settings, CallSettings):
        changes |= {"dry_run": True, "max_failed": 1.0}
    return settings.model_copy(update=changes)
