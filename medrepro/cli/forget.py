"""`medrepro forget`: drop one model's replies so that it is asked again, or those that disagree with the artifacts."""

import argparse
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dvc.utils.serialize import modify_yaml

from medrepro.calls.store import Store, open_store
from medrepro.engines.pins import identity, resolve
from medrepro.errors import MedreproError
from medrepro.files.tables import read_columns
from medrepro.pipeline import paths
from medrepro.provenance.files import open_files
from medrepro.provenance.lock import inside
from medrepro.provenance.tables import models_in
from medrepro.study.install import require_pinned_version
from medrepro.study.protocols import read_params
from medrepro.study.refill import records_in, refill
from schemas.params import Params, unknown
from schemas.replies import Replies


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro forget", description="Drop stored replies.")
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("model", metavar="MODEL", nargs="?", help="a model in params.yaml, to be asked again")
    which.add_argument("--disagreeing", action="store_true", help="let the artifacts' replies replace the store's")
    parser.add_argument("--yes", action="store_true", help="do not ask first")
    asked = parser.parse_args(arguments)
    require_pinned_version()
    with open_store(paths.STORE) as store:
        if asked.disagreeing:
            _forget_disagreeing(store, agreed=asked.yes)
        else:
            _forget_model(store, read_params(paths.PARAMS), asked.model, agreed=asked.yes)


def _forget_disagreeing(store: Store, *, agreed: bool) -> None:
    if not (disagreeing := refill(store, records_in(paths.RUNS))):
        print("The store agrees with the artifacts.")
        return
    print(f"This replaces {len(disagreeing):,} of the store's replies with those that these records hold:")
    print(*(f"  {record}" for record in sorted(set(disagreeing.values()))), sep="\n")
    _confirm(agreed)
    store.forget(disagreeing)
    refill(store, records_in(paths.RUNS))
    print("Replaced. Carry on with `medrepro run`.")


def _forget_model(store: Store, params: Params, name: str, *, agreed: bool) -> None:
    for fault in unknown("MODEL", [name], params.models):
        raise MedreproError(fault)
    is_meant = _identity_test(params, name)
    recorded = {record: set(filter(is_meant, models_in(record))) for record in records_in(paths.RUNS)}
    records = [record for record, found in recorded.items() if found]
    identities = set(filter(is_meant, store.identities())).union(*recorded.values())
    keys = {
        key for record in records for key in read_columns(Replies, record, ["key", "status"]).filter(status="ok")["key"]
    }
    keys = keys.union(*map(store.keys_of, identities))
    if not identities:
        print(f"No reply of {name}, as params.yaml now has it, is stored.")
        return
    folders = sorted({record.parent for record in records})
    print(f"This drops the {len(keys):,} stored replies of {name} ({params.models[name].id}).")
    if folders:
        print("It deletes these outputs, which hold them:", *(f"  {folder}" for folder in folders), sep="\n")
    print("The next run asks for them again, and pays for them. Entries with the same settings share these replies.")
    _confirm(agreed)

    refill(store, [record for record in recorded if record not in records])  # a folder may hold a judge's too
    _unlock(folders)
    for folder in folders:
        shutil.rmtree(folder)
    store.forget(keys)
    for each in identities:
        store.drop(each)
    print("Dropped. `medrepro run` asks again.")


def _identity_test(params: Params, name: str) -> Callable[[str], bool]:
    """Return a test of whether replies are this model's. An unpinned model is meant at every commit."""
    model = resolve(name, params.models[name], offline=True)
    any_commit = {} if model.pinned else {"revision": None}
    ours = json.loads(identity(model)) | any_commit
    return lambda other: bool(json.loads(other) | any_commit == ours)


def _unlock(folders: list[Path]) -> None:
    """Make DVC run these folders' stages again. It would restore them from dvc.lock or from its run cache."""
    if not paths.LOCK.is_file():
        return
    with open_files() as files:
        shutil.rmtree(files.repo.stage_cache.cache_dir, ignore_errors=True)
    with modify_yaml(paths.LOCK) as lock:
        for name, stage in list(lock["stages"].items()):
            if any(inside(str(folder), out["path"]) for out in stage.get("outs", []) for folder in folders):
                del lock["stages"][name]


def _confirm(agreed: bool) -> None:
    with suppress(EOFError):
        agreed = agreed or input("Go on? [y/N] ").strip().lower() in ("y", "yes")
    if not agreed:
        raise MedreproError("Nothing was dropped. To agree, add --yes.")
