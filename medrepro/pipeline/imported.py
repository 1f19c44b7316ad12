"""How a stage takes an `engine: file` model's replies: joined to its items by id, and copied into a record.

They never enter the reply store, and their record claims no prompt or decoding.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

from medrepro.calls.driver import Outcome
from medrepro.calls.types import Decoding, Program, Reply, Request
from medrepro.engines.entry import ITEM_ID, Model, ReplyColumns
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest, file_digest, seed_from
from medrepro.files.reply_files import Entry, folder_entries, run_entries, table_entries
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, recorded_as, stand_in
from schemas.data import Manifest, Positions, read_items
from schemas.replies import IMPORTED, IMPORTED_RECORD, CallPolicy, CallSettings, Replies

_SHOWN = 10


class _Unseen(Request):
    """Stands for a request that was made elsewhere. Only its item is known."""

    def content(self) -> dict[str, Any]:
        return {"messages": [], "role": IMPORTED, "attempt": 0, "sample": 0, "item": self.role}


def _unseen(item_id: str) -> Request:
    return _Unseen((), Decoding(0.0, 1.0, 1), item_id)


def _recorded(item_id: str) -> Program[Reply]:
    return (yield _unseen(item_id))


def is_run_file(model: Model, dataset: str) -> bool:
    """Say whether fact-checking reads this model's file as a MEDIQA-CORR run: one text file, with no `columns`."""
    name = model.replies.get(dataset, "")
    return name.lower().endswith(".txt") and ITEM_ID not in name and not model.columns


def import_replies(
    settings: CallSettings, item_ids: Collection[str], step: str, out: Path, *, run_file: bool = False
) -> dict[str, Outcome[Reply]]:
    """Return each item's reply, or an error if it has none. Stop if more are missing than the study allows."""

    def read(source: Path) -> tuple[dict[Task, Entry], str]:
        entries, sha256 = _read(source, settings.model, dataset := paths.dataset_of(out), run_file)
        return {(item_id, step): entry for item_id, entry in _joined(entries, dataset, source).items()}, sha256

    outcomes = take_replies(settings, [(item_id, step) for item_id in item_ids], out, read, of_items=True)
    return {item_id: outcome for (item_id, _), outcome in outcomes.items()}


def take_replies(
    settings: CallSettings,
    tasks: Collection[Task],
    out: Path,
    read: Callable[[Path], tuple[Mapping[Task, Entry], str]],
    *,
    of_items: bool = False,
) -> dict[Task, Outcome[Reply]]:
    """Record each task's reply. `read` takes the file or folder that the entry names, and gives replies and a hash.

    With `of_items`, each item has one task, which goes by the item's id.
    """
    name: Callable[[Task], str] = itemgetter(0) if of_items else " ".join
    record, outcomes = out / IMPORTED_RECORD, dict[Task, Outcome[Reply]]()
    if answer := stand_in.get():
        answer(settings, ((task, _recorded(name(task))) for task in sorted(tasks)), record, outcomes.__setitem__)
        return outcomes

    model, dataset = settings.model, paths.dataset_of(out)
    source = paths.link("replies", dataset, model.name).resolve()
    found, sha256 = read(source)
    pins = {"engine": model.engine, "id": model.id, "file": model.replies[dataset], "file_sha256": sha256}
    identity, rows = json.dumps(pins, sort_keys=True), []
    for task in sorted(tasks):
        entry, request = found.get(task), _unseen(name(task))
        seed = seed_from(settings.seed, request.content())  # it only enters the key, which is made as a call's is
        key = digest(identity, request.content(), seed)[:32]
        outcome = outcomes[task] = Outcome[Reply](keys=[key])
        if entry and entry.text is not None:
            finish = "length" if entry.cut else "stop" if entry.text.strip() else "empty"
            outcome.value = Reply(key, entry.text, finish, None, None, sha256, IMPORTED)  # type: ignore[arg-type]
        else:
            outcome.error = f"{entry.place} holds no reply" if entry else "its id is not there"
        row = dict.fromkeys(Reply.__annotations__) | (vars(outcome.value) if outcome.value else {})
        row |= {"item_id": task[0], "step": task[1], "turn": 0, "key": key, "model": identity, "seed": seed}
        status = "ok" if outcome.value else "failed"
        rows.append(row | {"request": recorded_as(request), "status": status, "error": outcome.error})
    write_table(Replies, rows, record)
    _limit_missing({name(task): outcome for task, outcome in outcomes.items()}, settings, source, of_items=of_items)
    return outcomes


