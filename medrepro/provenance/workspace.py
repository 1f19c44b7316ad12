"""The study as it is now, against what dvc.lock says its stages read and wrote."""

import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.provenance import git
from medrepro.provenance.files import Files, differences, hash_of, md5
from medrepro.provenance.hasher import DvcHasher, Listing, open_repo
from medrepro.provenance.lock import ARTIFACTS, Lock, Stage, inside, is_generated
from schemas.results import ScoreSettings

if TYPE_CHECKING:
    from medrepro.provenance.design import Design, Unpinned

_MANIFESTS = "stages/ingest/sources"


@dataclass(frozen=True, order=True)
class Change:
    kind: str  # data, model, prompt, params, code or artifact
    path: str
    state: str  # changed, missing or extra


@cache
def is_code(path: str) -> bool:
    """Or anything else that git holds beside it, such as a prompt."""
    return not (is_generated(path) or inside(path, ARTIFACTS) or path == str(paths.PARAMS))


def kind_of_code(path: str) -> str:
    return "prompt" if "prompts" in path.split("/") else "data" if inside(path, _MANIFESTS) else "code"


def _params(commit: str | None) -> bytes:
    return (git.content(commit, paths.PARAMS) if commit else paths.PARAMS.read_bytes()) or b""


class Workspace:
    def __init__(self, lock: Lock, files: Files, stack: ExitStack) -> None:
        self.lock, self.files, self._stack = lock, files, stack
        self._designs: dict[bytes, Design | None] = {}
        self._committed: dict[str, dict[str, Listing]] = {}

    @cached_property
    def commits(self) -> list[str]:
        return git.likely_commits()

    def design(self, commit: str | None = None) -> "Design | None":
        """Of that commit's params.yaml, or of today's."""
        from medrepro.provenance.design import design_of  # slow: it imports every protocol

        if (text := _params(commit)) not in self._designs:
            self._designs[text] = self._stack.enter_context(design_of(text, lambda one: self._hub_commits.get(one)))
        return self._designs[text]

    @cached_property
    def _hub_commits(self) -> "dict[Unpinned, str]":
        """What `check` last found on the hub, which this machine's cache may not hold."""
        from medrepro.provenance.unpinned import hub_commits

        if check := self.lock.writer(paths.CONFIG):
            for text in map(_params, [None, *self.commits]):
                if md5(text) == check.deps.get(str(paths.PARAMS)):
                    return hub_commits(self.files, text, check.outs[str(paths.CONFIG)])
        return {}

    @cached_property
    def _generated_root(self) -> Path | None:
        """Where the settings and links of today's params.yaml lie. None if `check` would refuse it."""
        if check := self.lock.writer(paths.CONFIG):
            watched = {path: value for path, value in (check.deps | check.outs).items() if not is_code(path)}
            if all(self.files.hash(path) == value for path, value in watched.items()):
                return Path()
        design = self.design()
        return design.root if design else None

    def settings(self, path: str, value: str, commits: Iterable[str] | None = None) -> Any:
        """The settings that had this hash, or None if neither the workspace nor these commits give them."""

        def roots() -> Iterator[Path]:
            yield Path()
            for commit in [None, *(self.commits if commits is None else commits)]:
                if design := self.design(commit):
                    yield design.root

        texts = ((root / path).read_bytes() for root in roots() if (root / path).is_file())
        return next((json.loads(text) for text in texts if md5(text) == value), None)

    def score_settings(self, score: Stage) -> ScoreSettings:
        """Those that `score` last ran with, or else today's."""
        path = paths.settings("score")
        if recorded := self.settings(str(path), score.deps.get(str(path), "")):
            return ScoreSettings.model_validate(recorded)
        if not path.is_file():
            raise MedreproError(f"{path} is missing, and params.yaml does not give it as it was. Run `dvc repro`.")
        return ScoreSettings.read(path)

    def committed(self, commit: str, path: str) -> Listing:
        known = self._committed.setdefault(commit, {})
        if path not in known:
            code = {dep for stage in self.lock.stages.values() for dep in stage.deps if is_code(dep)}
            known |= git.listings(commit, {path, *code} - known.keys())
        return known[path]

    def code(self, path: str, value: str, commits: Iterable[str] | None = None) -> Listing | None:
        """The files that had this hash, or None if neither the workspace nor these commits hold them."""
        if (listing := self.files.recorded(path, value)) is not None:
            return listing
        listings = (self.committed(commit, path) for commit in (self.commits if commits is None else commits))
        return next((listing for listing in listings if hash_of(path, listing) == value), None)

    def kind_of_link(self, path: str, commit: str | None = None) -> str:
        kinds = (design.kinds.get(path) for at in (None, commit) if (design := self.design(at)))
        return next(filter(None, kinds), "data")

    def changed_inputs(self, stage: Stage) -> list[Change]:
        """Settings and links count as `check` would write them now. A folder of other stages' outputs is left out."""
        own = {path: value for path, value in stage.deps.items() if not self.gathers(path)}
        return [change for path, value in own.items() for change in self._changed_input(path, value)]

    def gathers(self, path: str) -> bool:
        """Whether it is a folder that no one stage writes, as the runs that `score` reads are."""
        return inside(path, ARTIFACTS) and not self.lock.output(path)

    def changed_outputs(self, stage: Stage) -> list[Change]:
        return [change for path, value in stage.outs.items() for change in self._changed(path, value)]

    def _changed_input(self, path: str, value: str) -> list[Change]:
        if not is_generated(path):
            return self._changed(path, value)
        if (root := self._generated_root) is None:
            return [Change("params", str(paths.PARAMS), "changed")]
        if (now := self.files.hash(path, root)) == value:
            return []
        if inside(path, paths.CONFIG):
            return [Change("params", path, "changed")]
        return [Change(self.kind_of_link(path), path, "changed" if now else "missing")]

    def _changed(self, path: str, value: str) -> list[Change]:
        """By file, where the old folder's listing is to be had."""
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
        yield Workspace(lock, Files(DvcHasher(stack.enter_context(open_repo()), reread=reread)), stack)
