"""Counts calls by running the real stages in a scratch folder, on a copy of the store and with no engine."""

import io
from collections.abc import Collection, Mapping
from contextlib import chdir, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory

from medrepro.calls.store import copy_store
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.config import Config
from medrepro.files.hub import DownloadError
from schemas.params import Params
from schemas.replies import CallSettings
from stages import ingest, paths
from stages.check.gates import credentialed
from stages.check.protocols import PROTOCOLS
from stages.check.refill import refill_store
from stages.check.settings import wanted_links
from stages.links import absolute, make_links
from stages.workload import Workload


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
        for dataset, entry in params.datasets.items():
            users = [wiring for name, wiring in PROTOCOLS.items() if dataset in params.protocols[name].datasets]
            try:
                if dataset in ingested:
                    (paths.DATA / dataset).symlink_to(study / paths.DATA / dataset)
                else:
                    ingest.run(dataset)
                workloads += [work for wiring in users for work in wiring.workloads(params, dataset, None)]
            except DownloadError:
                notes.append(f"{dataset} is still to be downloaded, so its stored replies could not be counted.")
                items = {split: min(rows, entry.limit or rows) for split, rows in entry.terms.rows.items()}
                workloads += [work for wiring in users for work in wiring.workloads(params, dataset, items)]
            except MedreproError as error:
                notes.append(f"The calls for {dataset} could not be counted.")
                # Only ingest's messages are written to quote no row.
                if dataset in credentialed(params) and (paths.DATA / dataset / "manifest.json").exists():
                    write_text(study / paths.LAST_ERROR, f"{error}\n")
                    blockers.append(
                        f"{dataset}: the cause might quote credentialed rows; read it in {paths.LAST_ERROR}"
                    )
                else:
                    blockers.append(str(error).replace(f"{scratch}/", ""))
    return workloads, notes, blockers


def _dry(settings: Config) -> Config:
    changes: dict[str, object] = {name: _dry(value) for name, value in settings if isinstance(value, CallSettings)}
    if isinstance(settings, CallSettings):
        changes |= {"dry_run": True, "max_failed": 1.0}
    return settings.model_copy(update=changes)
