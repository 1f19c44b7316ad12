"""Why a number differs between two locks.

The walk starts at its evidence and goes upstream only through files that differ. So an edit whose stage then wrote the
same bytes is not blamed, and neither is a stage that only passed a change on.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, product
from pathlib import Path
from typing import Any

import polars as pl

from medrepro.cli.diff.inputs import Cause, Inputs
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance.lock import EVIDENCE, Lock, LockedStage, inside
from medrepro.provenance.numbers import RunId, differing, runs_of
from medrepro.provenance.tables import reading, scan
from medrepro.provenance.workspace import Workspace
from schemas.results import NAMES, ScoreSettings
from stages.score import Name, Row, derive


@dataclass(frozen=True)
class Side:
    lock: Lock
    score: LockedStage
    numbers: dict[str, Row]

    @cached_property
    def runs(self) -> list[RunId]:
        return runs_of(self.numbers.values())


class Causes:
    def __init__(self, workspace: Workspace, commit: str, old: Side, new: Side) -> None:
        self._workspace, self._files, self._commit, self._old, self._new = workspace, workspace.files, commit, old, new
        self._inputs = Inputs(workspace, commit, old.lock, new.lock)
        self._behind, self._moved = cache(self._walk), cache(self._moved_evidence)
        self._of_score = self._inputs.changes(old.score, new.score)

    def of(self, name: Name) -> list[dict[str, Any]]:
        causes = [cause for cause in self._of_score if cause.kind != "code" or not self._scored_alike(name)]
        tasks = name.sources(chain(self._old.numbers, self._new.numbers), self._settings)
        for task, run in product(dict.fromkeys(tasks), sorted({*self._old.runs, *self._new.runs})):
            if task.rests_on(*run):
                causes += self._of_run(run, task)
        stages = defaultdict[tuple[str, str], dict[str, None]](dict)
        for cause in causes:
            stages[cause.kind, cause.what].setdefault(cause.stage)
        return [
            {"kind": kind, "what": what, "stages": list(filter(None, names))}
            for (kind, what), names in sorted(stages.items())
        ]

    @cached_property
    def _settings(self) -> ScoreSettings:
        """Return today's tasks and contrasts. A change in them is one in the settings of `score`, and is named so."""
        path = str(paths.settings("score"))
        found = self._workspace.settings(path, self._new.score.deps.get(path, ""))
        return ScoreSettings.model_validate(found or {"seed": 0, "evidence": []})

    def _scored_alike(self, name: Name) -> bool:
        """Tell whether today's `score` is known to give the old number from the old evidence."""
        if self._rescored is None:
            return False
        was, now = (numbers.get("/".join(name)) for numbers in (self._old.numbers, self._rescored))
        return not differing(was, now) if was and now else was is now

    @cached_property
    def _rescored(self) -> dict[str, Row] | None:
        path = str(paths.settings("score"))
        settings = self._workspace.settings(path, self._old.score.deps.get(path, ""), [self._commit])
        if settings is None or any(c.kind == "code" for c in self._workspace.changed_inputs(self._new.score)):
            return None
        copies = {file: copy for file in settings["evidence"] if (copy := self._files.copy_of(self._old.lock, file))}
        if len(copies) < len(settings["evidence"]):
            return None
        try:
            rows, _ = derive(ScoreSettings.model_validate(settings), copies)
        except MedreproError:  # the old evidence is of another format
            return None
        return {row["id"]: row for row in rows}

    def _of_run(self, run: RunId, name: Name) -> list[Cause]:
        if run not in self._old.runs:
            return _membership(run, self._old.runs, "added to")
        if run not in self._new.runs:
            return _membership(run, self._new.runs, "removed from")
        causes = []
        for out in self._old.lock.outputs_in(run.folder) | self._new.lock.outputs_in(run.folder):
            if (moved := self._moved(out)) is None or (name.condition, name.metric) in moved:
                causes += self._behind(out)
        return causes

    def _moved_evidence(self, out: str) -> set[tuple[str, str]] | None:
        """Return the conditions and metrics whose evidence in this output differs, or None if any of them may."""
        locks, file = (self._old.lock, self._new.lock), f"{out}/{EVIDENCE}"
        before, after = (self._files.written(lock, out) for lock in locks)
        if before == after:
            return set()
        listings = [self._files.recorded(out, value) for value in (before, after) if value]
        if all(listing is not None and file not in listing for listing in listings):
            return set()
        if any(paths.repeat_of(Path(name)) > 1 for listing in listings for name in listing or ()):
            return None
        old, new = (self._files.copy_of(lock, file) for lock in locks)
        if old is None or new is None:
            return None
        with reading(file):
            rows = pl.concat([scan(old), scan(new)], how="diagonal_relaxed")
            rows = rows.with_columns(pl.col("reply_keys").list.join(" ")).unique(keep="none")
            return set(rows.select(NAMES[-2:]).unique().collect().iter_rows())

    def _walk(self, path: str) -> list[Cause]:
        """Find the first causes of a change in this artifact."""
        old, new = self._old.lock.writer(path), self._new.lock.writer(path)
        if old is None or new is None:
            stage = old or new
            return [Cause("code", f"dvc.yaml {'gained' if new else 'lost'} a stage", stage.name if stage else "")]
        causes = self._inputs.changes(old, new)
        for dep in self._new.lock.inputs(new):
            if dep in old.deps and old.deps[dep] != new.deps[dep]:
                causes += self._behind(dep)
        if causes:
            return list(dict.fromkeys(causes))
        if inside(path, paths.DATA):
            return [Cause("data", "the same source and settings gave other items", new.name)]
        return [Cause("replies", "the same data, model, prompts, params and code gave other outputs", new.name)]


def _membership(run: RunId, others: list[RunId], how: str) -> list[Cause]:
    """Explain why one side has a run that the other lacks."""
    alike = [other for other in others if other.protocol == run.protocol]
    if not alike:
        return [Cause("params", f"the protocol {run.protocol} was {how} the study")]
    causes = []
    if run.dataset not in {other.dataset for other in alike}:
        causes.append(Cause("data", f"{run.dataset} was {how} {run.protocol}"))
    if run.model not in {other.model for other in alike}:
        causes.append(Cause("model", f"{run.model} was {how} {run.protocol}"))
    return causes or [Cause("params", f"{run.model} on {run.dataset} was {how} {run.protocol}")]
