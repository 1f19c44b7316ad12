"""`medrepro pack`: a finished study as one zip, from which `replay` derives its numbers again."""

import argparse
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from zipfile import is_zipfile

from medrepro.engines.entry import Model
from medrepro.errors import MedreproError
from medrepro.packs.archive import chunks, write_pack
from medrepro.packs.crate import crate
from medrepro.packs.portable import code_digest, packed_params, pins, salt_of, text_digest
from medrepro.packs.sealing import Seal, quoted_in
from medrepro.pipeline import paths
from medrepro.provenance.stale import stale_stages
from medrepro.provenance.tables import is_record
from medrepro.study.faults import study_faults
from medrepro.study.gates import keep_from_git
from medrepro.study.install import require_pinned_version
from medrepro.study.prompts import own_prompts
from medrepro.study.protocols import own_code, read_params, running
from medrepro.study.settings import resolved_models, stage_settings, wanted_links
from schemas import pack as layout
from schemas.data import Manifest, Source
from schemas.pack import Holding, Pack, PackedData
from schemas.params import Params
from schemas.report import RenderSettings

_SAID = {
    "clear": "its rows, images and replies are inside, in clear",
    "sealed": "its rows stay out, and its replies are sealed: only a holder of the same data can open them",
    "withheld": "it is credentialed, so its rows and replies stay out, and its numbers cannot be replayed. "
    "If its terms allow, --seal-credentialed adds the replies, sealed",
}


def run(*arguments: str) -> None:
    options = _parse(arguments)
    if options.file.exists() and not is_zipfile(options.file):
        raise MedreproError(f"{options.file} is in the way, and is no zip. Name another file.")
    os.environ["HF_HUB_OFFLINE"] = "1"
    require_pinned_version()
    params = read_params(paths.PARAMS)
    models = _finished(params)
    held = {name: _holding(entry.terms, options) for name, entry in params.datasets.items()}
    restricted = [name for name in held if held[name] == "clear" and not _shareable(params.datasets[name].terms)]
    if restricted:
        keep_from_git(options.file)
    _write(options.file, params, models, held, private=bool(restricted))

    print(f"Wrote {options.file} ({options.file.stat().st_size / 1e6:,.1f} MB), with the report in report/.")
    for name, holding in held.items():
        print(f"{name}: {_SAID[holding]}.")
    for adapter, name in params.trained_on.items():
        print(f"{adapter}: its weights stay out, and all its replies are guarded as those to {name} are.")
    for key in _asked(params):
        print(f"{key}: the file stays out, and replay asks for a copy.")
    if own := [*own_prompts(), *own_code(params)]:
        print(f"The study's own files are inside, in clear: {', '.join(map(str, own))}.")
    if restricted:
        print(f"This is a private copy: {', '.join(restricted)} may not be redistributed. Do not share or commit it.")


def _parse(arguments: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="medrepro pack", description="Write the finished study as one zip.")
    parser.add_argument("file", metavar="FILE", type=Path)
    wider = parser.add_mutually_exclusive_group()
    wider.add_argument("--seal-credentialed", action="store_true", help="add the replies to credentialed data, sealed")
    wider.add_argument("--private", action="store_true", help="a copy for yourself, with all data and replies in clear")
    return parser.parse_args(list(arguments))


def _finished(params: Params) -> dict[str, Model]:
    """Return the models as they ran, or raise if the study is not up to date."""
    if faults := study_faults(params):
        raise MedreproError(faults[0])
    if not running(params):
        raise MedreproError("The study runs no protocol, so it has no numbers to pack. Fill a list in params.yaml.")
    models = resolved_models(params, offline=True)
    if paths.settings("render").is_file():  # the hub's cache may have moved on since an unpinned model ran
        ran = RenderSettings.read(paths.settings("render")).models
        for name in (name for name in models.keys() & ran.keys() if not models[name].pinned):
            models[name] = models[name].model_copy(update={"revision": ran[name].revision})
    if stale := stale_stages(params, stage_settings(params, models)):
        stage, why = next(iter(stale.items()))
        raise MedreproError(
            f"The study is unfinished or out of date, from the stage {stage} on: {why}. Run `dvc repro`, then pack it."
        )
    return models


