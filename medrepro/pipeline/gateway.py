"""Notices a server that answers with status 200 and its error as the text, as some gateways do."""

import re
import sys
from collections.abc import Callable
from typing import Generic, TypeVar

from medrepro.calls.store import open_store
from medrepro.calls.types import Call, Program, Reply
from medrepro.engines.entry import Model
from medrepro.engines.pins import identity
from medrepro.errors import MedreproError
from medrepro.pipeline import paths

T = TypeVar("T")

_STREAK = 32
_FEWEST_TASKS = 4  # one or two items may simply be hard
_FEWEST_ALIKE = 8


class RetryWatch(Generic[T]):
    """Stops programs that keep asking again while no reply is well-formed. Stored replies never count against them."""

    def __init__(self, model: Model, tasks: int, well_formed: Callable[[T], bool]) -> None:
        self._model, self._well_formed = model, well_formed
        self._enough_tasks = min(tasks, _FEWEST_TASKS)
        self._sent = set[str]()
        self._first, self._repeated = set[str](), set[str]()  # the keys of ill-formed replies since the last good one

    def noting(self, prepare: Callable[[Call], None] | None) -> Callable[[Call], None]:
        """Extend the driver's hook for the calls that are not stored, so that the watch knows the new replies."""

        def note(call: Call) -> None:
            self._sent.add(call.key)
            if prepare:
                prepare(call)

        return note

    def watched(self, program: Program[T]) -> Program[T]:
        """Run a program. A reply was ill-formed if the program asks again, or ends on an ill-formed value."""
        try:
            request = next(program)
        except StopIteration as end:
            value: T = end.value
            return value
        while True:
            attempt, reply = request.attempt, (yield request)
            try:
                request = program.send(reply)
            except StopIteration as end:
                self._note(reply, attempt, well_formed=self._well_formed(value := end.value))
                return value
            self._note(reply, attempt, well_formed=request.attempt == 0)

    def _note(self, reply: Reply, attempt: int, *, well_formed: bool) -> None:
        if well_formed:
            # The server has worked, and hard items gather at the end of a run, so it now takes more to stop.
            self._first, self._repeated, self._enough_tasks = set(), set(), _STREAK
        elif reply.key in self._sent:
            (self._repeated if attempt else self._first).add(reply.key)
        if len(self._repeated) >= _STREAK and len(self._first) >= self._enough_tasks:
            keys = self._first | self._repeated
            with open_store(paths.STORE) as store:
                store.forget(keys)
                store.release_digest(identity(self._model))
            raise MedreproError(
                f"{len(keys)} replies in a row from models.{self._model.name} were ill-formed, so no more were asked "
                f"for. The last was {reply.text[:200]!r}. If that is the server's error, mend it and run again: these "
                "replies were not kept. If the model cannot keep to the format, set `trace_format: sections`, or "
                "`attempts: 1` under `generation` to score them as unreadable."
            )


class Sameness:
    """Warns if a server gives one text to every request, but for long numbers and codes, such as a request's id."""

    def __init__(self) -> None:
        self._keys, self._texts = set[str](), set[str]()

    def note(self, key: str, text: str | None) -> None:
        if text is not None and len(self._texts) < 2:
            self._keys.add(key)
            self._texts.add(" ".join(word for word in re.findall(r"\w+", text) if len(word) < 2 or word.isalpha()))

    def warn(self, model: Model) -> None:
        if len(self._keys) >= _FEWEST_ALIKE and len(self._texts) == 1 and len(min(self._texts)) > 15:
            print(
                f"warning: models.{model.name} gave the same text to all {len(self._keys)} requests. If that is a "
                f"server's error, mend it and run `medrepro forget {model.name}`, or it is scored as the answer.",
                file=sys.stderr,
            )
