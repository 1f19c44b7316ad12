"""`medrepro replay`: a pack's numbers and report, derived again from its raw replies by the installed stages."""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import polars as pl

from medrepro.errors import MedreproError
from medrepro.files.tables import read_table
from medrepro.packs.archive import Archive, open_pack
from medrepro.packs.comparison import DRIFT, compare
from medrepro.packs.pipeline import Step, steps
from medrepro.packs.portable import code_digest, pinned_models, unpacked_params
from medrepro.packs.recorded import Recorded
from medrepro.packs.supplies import Supplies, data_key
from medrepro.packs.unpacking import UNPACKED, unpack
from medrepro.pipeline import paths
from medrepro.pipeline.calling import stand_in
from medrepro.pipeline.links import Link
from medrepro.pipeline.runner import run_stage
from medrepro.provenance.numbers import RunId, name_of, runs_of
from medrepro.study.protocols import PROTOCOLS, models_in_use, running
from medrepro.study.settings import stage_settings, wanted_links
from medrepro.template import require_empty
from schemas import pack as layout
from schemas.pack import Pack
from schemas.params import Params
from schemas.results import Metrics, ScoreSettings


def run(*arguments: str) -> None:
    options = _parse(arguments)
    folder, given = options.folder, {data_key(name): path for name, path in options.data} | dict(options.path)
    os.environ |= {"HF_HUB_OFFLINE": "1", "CUDA_VISIBLE_DEVICES": ""}
    with _in_one_line(), open_pack(options.file) as archive:
        require_empty(folder)
        pack, params = archive.manifest, unpacked_params(archive.read(layout.PARAMS))
        todo = _prepare(archive, params, Supplies(given, options.accept), folder)
    with chdir(folder), _in_one_line():
        recorded = _derive(todo, folder)
        faults = [*_check_numbers(params, pack), *_check_requests(recorded, pack)]
    if any(not params.datasets[name].terms.redistributable for name in params.datasets.keys() - _withheld(pack)):
        print(f"{folder} now holds rows that may not be redistributed. Keep it private.")
    print(f"The derived report is {folder / paths.REPORT / 'index.html'}")
    if faults:
        sys.exit(f"The replay does not confirm the pack: {'; '.join(faults)}.")


def _parse(arguments: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="medrepro replay", description="Derive a pack's numbers again from its replies, and compare them."
    )
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or empty folder")
    for option, form, summary in (
        ("--data", "NAME=PATH", "your own copy of a data set that the pack leaves out"),
        ("--path", "KEY=PATH", "your own copy of another file or folder, by its key in the params"),
    ):
        parser.add_argument(option, metavar=form, type=_named_path, action="append", default=[], help=summary)
    parser.add_argument("--accept", metavar="LICENCE", action="append", default=[], help="terms that you have read")
    return parser.parse_args(list(arguments))


def _named_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise argparse.ArgumentTypeError("write a name, then =, then the path")
    return name, Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises for an unknown user)


@contextmanager
def _in_one_line(prefix: str = "") -> Iterator[None]:
    """Any value in a pack may be nonsense. Advice to run DVC is meant for a study's own folder, and is dropped."""
    try:
        yield
    except Exception as error:
        cause = re.sub(r" Run `dvc .*", "", str(error).strip().partition("\n")[0])[:1000]
        if not isinstance(error, MedreproError | OSError):
            cause = f"something in the pack cannot be used ({type(error).__name__}: {cause}). Ask for a new copy."
        raise MedreproError(prefix + cause) from error


def _withheld(pack: Pack) -> list[str]:
    return [name for name, data in pack.datasets.items() if data.held == "withheld"]


def _prepare(archive: Archive, params: Params, supplies: Supplies, folder: Path) -> list[Step]:
    """Fills the folder, and gives the stages that are still to run there. A refusal leaves it empty."""
    pack = archive.manifest
    if pack.datasets.keys() != params.datasets.keys() or set(models_in_use(params)) - pack.models.keys():
        raise archive.damaged("its manifest and its params name different data sets or models")
    params = _without(params, _withheld(pack))
    if not running(params):
        raise MedreproError("The pack holds no replies, since its data is credentialed. Ask for one that seals them.")
    todo = [step for step in steps(params) if step.module not in ("check", "ingest")]
    models = pinned_models(params, pack.models)
    params = supplies.with_own_data(params, pack).model_copy(update={"models": models})
    links = _links(params, todo, supplies, pack)
    supplies.require_all()
    settings = stage_settings(params, {name: models[name] for name in models_in_use(params)})

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with chdir(folder):
            unpack(archive, params, settings, links)
    except BaseException:
        for made in folder.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise
    return todo


