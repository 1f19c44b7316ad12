"""Calls that wait for a batch file, and those that a batch has failed for good."""

import json
from collections import deque
from collections.abc import Callable, Mapping

from medrepro.calls.types import Call, Engine, Failure, Results
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths

_FORMAT_VERSION = 1


class Waiting(MedreproError):
    """A stage cannot finish before a batch has answered its calls."""


class Deferred(Engine):
    """Makes no call. It gives the failures that are known, and hands every other call to `collect`, or stops at it."""

    def __init__(self, name: str, failures: Mapping[str, Failure], collect: Callable[[Call], None] | None) -> None:
        self._name, self._failures, self._collect = name, failures, collect

    def generate(self, queue: deque[Call]) -> Results:
        waiting = False
        while queue:
            if (call := queue.popleft()).key not in self._failures:
                waiting = True
                if not self._collect:
                    break
                self._collect(call)
            yield self._failures.get(call.key) or Failure(call.key, "it waits for a batch")
        if waiting:
            raise Waiting(
                f"models.{self._name} has `batch: true`, and calls that no batch has answered yet. Write them with "
                f"`medrepro batch export {self._name} FILE`."
            )


def read_failures() -> dict[str, Failure]:
    if not paths.BATCH_FAILURES.is_file():
        return {}
    try:
        failures = [Failure(**fields) for fields in json.loads(paths.BATCH_FAILURES.read_bytes())["failures"]]
    except (ValueError, LookupError, TypeError) as error:
        raise MedreproError(f"{paths.BATCH_FAILURES} is damaged. Delete it, and export those calls again.") from error
    return {failure.key: failure for failure in failures}


def write_failures(failures: Mapping[str, Failure]) -> None:
    listed = [vars(failures[key]) for key in sorted(failures)]
    write_text(paths.BATCH_FAILURES, json.dumps({"format_version": _FORMAT_VERSION, "failures": listed}, indent=1))
