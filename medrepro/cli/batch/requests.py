"""`medrepro batch export`: a model's next calls, as the lines of a batch file."""

import json
import re
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from medrepro.calls.store import open_store
from medrepro.calls.types import Call
from medrepro.cli.batch.study import OpenStudy
from medrepro.engines.entry import Model
from medrepro.engines.needs import unmet
from medrepro.engines.served_request import request_body
from medrepro.errors import MedreproError
from medrepro.files.atomic import replacing
from medrepro.pipeline import paths
from medrepro.pipeline.budget import Meter
from medrepro.pipeline.deferred import read_failures
from medrepro.provenance.terminal import some
from medrepro.study.gates import keep_from_git
from reports.claims import counted
from schemas.params import unknown

MOST_LINES, _MOST_BYTES = 50_000, 200_000_000  # of one file, as OpenAI has it


class _Files:
    """Writes lines to FILE, then to FILE-2 and so on as each fills up. They get their names when `stack` closes."""

    def __init__(self, first: Path, stack: ExitStack, *, private: bool) -> None:
        self._first, self._stack, self._private = first, stack, private
        self._file: BinaryIO | None = None
        self.lines: dict[Path, int] = {}

    def add(self, line: bytes) -> None:
        path = next(reversed(self.lines), self._first)
        if not self._file or self.lines[path] == MOST_LINES or self._file.tell() + len(line) > _MOST_BYTES:
            path = self._first.with_stem(f"{self._first.stem}-{len(self.lines) + 1}") if self.lines else self._first
            if self._private:
                keep_from_git(path)
            scratch = self._stack.enter_context(replacing(path))
            scratch.touch(0o600 if self._private else 0o666)
            self._file, self.lines[path] = self._stack.enter_context(scratch.open("wb")), 0
        self._file.write(line)
        self.lines[path] += 1


def export_requests(study: OpenStudy, name: str, file: Path, *, with_failed: bool) -> None:
    if fault := next(unknown("MODEL, one of the served models in use", [name], study.served), None):
        raise MedreproError(fault)
    _remove_earlier(file)
    params, model, failures = study.params, study.served[name], read_failures()
    private = not all(entry.terms.redistributable for entry in params.datasets.values())
    seen, unaffordable = set[str](), list[str]()
    with open_store(paths.STORE.absolute()) as store, ExitStack() as stack:
        files, meter = _Files(file, stack, private=private), model.price and Meter(model, model.price, store)
        left = float("inf") if params.budget is None else params.budget - sum(store.spent().values())

        def write(asked: Model, call: Call) -> None:
            nonlocal left
            if failure := unmet(call, asked):
                raise MedreproError(f"models.{name}: {failure.cause}")
            if call.key in seen:
                return
            seen.add(call.key)
            if (left := left - (meter.most(call) if meter else 0)) < 0 and meter:
                unaffordable.append(call.key)
                return
            line = {"custom_id": call.key, "method": "POST", "url": "/v1/chat/completions"}
            files.add(f"{json.dumps(line | {'body': request_body(call, asked)})}\n".encode())

        later = study.find_pending([name], {} if with_failed else failures, write)
    for path, lines in files.lines.items():
        print(f"Wrote {counted(lines, 'call')} of {name} to {path}")
    if unaffordable:
        print(f"Left out {counted(len(unaffordable), 'call')}, which could cost more than `budget` has left.")
    if files.lines:
        print("Import the answers with `medrepro batch import FILE`, and export again: replies lead to further calls.")
    elif later:
        print(f"{name} has no calls to export until other models have answered, for {some(later)}.")
    elif not unaffordable:
        print(f"{name} has no calls left to export. Finish with `medrepro run`.")
    if failures and not with_failed:
        print(f"In this study, {counted(len(failures), 'call')} failed for good. --failed exports those again.")
    if private and files.lines:
        print("It holds rows that may not be redistributed. Send it only to the server of that model.")


def _remove_earlier(file: Path) -> None:
    """Delete an earlier export of this name with its further parts, or its calls could be paid for twice."""
    pattern = re.compile(rf"{re.escape(file.stem)}(-\d+)?{re.escape(file.suffix)}")
    for path in filter(lambda path: pattern.fullmatch(path.name), file.parent.glob("*")):
        with path.open("rb") as earlier:
            is_export = re.match(rb'\{"custom_id": "\w+", "method": "POST"', earlier.read(100))
        if is_export:
            path.unlink()
        elif path.stat().st_size:
            raise MedreproError(f"{path} is in the way, and is no batch file of calls. Name another file.")