def _without(params: Params, datasets: list[str]) -> Params:
    """Nor the adapters that were trained on them."""
    adapters = {name: entry for name, entry in params.finetune.items() if entry.dataset not in datasets}
    dropped = {"datasets": datasets, "models": params.finetune.keys() - adapters.keys()}
    protocols = {
        name: protocol.model_copy(
            update={key: [kept for kept in getattr(protocol, key) if kept not in gone] for key, gone in dropped.items()}
        )
        for name, protocol in params.protocols.items()
    }
    entries = {name: entry for name, entry in params.datasets.items() if name not in datasets}
    params = params.model_copy(update={**protocols, "datasets": entries, "finetune": adapters})
    # One that lost its every model, and has no floors or references, has nothing to report.
    idle = [name for name in protocols if not PROTOCOLS[name].evidence(params)]
    return params.model_copy(update={name: protocols[name].model_copy(update={"datasets": []}) for name in idle})


def _links(params: Params, todo: list[Step], supplies: Supplies, pack: Pack) -> list[Link]:
    """None leads to a model. A file that is about no data set may be code, so it is always the user's own."""
    read = {dep for step in todo for dep in step.deps}
    links = []
    for link in wanted_links(params):
        if link.target and not link.rows_of:
            needed = not link.is_folder and link.place in read
            link = replace(link, target=supplies.own_file(link.key, pack) if needed else None)
        links.append(link)
    return links


def _derive(todo: list[Step], folder: Path) -> Recorded:
    """A stage that cannot run from replies alone, as training cannot, has a `replay` beside its `run`."""
    recorded = Recorded(UNPACKED / layout.RUNS)
    before = stand_in.set(recorded)
    try:
        for step in todo:
            with _in_one_line(f"In {folder}, {step.name} could not be replayed: "):
                if instead := getattr(import_module(f"stages.{step.module}"), "replay", None):
                    instead(UNPACKED / layout.RUNS, *step.arguments)
                else:
                    run_stage(step.module, *step.arguments)
    finally:
        stand_in.reset(before)
    return recorded


def _check_numbers(params: Params, pack: Pack) -> Iterator[str]:
    packed, derived = read_table(Metrics, UNPACKED / layout.NUMBERS), read_table(Metrics, paths.METRICS)
    withheld = _withheld(pack)
    adapters = [name for name, dataset in params.trained_on.items() if dataset in withheld]
    lacking = [run for run in runs_of(packed.to_dicts()) if run.dataset in withheld or run.model in adapters]
    beyond = pl.col("id").is_in(_resting_on(lacking, packed))
    found = compare(packed.filter(~beyond), derived)
    for verdict, numbers in {"differs": found.different, "close": found.close}.items():
        print(*(f"{verdict}: {name}: {gaps}\n" for name, gaps in numbers.items()), sep="", end="")
    print(f"{found.equal} of {len(packed)} numbers match.")
    if found.close:
        print(f"{len(found.close)} more come from a probe that was trained again, and lie within {DRIFT}.")
    if added := len(set(derived["id"]) - set(packed["id"])):
        print(f"The replay also gives {added} numbers that the pack does not state.")
    if found.different:
        yield f"{len(found.different)} of its numbers came out differently"
    if unchecked := len(packed.filter(beyond)):
        yield f"{unchecked} of its numbers are unchecked, as it holds no replies for {', '.join(withheld + adapters)}"
    if packed.is_empty():
        yield "it states no numbers"


def _resting_on(runs: list[RunId], numbers: pl.DataFrame) -> list[str]:
    """The ids of those runs' own numbers, and of the means, corrected p-values and dimensions that they enter."""
    ids, profile = numbers["id"].to_list(), ScoreSettings.read(paths.settings("score")).profile
    return [
        number["id"]
        for number in numbers.iter_rows(named=True)
        if any(task.rests_on(*run) for task in name_of(number).tasks(ids, profile) for run in runs)
    ]


def _check_requests(recorded: Recorded, pack: Pack) -> Iterator[str]:
    """A judge's recorded verdict outlives an edit of the reply that it was about. Only its request shows that."""
    if not (total := recorded.reworded.total()):
        return
    for record, count in (+recorded.reworded).items():
        print(f"reworded: {record.as_posix()}: {count} of its requests")
    if pack.code == code_digest():
        yield f"{total} of its replies answer other requests than the same code makes now, so something was edited"
    else:
        print("Other code or prompts ran the study, so those replies were matched by item and role alone.")
