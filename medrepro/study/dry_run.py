"""Counts calls by running the real stages in a scratch folder, on a copy of the store and with no engine."""

import io
from collections.abc import Collection, Iterator, Mapping
from contextlib import chdir, contextmanager, redirect_stderr, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any

from medrepro.calls.prompts import OVERRIDES
from medrepro.calls.store import copy_store
from medrepro.engines.pins import ADAPTER
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.config import Config
from medrepro.files.hub import DownloadError
from medrepro.pipeline import paths
from medrepro.pipeline.declaration import Protocol, Step, Unseen
from medrepro.pipeline.links import users_path
from medrepro.pipeline.passes import setting
from medrepro.pipeline.redaction import withheld
from medrepro.pipeline.runner import stage_module
from medrepro.pipeline.workload import Workload
from medrepro.study.authors import awaiting_download
from medrepro.study.downloads import is_pending
from medrepro.study.gates import credentialed
from medrepro.study.protocols import own_code, steps_of
from medrepro.study.refill import refill_store
from medrepro.study.reviews import label_faults
from medrepro.study.settings import lay_out, wanted_links
from schemas.data import TRAP_PARTS, Manifest, Source, read_items
from schemas.params import Params
from schemas.replies import CallSettings


@dataclass
class Forecast:
    workloads: list[Workload] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on the calls that could not be counted
    blockers: list[str] = field(default_factory=list)
    stale_labels: list[str] = field(default_factory=list)  # blockers too, which leave the counts whole
    to_train: list[str] = field(default_factory=list)  # the adapters that the study does not have as they are set up
    items: dict[str, dict[str, int]] = field(default_factory=dict)  # of each data set, by split


def dry_run(
    params: Params, settings: Mapping[Path, Config], ingested: Collection[str], prompts: Path = OVERRIDES
) -> Forecast:
    """Forecast a run in which every stage is stale. The `ingested` data sets are taken as they lie."""
    study, forecast, steps = Path.cwd(), Forecast(), steps_of(params)
    pending = [name for name, entry in params.datasets.items() if is_pending(params, users_path(entry.path))]
    awaited = awaiting_download(params)
    dry = {path: with_changes(values, dry_run=True, max_failed=1.0) for path, values in settings.items()}
    with scratch_study(params, dry, prompts) as scratch:
        unseen: dict[str, Unseen] = {}
        for dataset in params.datasets:
            try:
                copy = study if dataset in ingested else None
                unseen[dataset] = _expected(params, dataset) if dataset in pending else _ingest(params, dataset, copy)
                forecast.items[dataset] = dict(_sizes(dataset, unseen[dataset]))
            except MedreproError as error:  # its messages are written to quote no row
                forecast.blockers.append(str(error).replace(f"{scratch}/", ""))
        # Adapters come first, since they may be tested on any data set.
        steps.sort(key=lambda step: (step.stage.per != "adapter", list(params.datasets).index(step.dataset)))
        for (dataset, protocol), group in groupby(steps, lambda step: (step.dataset, step.protocol)):
            if dataset not in unseen:
                continue
            some = list(group)
            try:
                items = forecast.items[dataset] if protocol.key in awaited else unseen[dataset]
                reviews = [step for step in some if step.stage.per == "review"]
                forecast.workloads += _workloads(protocol, [step for step in some if step not in reviews], items)
                if items is None:
                    forecast.stale_labels += [fault for step in reviews for fault in label_faults(step, study)]
                if items is None and protocol.stale_labels:
                    own = resolve_name(protocol.stale_labels)
                    forecast.stale_labels += [fault for step in some for fault in own(step, study)]
            except MedreproError as error:
                del unseen[dataset]
                cause, private = str(error).replace(f"{scratch}/", ""), dataset in credentialed(params)
                forecast.blockers.append(f"{dataset} failed. {withheld(cause, study)}" if private else cause)
        forecast.to_train = [name for name in params.finetune if not (paths.adapter(name) / ADAPTER[0]).is_symlink()]
    for name in params.datasets:
        if name not in unseen:
            forecast.notes.append(f"The calls for {name} could not be counted.")
        elif unseen[name] is not None:
            forecast.notes.append(f"{name} is still to be downloaded, so its stored replies could not be counted.")
    return forecast