def _shareable(terms: Source) -> bool:
    return terms.redistributable and terms.access != "credentialed"


def _holding(terms: Source, options: argparse.Namespace) -> Holding:
    if options.private or _shareable(terms):
        return "clear"
    return "withheld" if terms.access == "credentialed" and not options.seal_credentialed else "sealed"


def _write(
    file: Path, params: Params, models: Mapping[str, Model], held: Mapping[str, Holding], *, private: bool
) -> None:
    text = packed_params(params)
    row_files = _row_files(params)
    guards = {member: [name for name in quoted_in(member, params) if held[name] != "clear"] for member in row_files}
    inside = {member: row_files[member] for member in guards if all(held[name] == "sealed" for name in guards[member])}
    items = {f"{layout.DATA}/{n}/items.parquet": paths.DATA / n / "items.parquet" for n in held if held[n] == "clear"}
    shown = (path for path in paths.REPORT.rglob("[!.]*") if path.is_file())
    report = {f"{layout.REPORT}/{path.relative_to(paths.REPORT).as_posix()}": path for path in shown}
    salt = salt_of(text, paths.METRICS, inside | items | report)
    members: dict[str, Iterable[bytes]] = {layout.PARAMS: [text], layout.NUMBERS: chunks(paths.METRICS)}
    members |= {f"{layout.OWN}/{file.as_posix()}": chunks(file) for file in [*own_prompts(), *own_code(params)]}
    members |= {member: chunks(path) for member, path in report.items()}
    datasets = {}
    for name, holding in held.items():
        data = paths.DATA / name
        datasets[name] = PackedData(content_hash=Manifest.read(data / "manifest.json").content_hash, held=holding)
        if holding == "clear":
            files = (path for path in data.rglob("*") if path.is_file() and not path.name.startswith("."))
            members |= {f"{layout.DATA}/{path.relative_to(paths.DATA).as_posix()}": chunks(path) for path in files}
    seal = cache(lambda *names: Seal([paths.DATA / name for name in names], salt))
    for member, path in inside.items():
        if guarded := guards[member]:
            members[member + layout.SEALED] = seal(*guarded).sealed(path, member)
        else:
            members[member] = chunks(path)
    finished = datetime.fromtimestamp(paths.METRICS.stat().st_mtime, UTC).date()
    members[layout.CRATE] = [crate(params, members, finished)]

    def manifest(hashes: dict[str, str]) -> Pack:
        return Pack(
            format_version=layout.FORMAT_VERSION,
            private=private,
            code=code_digest(),
            salt=salt,
            datasets=datasets,
            models=pins(models),
            asked=_asked(params),
            members=hashes,
        )

    write_pack(file, members, manifest)


def _row_files(params: Params) -> dict[str, Path]:
    """Map members to the records of replies and of training, and to the user's files about a data set's rows."""
    records = list(filter(is_record, paths.RUNS.glob("*/*/**/*.parquet")))
    records += [paths.loss(dataset, adapter) for adapter, dataset in params.trained_on.items()]
    found = {f"{layout.RUNS}/{record.relative_to(paths.RUNS).as_posix()}": record for record in records}
    for link in wanted_links(params):
        if link.target and link.rows_of and not (link.is_folder or link.imported):
            file = link.target.resolve()
            found[f"{layout.FILES}/{link.rows_of}/{link.place.name}/{file.name}"] = file
    return found


def _asked(params: Params) -> dict[str, str]:
    """Hash the files that a pack leaves out. A file that is about no data set is code, or someone else's text."""
    links = (link for link in wanted_links(params) if not link.is_folder and not link.rows_of)
    return {link.key: text_digest(link.target) for link in links if link.target}
