"""Answers a stage's calls from its packed record, by item, step and turn, so that a prompt's wording may change."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from medrepro.calls.driver import Outcome, key_and_seed
from medrepro.calls.types import Program, Reply, Request, Unusable
from medrepro.engines.entry import Model
from medrepro.errors import MedreproError
from medrepro.files.tables import read_columns, read_rows, stream_table
from medrepro.packs.rewording import Asked, count_edited, template_pieces
from medrepro.pipeline import paths
from medrepro.pipeline.calling import Task, as_keyed, recorded_as
from schemas.replies import CallSettings, Replies

Row = dict[str, Any]
_PURPOSE = itemgetter("role", "attempt", "sample")


class Recorded:
    """A `StandIn` that counts, by record, the replies which are not what they would be in a new run.

    The `reworded` ones were given to other words than are asked now, and of those the `misquoting` ones to other
    replies or items. The key of a `miskeyed` one is not the hash of its model, request and seed.
    """

    def __init__(self, runs: Path) -> None:
        self._runs = runs
        self.reworded, self.misquoting, self.miskeyed = Counter[Path](), Counter[Path](), Counter[Path]()

    def __call__(
        self,
        settings: CallSettings,
        programs: Iterable[tuple[Task, Program[Any]]],
        record: Path,
        finished: Callable[[Task, Outcome[Any]], None],
    ) -> None:
        place, asked = record.relative_to(paths.RUNS), list[Asked]()

        def rows() -> Iterator[Row]:
            for task, program, recorded in _matched(programs, self._runs / place):
                turns = _Turns(task, recorded, pairs=settings.model.is_nli)
                finished(task, turns.run(program))
                self.reworded[place] += turns.reworded
                self.miskeyed[place] += sum(not _has_its_key(row, settings.seed) for row in recorded)
                asked.extend(turns.asked)
                yield from turns.used

        if (self._runs / place).is_file():
            for identity in read_columns(Replies, self._runs / place, ["model"])["model"].unique():
                _require_model(json.loads(identity), settings.model, place)
        stream_table(Replies, rows(), record)
        if self.reworded[place]:
            self.misquoting[place] = count_edited(asked, template_pieces())


def _has_its_key(row: Row, study_seed: int) -> bool:
    return (row["key"], row["seed"]) == key_and_seed(row["model"], json.loads(as_keyed(row["request"])), study_seed)


def _require_model(recorded: Row, model: Model, place: Path) -> None:
    """Raise unless the replies are this model's. A local folder is known by its hashes alone."""
    claimed = model.model_dump(include={"engine", "version", "quantization"})
    claimed |= {"id": "local"} if model.folder else model.model_dump(include={"id", "revision", "sha256"})
    if any(recorded.get(key) != value for key, value in claimed.items()) or ("adapter" in recorded) != bool(
        model.adapter
    ):
        raise MedreproError(f"the replies in {place} are not those of {model.name} as the pack's params describe it")


def _matched(
    programs: Iterable[tuple[Task, Program[Any]]], record: Path
) -> Iterator[tuple[Task, Program[Any], list[Row]]]:
    """Pair each program with its recorded calls. Both come in task order, so the record is read a piece at a time."""
    length = len(read_columns(Replies, record, ["turn"])) if record.is_file() else 0
    pieces = read_rows(Replies, record, range(length)) if length else ()
    tasks = groupby((row for piece in pieces for row in piece.iter_rows(named=True)), itemgetter("item_id", "step"))
    group = next(tasks, None)
    for task, program in programs:
        while group and group[0] < task:
            group = next(tasks, None)
        yield task, program, list(group[1]) if group and group[0] == task else []


class _Turns:
    """One task's recorded calls. With `pairs`, they went to an NLI model."""

    def __init__(self, task: Task, rows: list[Row], *, pairs: bool) -> None:
        self._task, self._rows, self._pairs = task, rows, pairs
        self._by_turn = {row["turn"]: row for row in rows}
        self._by_request = {as_keyed(row["request"]): row for row in rows}
        self.used: list[Row] = []
        self.asked: list[Asked] = []
        self.reworded = 0

    def run(self, program: Program[Any]) -> Outcome[Any]:
        outcome = Outcome[Any]()
        if failed := [row for row in self._rows if row["status"] == "failed"]:
            self.used, outcome.error = self._rows, failed[-1]["error"] or "the call failed"
        else:
            try:
                request = next(program)
                while True:
                    request = program.send(self._reply(request))
            except StopIteration as end:
                outcome.value = end.value
            except Unusable as error:
                outcome.error = str(error)
                self.used = [row | {"status": "failed", "error": outcome.error} for row in self.used]
        outcome.keys = [row["key"] for row in self.used]
        return outcome

    def _reply(self, request: Request) -> Reply:
        turn, words = len(self.used), recorded_as(request)
        row = self._by_turn.get(turn)
        if row is None or as_keyed(row["request"]) != words:
            row = self._by_request.get(words) or self._in_other_words(row, request.content())
        if row is None or row["text"] is None:
            item_id, step = self._task
            raise MedreproError(
                f"the pack has no reply for item {item_id} ({step}, turn {turn}). Either it was edited, or this "
                "medrepro asks for calls that the study did not make: install the version that wrote it"
            )
        self.used.append(row | {"turn": turn})
        self.asked.append(Asked(self._task[1], row["request"], words))
        return Reply(**{name: row[name] for name in Reply.__annotations__})

    def _in_other_words(self, row: Row | None, content: Row) -> Row | None:
        """Return the turn's reply for a reworded request, but never for another request that has taken its place."""
        # Which pair comes next depends on the verdicts so far. If earlier ones read as recorded, this is another.
        another_pair = self._pairs and self.reworded < len(self.used)
        if row is None or another_pair or _PURPOSE(json.loads(row["request"])) != _PURPOSE(content):
            return None
        self.reworded += 1
        return row
