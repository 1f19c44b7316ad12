"""The study as it is now, against what dvc.lock says its stages read and wrote. None of the study's code is run."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.hashing import md5
from medrepro.pipeline import paths
from medrepro.provenance import git
from medrepro.provenance.files import Files, differences, open_files
from medrepro.provenance.lock import ARTIFACTS, Lock, LockedStage, inside, is_generated
from medrepro.provenance.resolved import HubEntry, Resolved, hub_commits, resolving
from medrepro.study.fingerprints import Fingerprint
from medrepro.study.install import installed_version, is_code_link, pinned_version
from medrepro.study.locked import Listing, hash_of
from schemas.data.source import MANIFESTS
from schemas.results import ScoreSettings


@dataclass(frozen=True, order=True)
class Change:
    kind: str  # data, model, prompt, params, code or artifact
    path: str
    state: str  # changed, missing or extra


@cache
def is_code(path: str) -> bool:
    """Tell whether a dependency is code or a prompt that lies in the study, as in a study with a copy of the code."""
    return not (is_generated(path) or inside(path, ARTIFACTS) or path == str(paths.PARAMS))


def kind_of_code(path: str) -> str:
    return "prompt" if "prompts" in path.split("/") else "data" if inside(path, MANIFESTS) else "code"


def _params(commit: str | None) -> bytes:
    return (git.content(commit, paths.PARAMS) if commit else paths.PARAMS.read_bytes()) or b""


class Workspace:
    def __init__(self, lock: Lock, files: Files, stack: ExitStack) -> None:
        self.lock, self.files, self._stack = lock, files, stack
        # The installed code then says nothing of the study's, and may make other settings of the same params.
        self.of_another_version = pinned_version() != installed_version()
        self._resolved: dict[bytes, Resolved | None] = {}
        self._committed: dict[str, dict[str, Listing]] = {}

    @cached_property
    def commits(self) -> list[str]:
        return git.likely_commits()

    def resolved(self, commit: str | None = None) -> Resolved | None:
        """Return what `check` makes of that commit's params.yaml, or of today's."""
        if (text := _params(commit)) not in self._resolved:
            self._resolved[text] = self._stack.enter_context(resolving(text, lambda one: self._hub_commits.get(one)))
        return self._resolved[text]

    @cached_property
    def _hub_commits(self) -> dict[HubEntry, str]:
        """Return what `check` last found on the hub, which this machine's cache may not hold."""
        if check := self.lock.writer(paths.CONFIG):
            for text in map(_params, [None, *self.commits]):
                if md5(text) == check.deps.get(str(paths.PARAMS)):
                    return hub_commits(self.files, text, check.outs[str(paths.CONFIG)])
        return {}

    def settings(self, path: str, value: str, commits: Iterable[str] | None = None) -> Any:
        """Return the JSON that had this hash, or None if neither the workspace nor these commits give it."""

        def places() -> Iterator[Path | None]:
            yield from (Path(path), self.files.cached(value))
            for commit in [None, *(self.commits if commits is None else commits)]:
                yield resolved.root / path if (resolved := self.resolved(commit)) else None

        texts = (place.read_bytes() for place in places() if place and place.is_file())
        return next((json.loads(text) for text in texts if md5(text) == value), None)

    def fingerprint(self, path: str, value: str) -> Fingerprint | None:
        """Return the list of code that had this hash, if the workspace or the DVC cache has it."""
        found = self.settings(path, value, commits=[])
        return found and Fingerprint.model_validate(found)

    def score_settings(self, score: LockedStage) -> ScoreSettings:
        """Return the settings that `score` last ran with, or else today's."""
        path = paths.settings("score")
        if recorded := self.settings(str(path), score.deps.get(str(path), "")):
            return ScoreSettings.model_validate(recorded)
        if not path.is_file():
            raise MedreproError(f"{path} is missing, and params.yaml does not give it as it was. Run `dvc repro`.")
        return ScoreSettings.read(path)

    def committed(self, commit: str, paths: Iterable[str]) -> dict[str, Listing]:
        """List each of these files or folders as that commit holds it."""
        known, wanted = self._committed.setdefault(commit, {}), set(paths)
        known |= git.listings(commit, wanted - known.keys())
        return {path: known[path] for path in wanted}

    def code(self, path: str, value: str, commits: Iterable[str] | None = None) -> Listing | None:
        """List the files behind a dependency that had this hash, or give None if they are not to be had."""
        if inside(path, paths.CODE):
            return fingerprint.files if (fingerprint := self.fingerprint(path, value)) else None
        if (listing := self.files.recorded(path, value)) is not None:
            return listing
        listings = (self.committed(commit, [path])[path] for commit in (self.commits if commits is None else commits))
        return next((listing for listing in listings if hash_of(path, listing) == value), None)

    def kind_of_link(self, path: str, commit: str | None = None) -> str:
        kinds = (resolved.kinds.get(path) for at in (None, commit) if (resolved := self.resolved(at)))
        return next(filter(None, kinds), "data")

    def changed_inputs(self, stage: LockedStage) -> list[Change]:
        """Compare a stage's inputs with the lock, but for folders that hold the outputs of several stages."""
        own = {path: value for path, value in stage.deps.items() if not self.gathers(path)}
        return [change for path, value in own.items() for change in self._changed_input(path, value)]

    def gathers(self, path: str) -> bool:
        """Tell whether a path is a folder that no one stage writes, as the runs that `score` reads are."""
        return inside(path, ARTIFACTS) and not self.lock.output(path)

    def changed_outputs(self, stage: LockedStage) -> list[Change]:
        """Compare a stage's outputs with the lock. Its links to the code are covered by the stages' fingerprints."""
        outs = {path: value for path, value in stage.outs.items() if not is_code_link(path)}
        return [change for path, value in outs.items() for change in self._changed(path, value)]

    @cached_property
    def _same_params(self) -> bool:
        check = self.lock.writer(paths.CONFIG)
        return bool(check and check.deps.get(str(paths.PARAMS)) == self.files.hash(str(paths.PARAMS)))

    def _changed_input(self, path: str, value: str) -> list[Change]:
        """Compare one input with the lock. Settings, fingerprints and links count as `check` would write them now."""
        if not is_generated(path):
            return self._changed(path, value)
        if self.of_another_version and inside(path, paths.CODE):
            own = fingerprint.own if (fingerprint := self.fingerprint(path, value)) else {}
            return [change for file in own.items() for change in self._changed(*file)]
        if self.of_another_version and inside(path, paths.CONFIG) and self._same_params:
            return []
        if (resolved := self.resolved()) is None:
            return [Change("params", str(paths.PARAMS), "changed")]
        if (now := self.files.hash(path, resolved.root)) == value:
            return []
        if inside(path, paths.CONFIG):
            return [Change("params", path, "changed")]
        if inside(path, paths.SOURCES):
            return [Change(self.kind_of_link(path), path, "changed" if now else "missing")]
        before = self.code(path, value)
        states = differences(before, Fingerprint.read(resolved.root / path).files) if before and now else {}
        return [Change(kind_of_code(file), file, state) for file, state in (states or {path: "changed"}).items()]

    def _changed(self, path: str, value: str) -> list[Change]:
        """Name each changed file, or the whole folder if its old listing is not to be had."""
        if (now := self.files.hash(path)) == value:
            return []
        made = bool(self.lock.output(path)) or inside(path, ARTIFACTS)
        before = self.files.recorded(path, value) if made else self.code(path, value)
        found = differences(before, self.files.listing(path)) if before and now else {}
        kind = "artifact" if made else "params" if path == str(paths.PARAMS) else None
        states = found or {path: "changed" if now else "missing"}
        return [Change(kind or kind_of_code(file), file, state) for file, state in states.items()]


@contextmanager
def open_workspace(*, reread: bool = False) -> Iterator[Workspace]:
    lock = Lock.read()
    with ExitStack() as stack:
        yield Workspace(lock, stack.enter_context(open_files(reread=reread)), stack)
