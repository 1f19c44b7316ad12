"""`medrepro verify`: each artifact against dvc.lock and its schema, each number against its evidence, and the store."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import schemas
from medrepro.calls.store import copy_store, open_store
from medrepro.cli import RUN_STUDY_CODE
from medrepro.errors import MedreproError
from medrepro.files.tables import Table, read_columns, read_rows, read_table
from medrepro.pipeline import paths
from medrepro.pipeline.own_code import load_own
from medrepro.provenance.copied import unchecked
from medrepro.provenance.current import changed_inputs, damaged_outputs, defined_stages
from medrepro.provenance.lock import ARTIFACTS, LOCK, LockedStage, inside
from medrepro.provenance.numbers import contrast, differing, read_numbers
from medrepro.provenance.tables import about, reading
from medrepro.provenance.terminal import print_lines, some
from medrepro.provenance.workspace import Workspace, open_workspace
from medrepro.study.install import holds_copied_code, is_code_link
from medrepro.study.refill import disagreement, records_in, refill
from reports.claims import counted
from schemas.comparison import CompareSettings, Comparison
from schemas.data import Manifest
from schemas.results import Curves
from stages.compare import verdicts
from stages.score import derive


def run(*arguments: str) -> None:
    description = "Check every artifact against dvc.lock and its schema, and recompute every number."
    parser = argparse.ArgumentParser(prog="medrepro verify", description=description)
    parser.add_argument(
        RUN_STUDY_CODE, action="store_true", help="also run code that lies in the study; trust it first"
    )
    trusted = parser.parse_args(arguments).run_study_code
    with open_workspace(reread=True) as workspace:
        stages, unrun = defined_stages(workspace)
        damaged = damaged_outputs(workspace, stages)
        outs = [out for stage in stages for out in stage.outs if not is_code_link(out)]
        files = sorted(file for out in outs for file in workspace.files.listing(out))
        strays = [file for file in workspace.files.listing(str(ARTIFACTS)) if not any(inside(file, o) for o in outs)]
        strays = [file for file in strays if not Path(file).match(f"{paths.ADAPTERS}/*/unset")]  # from `check`
        numbers, wrong = _recomputed(workspace)
        misfits, foreign = _misfits([file for file in files if file not in damaged])
        unloaded = _own_code(workspace, stages)
        faults = {
            "Files": [*damaged.values(), *(f"{file} is no stage's output" for file in sorted(strays))],
            "Stale stages": [*unrun, *changed_inputs(workspace, stages, [*damaged, *strays])],
            "Schemas": misfits,
            "Numbers": wrong,
            "The reply store": list(_store_faults()),
            "The study's own code": list(_unloadable(unloaded)) if trusted else [],
        }
    notes = [*unchecked(), *(f"the schema of {file}, which only the study's own code defines" for file in foreign)]
    if unloaded and not trusted:
        notes.append(f"whether {some(unloaded)} can be loaded: hashed, and run only with {RUN_STUDY_CODE}")
    if notes:
        print_lines(["Not checked", *(f"  {note}" for note in notes), ""])
    if not (total := sum(map(len, faults.values()))):
        checked = f"{counted(len(stages), 'stage')} up to date, {counted(len(files), 'file')} as in {LOCK}"
        print_lines([f"Verified: {checked}, every table valid, {counted(numbers, 'number')} recomputed."])
        return
    print_lines(line for title, found in faults.items() if found for line in [title, *(f"  {f}" for f in found), ""])
    advice = "Delete a file at fault and run `dvc checkout`; `medrepro run` runs stale stages."
    sys.exit(f"Not verified: {counted(total, 'fault')}. {advice}")


def _store_faults() -> Iterator[str]:
    """Check a copy of the reply store, since opening the store itself may migrate it."""
    if not paths.STORE.is_file():
        return
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, paths.STORE.name)
        try:
            copy_store(paths.STORE, copy)
            with open_store(copy) as store:
                if damaged := store.damaged():
                    raise store.damage(f"the checksum fails for {some(damaged)}")
                if disagreeing := refill(store, records_in(paths.RUNS)):
                    yield disagreement(disagreeing)
        except MedreproError as error:
            yield str(error).replace(str(copy), str(paths.STORE))


def _own_code(workspace: Workspace, stages: list[LockedStage]) -> list[str]:
    lists = (dep for stage in stages for dep in stage.deps.items() if inside(dep[0], paths.CODE))
    found = filter(None, (workspace.fingerprint(*dep) for dep in lists))
    return sorted({file for fingerprint in found for file in fingerprint.own if file.endswith(".py")})


def _unloadable(files: list[str]) -> Iterator[str]:
    for file in files:
        try:
            load_own(Path(file), "__name__")
        except MedreproError as error:
            yield str(error)


def _misfits(files: list[str]) -> tuple[list[str], list[str]]:
    """List the faults of schema, and the files whose table only a study's copy of the code may define."""
    faults, foreign, tables = [], [], _tables()
    for file in map(Path, files):
        try:
            if file.name == "manifest.json" and file.parent.parent == paths.DATA:
                Manifest.read(file)
            elif file.suffix == ".parquet":
                named = [table for table in tables if table.__name__ == about(file).get("table")]
                if not named and any(unchecked()) and holds_copied_code():
                    foreign.append(str(file))
                else:
                    _validate(file, named)
        except MedreproError as error:
            faults.append(str(error))
    return faults, foreign