def _sizes(dataset: str, unseen: Unseen) -> Mapping[str, int]:
    return Manifest.read(paths.DATA / dataset / "manifest.json").items if unseen is None else unseen


def _workloads(protocol: Protocol[Any], steps: list[Step[Any]], unseen: Unseen) -> list[Workload]:
    """Count one protocol's calls on one data set, with each stage's repeats added up."""
    count = resolve_name(protocol.workloads) if isinstance(protocol.workloads, str) else protocol.workloads
    repeats, found = {step.name: step.passes.repeats for step in steps}, list[list[Workload]]()
    for repeat in range(1, max(repeats.values()) + 1):
        with setting(paths.repeat, repeat):
            found.append(count([s for s in steps if not s.model or repeats[s.name] >= repeat], unseen))
    later = [work for some in found[1:] for work in some if repeats[work.stage] > 1]
    return [sum((work for work in later if work.names == first.names), first) for first in found[0]]


@contextmanager
def scratch_study(params: Params, settings: Mapping[Path, Config], prompts: Path = OVERRIDES) -> Iterator[str]:
    """Work in a scratch folder that has these settings, the study's links and a copy of its store, and no data yet."""
    study = Path.cwd()
    with TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()):
        _prepare(params, settings, prompts, Path(scratch))
        with chdir(scratch):
            refill_store(study / paths.RUNS, study)
            yield scratch


def _prepare(params: Params, settings: Mapping[Path, Config], prompts: Path, scratch: Path) -> None:
    lay_out(params, settings, scratch)
    for link in wanted_links(params):
        if link.replies_of and link.target:  # it refers to replies that may not be there yet
            (scratch / link.place).unlink()
            (scratch / link.place).mkdir()
    borrowed = {OVERRIDES: prompts, paths.TRAINED: paths.ADAPTERS} | {file: file for file in own_code(params)}
    for place, target in borrowed.items():
        (scratch / place).parent.mkdir(parents=True, exist_ok=True)
        (scratch / place).symlink_to(target.absolute())
    # No reply has the hash of these, so every call of an adapter counts as needed until it proves current.
    for adapter in params.finetune:
        for file in ADAPTER:
            write_text(scratch / paths.adapter(adapter) / file, adapter)
    copy_store(paths.STORE, scratch / paths.STORE)
    (scratch / paths.DATA).mkdir(parents=True)


def ingest_or_take(dataset: str, study: Path | None) -> None:
    """Ingest a data set into the scratch folder, or take it from `study`."""
    if study:
        (paths.DATA / dataset).symlink_to(study / paths.DATA / dataset)
    else:
        stage_module("ingest").run(dataset)


def _ingest(params: Params, dataset: str, study: Path | None) -> Unseen:
    try:
        ingest_or_take(dataset, study)
    except DownloadError:
        return _expected(params, dataset)
    return None


def most_images(params: Params, settings: Mapping[Path, Config], dataset: str) -> int:
    """Return the most images that an item has. Only a table of the user's own has to be read for that."""
    if (entry := params.datasets[dataset]).source != "table":
        return Source.most_images_of(entry.source)
    with TemporaryDirectory() as scratch, redirect_stderr(io.StringIO()), suppress(MedreproError):  # `ingest` says why
        lay_out(params, settings, Path(scratch))
        with chdir(scratch):
            ingest_or_take(dataset, None)
            return max(map(len, read_items(paths.DATA / dataset)["images"]), default=0)
    return 0


def _expected(params: Params, dataset: str) -> Unseen:
    """Count the items that a data set will have once it is downloaded."""
    entry = params.datasets[dataset]
    limit = entry.limit and entry.limit * (len(TRAP_PARTS) if entry.source == "medvh" else 1)
    return {split: min(rows, limit or rows) for split, rows in entry.terms.rows.items()}


def with_changes(settings: Config, **changes: object) -> Config:
    """Change these fields wherever the settings are those of calls."""
    inner = {name: with_changes(value, **changes) for name, value in settings if isinstance(value, CallSettings)}
    return settings.model_copy(update=inner | changes if isinstance(settings, CallSettings) else inner)
