"""All that one number rests on, as the record that `audit --json` prints. It holds no row of any data set.

Its keys are public:

- id, stored, recomputed, matches: the two rows of metrics.parquet, and whether they agree;
- seed, contrast: the interval's seed, and a contrast's two models;
- evidence, replies: counts of the items by status, and of the replies found and missing;
- datasets, models: each data set's manifest, and each model's pins and runtimes;
- prompts, params, stages, code, libraries: the hashes and versions of what made the number;
- moved_on, unchecked: the inputs that have changed, and what only the study's own code could check.

With `--item`, the command adds that item's evidence, calls and rows under `item`.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from medrepro.cli.audit.recompute import recompute
from medrepro.cli.audit.replies import models_and_keys
from medrepro.errors import MedreproError
from medrepro.files.resources import resource
from medrepro.pipeline import paths
from medrepro.provenance.copied import unchecked
from medrepro.provenance.lock import LOCK, LockedStage, inside
from medrepro.provenance.numbers import differing, name_of, run_of, runs_of
from medrepro.provenance.tables import about
from medrepro.provenance.workspace import Change, Workspace, is_code, kind_of_code
from medrepro.study.install import pinned_version
from medrepro.study.locked import Listing, hash_of
from schemas.data import Manifest
from stages.score import Row

Record = dict[str, Any]


class Chain:
    def __init__(self, workspace: Workspace, numbers: Mapping[str, Row], number_id: str) -> None:
        self.workspace, self.lock, self.files = workspace, workspace.lock, workspace.files
        self.stored, self._runs = numbers[number_id], set(runs_of(numbers.values()))
        self.score = self._writer(str(paths.METRICS))
        self.again = recompute(workspace, self.score, name_of(self.stored), numbers)
        self._last = [self._writer(file) for file in self.again.evidence]
        self.stages = [*self.lock.upstream(self._last), self.score]

    def _writer(self, file: str) -> LockedStage:
        if (stage := self.lock.writer(file)) is None:
            raise MedreproError(f"No stage of today's dvc.yaml wrote {file}, going by {LOCK}. Run `dvc repro`.")
        return stage

    def record(self) -> Record:
        again, contrast = self.again.number, self.again.settings.contrasts.get(self.stored["model"])
        evidence = [rows.select("reply_keys") for rows in self.again.evidence.values()]
        keys = reply_keys(pl.concat(evidence)) if evidence else pl.Series([], dtype=pl.String)
        models, replies = models_and_keys(self.tables, keys, self._vouched)
        prompts = self._prompts()
        if any("file_sha256" in model["pins"] for model in models):  # imported, so only a judge saw prompts of ours
            prompts = [prompt for prompt in prompts if "judge" in prompt["path"] and any(m["made_by"] for m in models)]
        return {
            "id": self.stored["id"],
            "stored": self.stored,
            "recomputed": again,
            "matches": again is not None and not differing(self.stored, again),
            "seed": self.again.settings.seed,
            "contrast": contrast.model_dump() if contrast else None,
            "moved_on": self._moved_on(),
            "evidence": [_counts(file, own) for file, rows in self.again.evidence.items() for own in _by_number(rows)],
            "datasets": self._datasets(),
            "models": models,
            "replies": replies,
            "prompts": prompts,
            "params": self._params(),
            "stages": [
                vars(stage) | {"made_it": stage in self._makers, "md5": _main_output(stage)} for stage in self.stages
            ],
            "code": self._code(),
            "libraries": self._libraries(),
            "unchecked": list(unchecked()),
        }

    @cached_property
    def _makers(self) -> set[LockedStage]:
        """Find the stages whose entry in dvc.lock is the run that led to the number, and not a later one."""
        makers, later = {self.score}, set[LockedStage]()
        if self._scored_the_last_runs:
            makers.update(self._last)
        for stage in reversed(self.stages[:-1]):
            if stage in later:
                makers.discard(stage)
            elif stage in makers:
                for dep, writer in self.lock.inputs(stage).items():
                    (makers if self.files.written(self.lock, dep) == stage.deps[dep] else later).add(writer)
        return makers

    @cached_property
    def _scored_the_last_runs(self) -> bool:
        """Tell whether `score` read the runs as they are. The lock has one hash for them all, so it cannot say more."""
        folder, listing = str(paths.RUNS), Listing()
        for out, stage in self.lock.outputs_in(folder).items():
            if Path(out).relative_to(folder).parts[:3] in self._runs:
                listing |= self.files.recorded(out, stage.outs[out]) or {}
        read = self.score.deps.get(folder)
        return hash_of(folder, listing) == read or self.files.hash(folder) == read

    def _vouched(self, file: str) -> bool:
        """Tell whether a file is the one that the run which made the number wrote."""
        return self.lock.writer(file) in self._makers and self.files.intact(self.lock, file)

    @cached_property
    def tables(self) -> dict[str, Record]:
        """Map each upstream Parquet file that can be read to its metadata and its `stage`."""
        found = {}
        for stage in self.stages:
            for file in sorted(
                file for out in stage.outs for file in self.files.listing(out) if file.endswith(".parquet")
            ):
                try:
                    found[file] = about(file) | {"stage": stage.name}
                except MedreproError:  # it is listed as changed
                    continue
        return found

    def _moved_on(self) -> list[Record]:
        stages = defaultdict[Change, dict[str, None]](dict)
        for stage in self.stages:
            for change in self.workspace.changed_inputs(stage) + self.workspace.changed_outputs(stage):
                stages[change][stage.name] = None
        if not self._scored_the_last_runs:
            stages[Change("artifact", str(paths.RUNS), "changed")][self.score.name] = None
        return [vars(change) | {"stages": list(names)} for change, names in sorted(stages.items())]

    def _inputs(self) -> dict[tuple[str, str], list[str]]:
        """Map each path and hash that the number's makers read to the names of those stages."""
        found = defaultdict(list)
        for stage in self.stages:
            for dep in stage.deps.items() if stage in self._makers else ():
                found[dep].append(stage.name)
        return found

    def _datasets(self) -> list[Record]:
        found: list[Record] = []
        ingested = {stage.name.removeprefix("ingest@") for stage in self.stages if stage.name.startswith("ingest@")}
        for name in sorted({run_of(file).dataset for file in self.again.evidence} | ingested):
            file = paths.DATA / name / "manifest.json"
            if not self._vouched(str(file)):
                found.append({"name": name, "content_hash": None})
                continue
            manifest = Manifest.read(file)
            found.append(
                {"name": name}
                | manifest.model_dump(exclude={"format_version", "dataset", "terms", "card"})
                | manifest.terms.model_dump(include={"title", "revision", "licence", "access", "redistributable"})
                | {"rejects_by_cause": manifest.card.rejects if manifest.card else {}}
            )
        return found

    def _prompts(self) -> list[Record]:
        """List the upstream prompts.

        If a folder's old files are gone, the folder stands for them, with its old hash.
        """
        stages = defaultdict[tuple[str, str], list[str]](list)
        for (path, value), names in self._inputs().items():
            if inside(path, paths.SOURCES):
                listing = {path: value} if "prompt" in path and not value.endswith(".dir") else {}
            elif inside(path, paths.CODE):
                known = self.workspace.code(path, value)
                listing = {f: v for f, v in (known or {}).items() if kind_of_code(f) == "prompt"}
            elif is_code(path):
                known = self.workspace.code(path, value)
                listing = {f: v for f, v in (known or self.files.listing(path)).items() if kind_of_code(f) == "prompt"}
                listing = listing if known or not (listing or kind_of_code(path) == "prompt") else {path: value}
            else:
                continue
            for file in listing.items():
                stages[file] += names
        return [{"path": path, "md5": value, "stages": names} for (path, value), names in sorted(stages.items())]

    def _params(self) -> list[Record]:
        return [
            {"path": path, "md5": value, "stages": names, "settings": self.workspace.settings(path, value)}
            for (path, value), names in self._inputs().items()
            if inside(path, paths.CONFIG)
        ]

    def _code(self) -> Record:
        """Describe the code that ran the stages. The replies may be older, and each names its own maker."""
        known, own = len(self._makers) == len(self.stages), defaultdict[tuple[str, str], list[str]](list)
        in_git = {dep for dep in self._inputs() if is_code(dep[0])}
        for (path, value), names in self._inputs().items():
            if not inside(path, paths.CODE):
                continue
            if (fingerprint := self.workspace.fingerprint(path, value)) is None:
                known = False
                continue
            in_git |= (
                fingerprint.files if resource("stages") == Path("stages").absolute() else fingerprint.own
            ).items()
            for file in fingerprint.own.items():
                own[file] += names
        check = self.lock.writer(paths.CONFIG)
        pin = check.deps.get(str(paths.PIN)) if check else None
        in_git |= {(str(paths.PIN), pin)} if pin else set()
        unlike = {}
        for commit in self.workspace.commits:
            held = self.workspace.committed(commit, (path for path, _ in in_git))
            unlike[commit] = sorted({path for path, value in in_git if hash_of(path, held[path]) != value})
        head = next(iter(unlike), None)
        return {
            "version": pinned_version() if pin == self.files.hash(str(paths.PIN)) else None,
            "commit": next((commit for commit, differs in unlike.items() if known and not differs), None),
            "head": head,
            "unlike_head": unlike[head] if head else [],
            "own": [{"path": path, "md5": value, "stages": names} for (path, value), names in sorted(own.items())],
        }

    def _libraries(self) -> dict[str, list[str]]:
        versions = defaultdict(set)
        for file, table in self.tables.items():
            for library, version in table.get("libraries", {}).items() if self._vouched(file) else ():
                versions[library].add(version)
        return {library: sorted(found) for library, found in sorted(versions.items())}


def reply_keys(rows: pl.DataFrame) -> pl.Series:
    return rows["reply_keys"].explode().drop_nulls().rename("")


def _by_number(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Split a run's evidence by number, since it may give a dimension of the profile several tasks."""
    several = rows["condition"].n_unique() > 1 or rows["metric"].n_unique() > 1
    return rows.partition_by("condition", "metric") if several else [rows]


def _counts(file: str, rows: pl.DataFrame) -> Record:
    """Count one number's items by status. An item with several rows counts under its worst."""
    ids = rows["item_id"].filter(rows["counted"])
    statuses = rows["status"].filter(rows["counted"])
    failed, unreadable = (set(ids.filter(statuses == status)) for status in ("failed", "unreadable"))
    return {
        "path": file,
        "task": f"{rows['condition'][0]}/{rows['metric'][0]}",
        "estimator": rows["estimator"][0],
        "ok": ids.n_unique() - len(failed | unreadable),
        "unreadable": len(unreadable - failed),
        "failed": len(failed),
    }


def _main_output(stage: LockedStage) -> str:
    """Return the hash of a stage's first output, or for `score`, that of the numbers."""
    return stage.outs.get(str(paths.METRICS)) or next(iter(stage.outs.values()))