def _read(source: Path, model: Model, dataset: str, run_file: bool) -> tuple[list[Entry], str]:
    """Return the entries and their hash: the file's SHA-256, or one of the names and SHA-256s of the files."""
    columns = model.columns or ReplyColumns()
    prefix, per_item, suffix = model.replies[dataset].partition(ITEM_ID)
    if not per_item:
        entries = run_entries(source) if run_file else table_entries(source, columns.id, columns.text)
        return list(entries), file_digest(source)
    found = list(folder_entries(source, prefix, suffix, columns.text))
    return found, digest({entry.place: file_digest(source / entry.place) for entry in found})


def _plain_id(item_id: str) -> str:
    """Drop the zeros before a number, as spreadsheets and harnesses do."""
    return item_id.lstrip("0") or "0" if item_id.isdigit() else item_id


def _joined(entries: Iterable[Entry], dataset: str, source: Path) -> dict[str, Entry]:
    """Map item ids to their entries. An id must name one of the data set's rows, and only once."""
    folder = paths.DATA / dataset
    known = {*read_items(folder)["item_id"], *read_table(Positions, folder / "unsampled.parquet")["item_id"]}
    by_number = {_plain_id(item_id): item_id for item_id in known}
    by_number = by_number if len(by_number) == len(known) else {}
    found = defaultdict(list)
    for entry in entries:
        found[entry.id if entry.id in known else by_number.get(_plain_id(entry.id), entry.id)].append(entry)
    if not found:
        raise MedreproError(f"{source} holds no replies to {dataset}. Check its path under `replies`.")
    if repeated := [f"{name} ({', '.join(e.place for e in some)})" for name, some in found.items() if some[1:]]:
        raise MedreproError(f"{source}: these ids stand more than once. Keep one reply for each:{_listed(repeated)}")
    if strangers := [f"{name} ({some[0].place})" for name, some in found.items() if name not in known]:
        summary = f"{source}: {len(strangers):,} of its ids are not among those of {dataset}"
        if len(strangers) > Manifest.read(folder / "manifest.json").rejects:
            raise MedreproError(
                f"{summary}, such as {min(known)}. Check `columns.id`, in the model's entry and in the data set's. "
                f"The unknown ids are:{_listed(strangers)}"
            )
        _warn(f"{summary}. They may be those of its rejected rows, and are left out.", strangers)
    return {name: some[0] for name, some in found.items()}


def _limit_missing(
    outcomes: dict[str, Outcome[Reply]], settings: CallSettings, source: Path, *, of_items: bool
) -> None:
    if not (missing := [f"{item_id}: {end.error}" for item_id, end in outcomes.items() if end.error]):
        return
    summary = f"{source} has no reply for {len(missing):,} of the {len(outcomes):,} {'items' if of_items else 'tasks'}."
    if settings.model.missing == "wrong":
        _warn(f"{summary} They count as wrong, as the entry says.", missing)
    elif len(missing) / len(outcomes) <= settings.max_failed:
        _warn(f"{summary} They are left out of n, and counted in n_failed.", missing)
    else:
        wrong = f", or set `missing: wrong` under models.{settings.model.name}"
        raise MedreproError(
            f"{summary}{_listed(missing)}\nThat is above max_failed ({settings.max_failed:g}). Add them, or raise "
            f"max_failed to leave them out{wrong if of_items else ''}."
        )


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _SHOWN:,} more"] if len(lines) > _SHOWN else []
    return "".join(f"\n  {line:.200}" for line in lines[:_SHOWN] + more)


def _warn(summary: str, lines: list[str]) -> None:
    shown = "" if CallPolicy.read(paths.POLICY).approved else _listed(lines)  # the ids may be patients'
    print(f"warning: {summary}{shown}", file=sys.stderr)
