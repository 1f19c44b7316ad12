"""`medrepro replay`: a pack's numbers and report, derived again from its raw replies by the installed stages."""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from medrepro.calls.prompts import OVERRIDES
from medrepro.cli import RUN_STUDY_CODE
from medrepro.cli.init import require_empty
from medrepro.errors import MedreproError
from medrepro.files.tables import read_table
from medrepro.packs.archive import Archive, open_pack
from medrepro.packs.comparison import DRIFT, compare
from medrepro.packs.portable import code_digest, pinned_models, salt_of, unpacked_params
from medrepro.packs.recorded import Recorded
from medrepro.packs.supplies import Supplies, data_key
from medrepro.packs.unpacking import UNPACKED, extract, unpack
from medrepro.pipeline import paths
from medrepro.pipeline.calling import stand_in
from medrepro.pipeline.declaration import Step
from medrepro.pipeline.links import Link
from medrepro.pipeline.runner import run_stage, stage_module
from medrepro.provenance.numbers import RunId, name_of, runs_of
from medrepro.study.protocols import models_in_use, own_code, protocols_of, running, steps_of
from medrepro.study.settings import stage_settings, wanted_links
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
        packed = [Path(name).relative_to(layout.OWN) for name in pack.members if name.startswith(f"{layout.OWN}/")]
        prompts = [file for file in packed if file.is_relative_to(OVERRIDES) and file.suffix == ".j2"]
        trusted = options.run_study_code
        if trusted and (lacking := [file for file in own_code(params) if file not in packed]):
            raise MedreproError(f"The pack does not hold {lacking[0]}. Leave out {RUN_STUDY_CODE}, to check the rest.")
        own_files = [*prompts, *own_code(params)] if trusted else []
        todo = _prepare(
            archive,
            params if trusted else _without_own_code(params),
            Supplies(given, options.accept),
            folder,
            own_files,
        )
    with chdir(folder), _in_one_line():
        recorded = _derive(todo, folder)
        faults = [*_check_numbers(params, pack, trusted), *_check_requests(recorded, pack, [] if trusted else prompts)]
        faults += _check_salt(pack)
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
    summary = "run the detectors, protocols and prompt templates that the pack holds; read them first"
    parser.add_argument(RUN_STUDY_CODE, action="store_true", help=summary)
    return parser.parse_args(list(arguments))


def _named_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not path:
        raise argparse.ArgumentTypeError("write a name, then =, then the path")
    return name, Path(os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises for an unknown user)


@contextmanager
def _in_one_line(prefix: str = "") -> Iterator[None]:
    """Turn any error into one line, since a pack may hold nonsense. Advice to run DVC does not apply to a pack."""
    try:
        yield
    except Exception as error:
        cause = re.sub(r" Run `dvc .*", "", str(error).strip().partition("\n")[0])[:1000]
        if not isinstance(error, MedreproError | OSError):
            cause = f"something in the pack cannot be used ({type(error).__name__}: {cause}). Ask for a new copy."
        raise MedreproError(prefix + cause) from error


def _withheld(pack: Pack) -> list[str]:
    return [name for name, data in pack.datasets.items() if data.held == "withheld"]


def _without_own_code(params: Params) -> Params:
    blocks = {p.name: p.without_own_code(p.block_in(params)) for p in protocols_of(params).values() if p.key == p.name}
    if not running(remaining := params.model_copy(update=blocks)) and own_code(params):
        files = ", ".join(map(str, own_code(params)))
        raise MedreproError(f"All the pack's numbers rest on its own code, {files}. Read it, and add {RUN_STUDY_CODE}.")
    # With fewer tasks, the same failures are a larger share.
    return remaining.model_copy(update={"max_failed": 1.0}) if own_code(params) else params


def _prepare(
    archive: Archive, params: Params, supplies: Supplies, folder: Path, own_files: list[Path]
) -> list[Step[Any]]:
    """Fill the folder, and return the steps that are still to run there. A refusal leaves it empty."""
    pack = archive.manifest
    if pack.datasets.keys() != params.datasets.keys() or set(models_in_use(params)) - pack.models.keys():
        raise archive.damaged("its manifest and its params name different data sets or models")
    params = _without(params, _withheld(pack))
    if not running(params):
        raise MedreproError("The pack holds no replies, since its data is credentialed. Ask for one that seals them.")
    models = pinned_models(params, pack.models)
    params = supplies.with_own_data(params, pack).model_copy(update={"models": models})
    links = _links(params, supplies, pack)
    supplies.require_all()

    folder.mkdir(parents=True, exist_ok=True)
    try:
        with chdir(folder):
            extract(archive, own_files)
            unpack(
                archive, params, stage_settings(params, {name: models[name] for name in models_in_use(params)}), links
            )
    except BaseException:
        for made in folder.iterdir():
            shutil.rmtree(made) if made.is_dir() else made.unlink()
        raise
    return steps_of(params)


def _without(params: Params, datasets: list[str]) -> Params:
    """Drop these data sets, and the adapters that were trained on them."""
    adapters = {name: entry for name, entry in params.finetune.items() if entry.dataset not in datasets}
    dropped = {"datasets": datasets, "models": params.finetune.keys() - adapters.keys()}
    protocols = {
        name: protocol.model_copy(
            update={key: [kept for kept in getattr(protocol, key) if kept not in gone] for key, gone in dropped.items()}
        )
        for name, protocol in params.blocks.items()
    }
    entries = {name: entry for name, entry in params.datasets.items() if name not in datasets}
    return params.model_copy(update={**protocols, "datasets": entries, "finetune": adapters})