def _tables() -> set[type[Table]]:
    modules = [import_module(each.name) for each in walk_packages(schemas.__path__, "schemas.")]
    named = (value for module in modules for value in vars(module).values())
    return {value for value in named if isinstance(value, type) and Table in value.__mro__[1:]}


def _validate(file: Path, tables: list[type[Table]]) -> None:
    """Check a file against the table of its name. If two protocols share the name, its columns tell which is meant."""
    if not tables:
        raise MedreproError(f"{file} names no table that medrepro defines.")
    with reading(file):
        columns = pl.read_parquet_schema(file)
        table = min(tables, key=lambda table: len(columns.keys() ^ table.to_schema().columns.keys()))
        if pl.Binary not in columns.values():
            read_table(table, file)
            return
        # Hidden states can make a record larger than memory.
        keys = read_columns(table, file, table.to_schema().unique)
        if sum(map(len, read_rows(table, file, range(len(keys))))) != keys.n_unique():
            raise MedreproError(f"{file} does not fit its schema: two rows have one key.")


def _recomputed(workspace: Workspace) -> tuple[int, list[str]]:
    """Count the stored numbers, and list the numbers and curves that the evidence does not give."""
    if (score := workspace.lock.writer(paths.METRICS)) is None:
        return 0, [f"{LOCK} holds no run of the stage that writes {paths.METRICS}"]
    try:
        stored = read_numbers(paths.METRICS)
        with reading(paths.CURVES):
            drawn = read_table(Curves, paths.CURVES)
        with reading("The evidence"):
            rows, points = derive(workspace.score_settings(score))
    except MedreproError as error:
        return 0, [f"none could be recomputed: {error}"]

    again, wrong = {row["id"]: row for row in rows}, []
    for name in sorted(stored.keys() | again.keys()):
        if name not in again:
            wrong.append(f"{name}: is stored, and has no evidence")
        elif name not in stored:
            wrong.append(f"{name}: has evidence, and is not stored")
        elif differing(stored[name], again[name]):
            wrong.append(f"{name}: stored as {contrast(stored[name], again[name], ' but recomputed as ')}")
    wrong += _made_from_numbers(workspace, stored)
    both = drawn.join(pl.DataFrame(list(points), drawn.schema), on=["id", "kind", "point"], how="full", coalesce=True)
    apart = [((pl.col(axis) - pl.col(f"{axis}_right")).abs() > 1e-9).fill_null(True) for axis in "xy"]
    moved = both.filter(pl.any_horizontal(apart))["id"].unique().sort()
    return len(stored), wrong + [f"{name}: its stored curves are not those of its evidence" for name in moved]


def _made_from_numbers(workspace: Workspace, numbers: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Check metrics.json and the verdicts against the numbers. Another check reports a file that is missing."""
    stage, config = workspace.lock.writer(paths.COMPARISON), str(paths.settings("compare"))
    with suppress(MedreproError, OSError, ValueError):
        if json.loads(paths.FOR_DVC.read_bytes()) != {name: row["value"] for name, row in numbers.items()}:
            yield f"{paths.FOR_DVC} does not hold the values of {paths.METRICS}"
    with suppress(MedreproError, OSError, ValueError):
        if stage and (settings := workspace.settings(config, stage.deps[config])):
            again = {(v["protocol"], v["row"]): v for v in verdicts(CompareSettings.model_validate(settings), numbers)}
            stored = read_table(Comparison, paths.COMPARISON).to_dicts()
            if len(stored) != len(again) or any(row != _like(row, again) for row in stored):
                yield f"{paths.COMPARISON} does not hold the verdicts that the numbers give"


def _like(row: dict[str, Any], verdicts: dict[tuple[str, int], dict[str, Any]]) -> dict[str, Any]:
    return {column: verdicts.get((row["protocol"], row["row"]), {}).get(column) for column in row}
