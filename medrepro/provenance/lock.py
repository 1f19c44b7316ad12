"""dvc.lock: what each stage read and wrote when it last ran."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.study.locked import stages_in

LOCK, PIPELINE, ARTIFACTS = paths.LOCK, paths.PIPELINE, paths.RUNS.parent
EVIDENCE = "evidence.parquet"


@dataclass(frozen=True, eq=False)
class LockedStage:
    name: str
    command: str
    deps: dict[str, str]  # MD5 by path; a folder's ends in .dir
    outs: dict[str, str]


def inside(path: str, folder: Path | str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


@cache
def is_generated(path: str) -> bool:
    """Tell whether `check` makes it, as it does the settings, the fingerprints and the links."""
    return any(inside(path, folder) for folder in (paths.CONFIG, paths.CODE, paths.SOURCES))


class Lock:
    """A removed stage stays in dvc.lock. Those that dvc.yaml no longer defines are left out here, and those of a
    dropped model or data set are upstream of no number.
    """

    def __init__(self, lock: bytes, pipeline: bytes, where: str = "") -> None:
        defined, self.stages = stages_in(pipeline, f"{PIPELINE}{where}"), dict[str, LockedStage]()
        try:
            for name, entry in stages_in(lock, f"{LOCK}{where}").items():
                if name.partition("@")[0] in defined:
                    deps, outs = ({f["path"]: f["md5"] for f in entry.get(side, [])} for side in ("deps", "outs"))
                    self.stages[name] = LockedStage(name, entry["cmd"], deps, outs)
        except (KeyError, TypeError, AttributeError) as error:
            raise MedreproError(f"{LOCK}{where} lacks a path or a hash. Restore it, or run `dvc repro`.") from error
        self._writers = {out: stage for stage in self.stages.values() for out in stage.outs}

    @classmethod
    def read(cls) -> "Lock":
        if not LOCK.is_file():
            raise MedreproError(f"There is no {LOCK}: this study has not run yet. Run `dvc repro`.")
        return cls(LOCK.read_bytes(), PIPELINE.read_bytes())

    def output(self, path: str) -> tuple[LockedStage, str] | None:
        """Return the stage that wrote a path, with the output that is or holds it."""
        while path and path not in self._writers:
            path = path.rpartition("/")[0]
        return (self._writers[path], path) if path else None

    def writer(self, path: Path | str) -> LockedStage | None:
        found = self.output(str(path))
        return found[0] if found else None

    def outputs_in(self, folder: str) -> dict[str, LockedStage]:
        return {out: stage for out, stage in self._writers.items() if inside(out, folder)}

    def inputs(self, stage: LockedStage) -> dict[str, LockedStage]:
        """Map each artifact that a stage read to the stage that wrote it."""
        return {dep: writer for dep in stage.deps if not is_generated(dep) and (writer := self.writer(dep))}

    def upstream(self, last: Iterable[LockedStage]) -> list[LockedStage]:
        """List these stages and all that they read from, in running order."""
        order: dict[LockedStage, None] = {}

        def visit(stage: LockedStage) -> None:
            if stage not in order:
                for earlier in self.inputs(stage).values():
                    visit(earlier)
                order[stage] = None

        for stage in last:
            visit(stage)
        return list(order)