def _links(params: Params, supplies: Supplies, pack: Pack) -> list[Link]:
    """List the links, none of which leads to a model. A file about no data set may be code, so the user supplies it."""
    links = []
    for link in wanted_links(params):
        if link.target and (link.imported or not link.rows_of):
            link = replace(link, target=None if link.is_folder or link.imported else supplies.own_file(link.key, pack))
        links.append(link)
    return links


def _derive(todo: list[Step[Any]], folder: Path) -> Recorded:
    """Run the stages from the pack's replies. One that cannot, as training cannot, has a `replay` beside `run`."""
    recorded = Recorded(UNPACKED / layout.RUNS)
    before = stand_in.set(recorded)
    try:
        stages = {step.name: (step.stage.module, *step.arguments) for step in todo}
        for name, (module, *arguments) in (stages | {name: (name,) for name in ("score", "compare", "render")}).items():
            with _in_one_line(f"In {folder}, {name} could not be replayed: "):
                if instead := getattr(stage_module(module), "replay", None):
                    instead(UNPACKED / layout.RUNS, *arguments)
                else:
                    run_stage(module, *arguments)
    finally:
        stand_in.reset(before)
    return recorded


def _check_numbers(params: Params, pack: Pack, ran_own_code: bool) -> Iterator[str]:
    packed, derived = read_table(Metrics, UNPACKED / layout.NUMBERS), read_table(Metrics, paths.METRICS)
    withheld = _withheld(pack)
    adapters = [name for name, dataset in params.trained_on.items() if dataset in withheld]
    lacking = [run for run in runs_of(packed.to_dicts()) if run.dataset in withheld or run.model in adapters]
    beyond = pl.col("id").is_in(_resting_on(params, lacking, packed))
    own = pl.col("id").is_in([] if ran_own_code else _from_own_code(params, packed)) & ~beyond
    found = compare(packed.filter(~beyond & ~own), derived)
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
    if unchecked := len(packed.filter(own)):
        files = ", ".join(map(str, own_code(params)))
        yield f"{unchecked} of its numbers are unchecked, as they need {files}, which only {RUN_STUDY_CODE} runs"
    if packed.is_empty():
        yield "it states no numbers"


def _resting_on(params: Params, runs: list[RunId], numbers: pl.DataFrame) -> list[str]:
    """List the ids of those runs' numbers, and of the means, corrected p-values and dimensions that they enter."""
    ids, settings = numbers["id"].to_list(), _score_settings(params)
    return [
        number["id"]
        for number in numbers.iter_rows(named=True)
        if any(task.rests_on(*run) for task in name_of(number).sources(ids, settings) for run in runs)
    ]


def _score_settings(params: Params) -> ScoreSettings:
    """Return the replay's settings with all the pack's contrasts, also those whose models it has left out."""
    return ScoreSettings.read(paths.settings("score")).model_copy(update={"contrasts": params.all_contrasts})


def _from_own_code(params: Params, numbers: pl.DataFrame) -> list[str]:
    """List the ids of the numbers that the study's own code decides, and of the dimensions that they enter."""
    ids, settings = numbers["id"].to_list(), _score_settings(params)
    own = {(step.protocol.name, each) for step in steps_of(params) for each in step.stage.own_code(step.block)}
    return [
        number["id"]
        for number in numbers.iter_rows(named=True)
        if any(own & {(t.protocol, t.condition), (t.protocol, "*")} for t in name_of(number).sources(ids, settings))
    ]


def _check_requests(recorded: Recorded, pack: Pack, unused_prompts: list[Path]) -> Iterator[str]:
    """Check the requests.

    A judge's verdict outlives an edit of the reply that it was about, but its request does not.
    """
    for record, count in (+recorded.miskeyed).items():
        yield f"{count} replies in {record.as_posix()} are not under their request's key, so something was edited"
    if not (total := recorded.reworded.total()):
        return
    for record, count in (+recorded.reworded).items():
        print(f"reworded: {record.as_posix()}: {count} of its requests")
    if pack.code == code_digest() and not unused_prompts:
        yield f"{total} of its replies answer other requests than the same code makes now, so something was edited"
    elif misquoting := recorded.misquoting.total():
        remedy = f"add {RUN_STUDY_CODE}" if unused_prompts else "install the version that wrote it"
        yield (
            f"{misquoting} of its requests quote other replies or items than it holds, so something was edited "
            f"(if its prompts only showed other fields, {remedy})"
        )
    elif unused_prompts:
        print(
            f"Not checked: whether those replies answer the study's own {', '.join(map(str, unused_prompts))}. "
            f"A template can hold code, so only {RUN_STUDY_CODE} fills it in. They were matched by item and role alone."
        )
    else:
        print("Other code or prompts ran the study, so those replies were matched by item and role alone.")


def _check_salt(pack: Pack) -> Iterator[str]:
    """The salt is a hash of the pack's content, so it shows an edit whose member was given a new hash."""
    names = (member.removesuffix(layout.SEALED) for member in pack.members)
    salted = (layout.RUNS, layout.FILES, layout.REPORT)
    contents = {name: UNPACKED / name for name in names if name.partition("/")[0] in salted}
    clear = (name for name, data in pack.datasets.items() if data.held == "clear")
    contents |= {f"{layout.DATA}/{name}/items.parquet": paths.DATA / name / "items.parquet" for name in clear}
    stated = (UNPACKED / layout.PARAMS).read_bytes(), UNPACKED / layout.NUMBERS
    if pack.salt not in (salt_of(*stated, {}), salt_of(*stated, contents)):
        yield "its params, numbers, items, replies or report are not those that were packed, so something was edited"
