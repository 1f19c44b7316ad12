"""What changed in a stage's own inputs between two locks: its settings, the user's files, its prompts and its code."""

import json
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from medrepro.pipeline import paths
from medrepro.provenance.files import differences
from medrepro.provenance.lock import Lock, LockedStage, inside
from medrepro.provenance.settings import Setting, flattened
from medrepro.provenance.tables import models_in
from medrepro.provenance.workspace import Workspace, is_code, kind_of_code

_SCORE = str(paths.settings("score"))


class Cause(NamedTuple):
    kind: str  # data, model, prompt, params, code or replies
    what: str
    stage: str = ""


class Inputs:
    def __init__(self, workspace: Workspace, commit: str, old: Lock, new: Lock) -> None:
        self._workspace, self._commit, self._locks = workspace, commit, (old, new)
        self._code = cache(self._changed_code)

    def changes(self, old: LockedStage, new: LockedStage) -> list[Cause]:
        causes = []
        if (old.command, old.deps.keys()) != (new.command, new.deps.keys()):
            causes.append(Cause("code", "the stage's entry in dvc.yaml changed"))
        for path, after in new.deps.items():
            if (before := old.deps.get(path, after)) == after:
                continue
            if inside(path, paths.CONFIG):
                causes += self._settings(path, old, new)
            elif inside(path, paths.SOURCES):
                kind = self._workspace.kind_of_link(path, self._commit)
                causes.append(Cause(kind, f"the files behind {path} changed"))
            elif is_code(path) or inside(path, paths.CODE):
                causes += self._code(path, before, after)
        return [cause._replace(stage=new.name) for cause in causes]

    def _changed_code(self, path: str, before: str, after: str) -> list[Cause]:
        old, new = self._workspace.code(path, before, [self._commit]), self._workspace.code(path, after)
        states = {path: "changed"} if old is None or new is None else differences(old, new)
        verbs = {"changed": "changed", "extra": "was added", "missing": "was removed"}
        return [Cause(kind_of_code(file), f"{file} {verbs[state]}") for file, state in states.items()]

    def _settings(self, path: str, old: LockedStage, new: LockedStage) -> Iterator[Cause]:
        before = self._workspace.settings(path, old.deps[path], [self._commit])
        after = self._workspace.settings(path, new.deps[path])
        if before is None or after is None:
            if path != _SCORE:  # beside the list of runs it holds only the seed, which every earlier stage has too
                yield self._unknown_settings(path, old, new)
            return
        sides, absent = (flattened(before), flattened(after)), Setting(None, False)
        for key in sorted(sides[0].keys() | sides[1].keys()):
            was, now = (side.get(key, absent) for side in sides)
            # `score` lists every run's evidence, and a run that comes or goes is a cause only for its own numbers.
            if was.value == now.value or (path, key) == (_SCORE, "evidence"):
                continue
            of_model = was.of_model or now.of_model or self._names_a_model(now.value)
            what = " -> ".join(json.dumps(setting.value, ensure_ascii=False) for setting in (was, now))
            yield Cause("model" if of_model else "params", f"{key}: {what}")

    def _names_a_model(self, value: object) -> bool:
        """Tell whether a setting holds a model's id, as the name under which results list a judge does."""
        resolved = self._workspace.resolved() if isinstance(value, str) else None
        return any(f"({model_id})" in str(value) for model_id in (resolved.model_ids if resolved else ()))

    def _unknown_settings(self, path: str, old: LockedStage, new: LockedStage) -> Cause:
        """Name the cause when the old settings are gone. The records of calls still show a change of model."""
        before, after = (self._pins(lock, stage) for lock, stage in zip(self._locks, (old, new), strict=True))
        if before and after and before != after:
            return Cause("model", f"{', '.join(sorted(before - after))} -> {', '.join(sorted(after - before))}")
        return Cause("params", f"{path} changed, in keys that params.yaml no longer tells")

    def _pins(self, lock: Lock, stage: LockedStage) -> set[str]:
        files, pins = self._workspace.files, set[str]()
        for file in (file for out in stage.outs.items() for file in files.recorded(*out) or {}):
            if file.endswith(".parquet") and (copy := files.copy_of(lock, file)):
                pins.update(models_in(copy))
        return pins
