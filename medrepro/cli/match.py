"""`medrepro match`: this run's numbers against a recorded run of the same study, which was really made elsewhere."""

import argparse
import json
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from medrepro.provenance.current import require_current
from medrepro.provenance.lock import LOCK, PIPELINE, Lock, inside
from medrepro.provenance.numbers import contrast, differing, read_numbers
from medrepro.provenance.terminal import print_lines, some
from medrepro.study.protocols import read_params, running
from reports.claims import counted
from stages.score import Row

RECORDS = Path("studies/recorded")  # no stage reads or writes it, so a record never stands in for a run
NUMBERS = "numbers.jsonl"
_COLUMNS = ("id", "value", "ci_low", "ci_high", "n", "n_failed", "n_unreadable", "undefined")
_SHOWN = 10


def run(*arguments: str) -> None:
    parser = argparse.ArgumentParser(prog="medrepro match", description="Compare this run with a recorded one.")
    parser.add_argument("--record", metavar="NAME", help=f"keep this run's params, lock file and numbers in {RECORDS}")
    name = parser.parse_args(arguments).record
    require_current(with_report=False)
    lock, stored = Lock.read(), read_numbers(paths.METRICS)
    numbers = {number: {column: row[column] for column in _COLUMNS} for number, row in stored.items()}
    if name is not None:
        _record(name, numbers)
        return
    study = _study(paths.PARAMS)
    records = [file.parent for file in sorted(RECORDS.glob(f"*/{paths.PARAMS}")) if _study(file) == study]
    if not records:
        print(f"No run of this params.yaml is recorded in {RECORDS}, so there is nothing to match.")
    if False in [_matches(record, numbers, lock) for record in records]:
        sys.exit(1)


def _study(file: Path) -> dict[str, object]:
    """Return the params that can change a number, which the place of the data, the remote and idle blocks cannot."""
    params = read_params(file)
    idle = dict.fromkeys(params.blocks.keys() - {protocol.key for protocol in running(params).values()}, True)
    return params.model_dump(exclude={"row_remote": True, "datasets": {"__all__": {"path"}}, **idle})


def _record(name: str, numbers: Mapping[str, Row]) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        raise MedreproError(f"--record: rename {name!r} to letters, digits, '.', '_' or '-'.")
    lines = (json.dumps(numbers[number], ensure_ascii=False) + "\n" for number in sorted(numbers))
    write_text(RECORDS / name / NUMBERS, "".join(lines))
    for file in (paths.PARAMS, LOCK):
        shutil.copyfile(file, RECORDS / name / file)
    print(f"{counted(len(numbers), 'number')} recorded in {RECORDS / name}.")


def _recorded(record: Path) -> dict[str, Row]:
    try:
        rows = map(json.loads, (record / NUMBERS).read_bytes().splitlines())
        numbers = {row["id"]: {column: row[column] for column in _COLUMNS} for row in rows}
    except (ValueError, LookupError, TypeError):
        numbers = {}
    if not numbers:
        raise MedreproError(f"{record / NUMBERS} is damaged. Restore it from git.")
    return numbers


def verdict(recorded: Row, ours: Row | None) -> str:
    if ours is not None and not differing(recorded, ours):
        return "equal"
    if ours is None or (ours["value"] is None) != (recorded["value"] is None):
        return "outside"
    if recorded["ci_low"] is None:
        return "unbounded"
    return "within" if recorded["ci_low"] <= ours["value"] <= recorded["ci_high"] else "outside"


def _matches(record: Path, numbers: Mapping[str, Row], lock: Lock) -> bool:
    recorded, found = _recorded(record), defaultdict[str, list[str]](list)
    for name, theirs in recorded.items():
        found[verdict(theirs, numbers.get(name))].append(name)
    exact, outside = len(found["equal"]) == len(recorded), found["outside"]
    how = "does not match" if outside else "matches exactly" if exact else "matches, within the intervals,"
    meanings = {
        "equal": "equal",
        "within": "within the recorded interval",
        "unbounded": "different, with no interval to judge by",
        "outside": "outside it or missing",
    }
    tally = ", ".join(f"{len(found[kind]):,} {meaning}" for kind, meaning in meanings.items() if found[kind])
    lines = [f"This run {how} the one in {record}. Of {counted(len(recorded), 'number')}: {tally}."]
    for name in outside[:_SHOWN]:
        lines.append(f"  {name}: {contrast(recorded[name], numbers[name], ' -> ') if name in numbers else 'missing'}")
    if added := sorted(numbers.keys() - recorded.keys()):
        lines.append(f"Not in the record: {some(added)}.")
    print_lines([*lines, *([] if exact else _causes(record, lock))])
    return not outside


def _causes(record: Path, lock: Lock) -> Iterator[str]:
    theirs = Lock((record / LOCK).read_bytes(), PIPELINE.read_bytes(), f" of {record}").stages
    pairs = [(stage, theirs[name]) for name, stage in lock.stages.items() if name in theirs]
    data = [out for a, b in pairs for out in a.outs if inside(out, paths.DATA) and a.outs[out] != b.outs.get(out)]
    if data:
        yield f"The files in {some(data)} differ from the record's: other data, or other library versions."
    yield "Another processor or library rounds differently, which can change a model's reply."
