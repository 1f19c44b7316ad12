"""An audit's time against that of `dvc status`, on a synthetic stage-wise study of the paper's size.

Building the study takes minutes. `--keep DIR` builds it once, and times the checkout's code on it from then on.
"""

import argparse
import io
import os
import resource
import statistics
import subprocess
import sys
import time
from contextlib import chdir, redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl
from dvc.repo import Repo
from tabulate import tabulate

from medrepro.files.hashing import seed_from
from medrepro.pipeline import paths
from stages import compare, render, score
from tests.project import Project
from tests.study import ROOT, entry, release_rows, write_release

DATASETS = ["a", "b", "c", "d"]
AUDITS = {
    "one run's number": "stagewise/m0/a/rep-v/delta_accuracy",
    "a mean over data sets": "stagewise/m0/average/rep-v/delta_accuracy",
    "a mean over every run": "stagewise/average/average/rep-v/delta_accuracy",
}
_STUDY = "my stüdy"  # as the tests name it
_REALLY_RUN = 12  # items of each data set


def build(project: Project, items: int, models: int) -> None:
    """The stages run on a few items, whose rows are then drawn again for every item. DVC hashes and locks the lot."""
    names = [f"m{number}" for number in range(models)]
    project.params["models"] |= {name: entry(name) for name in names}
    project.params["datasets"] = {name: {"source": "vqa-rad", "path": f"../{name}"} for name in DATASETS}
    project.stagewise.update(models=names, datasets=DATASETS, limit=_REALLY_RUN)
    for name, share in zip(DATASETS, np.array_split(range(items), len(DATASETS)), strict=True):
        write_release(project.source.with_name(name), release_rows(len(share)))
    with (
        patch("medrepro.pipeline.calling.load_engine", project.load_engine),
        patch("medrepro.study.check.unproven", return_value=[]),
        patch("stages.score.run"),
        patch("stages.compare.run"),
    ):
        project.run()
    for run in paths.RUNS.glob("*/*/*"):
        enlarge(run, pl.read_parquet(paths.DATA / run.parent.name / "items.parquet")["item_id"])
    score.run()
    compare.run()
    render.run()

    project.command("git", "init")
    with Repo() as repo, repo.lock:
        stages = repo.index.stages
        for stage in stages:
            stage.save(run_cache=False)
            stage.commit()
        stages[0].dvcfile.dump_stages(stages, update_pipeline=False)
    commit(project)


def commit(project: Project) -> None:
    project.command("git", "add", "--all")
    project.command("git", "-c", "user.name=benchmark", "-c", "user.email=", "commit", "--message", "Run")


def enlarge(run: Path, ids: pl.Series) -> None:
    """Each item is its own cluster, which is the most that an interval can cost."""
    files = sorted(run.rglob("*.parquet"))
    real = pl.concat([pl.read_parquet(file)["item_id"] for file in files]).unique().sort()
    drawn = real.filter(real != "").sample(len(ids), with_replacement=True, seed=seed_from(str(run)))
    copies, new = pl.DataFrame({"item_id": drawn, "new": ids}), pl.col("new")
    keys = pl.col("reply_keys").list.join(pl.concat_str(new, pl.lit(" "))) + new
    renamed = {"item_id": new, "cluster": new, "key": pl.col("key") + new, "reply_keys": keys.str.split(" ")}
    for file in files:
        rows, about = pl.read_parquet(file), {"medrepro": pl.read_parquet_metadata(file)["medrepro"]}
        own = {name: column for name, column in renamed.items() if name in rows.columns}
        order = [name for name in ("condition", "metric", "item_id") if name in rows.columns]
        rows = rows.join(copies, on="item_id").with_columns(**own).drop("new").sort(order)
        rows.write_parquet(file, row_group_size=5000, metadata=about)


def seconds(words: list[str], folder: Path) -> tuple[float, float]:
    """On the clock, and on the processor."""

    def now() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    start = now()
    if (done := subprocess.run(words, cwd=folder, capture_output=True, text=True)).returncode:
        sys.exit(done.stdout + done.stderr)
    end = now()
    return end[0] - start[0], end[1] - start[1]


def build_in(folder: Path, items: int, models: int) -> None:
    """The study, and beside it one with no pipeline."""
    (other := folder / "other").mkdir(parents=True)
    project, empty = Project(folder), Project(other)
    (empty.folder / "dvc.yaml").unlink()
    empty.command("git", "init")
    with chdir(project.folder), redirect_stderr(io.StringIO()):
        build(project, items, models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=7031)
    parser.add_argument("--models", type=int, default=11)
    parser.add_argument("--repeats", type=int, default=5, help="the median is shown")
    parser.add_argument("--keep", metavar="DIR", type=Path, help="build the study here, or reuse the one that is")
    parser.add_argument("--status", action="store_true", help="also time `dvc status` in the study, which is slow")
    asked = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = (asked.keep or Path(scratch)).resolve()
        os.environ["DVC_SITE_CACHE_DIR"] = str(folder / "site")
        if not (folder / _STUDY / "dvc.lock").is_file():
            build_in(folder, asked.items, asked.models)

        # The checkout's code is timed, so that a kept study need not be built again after an edit.
        os.environ |= {"PYTHONPATH": str(ROOT), "PYTHONSAFEPATH": "1"}
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # DVC's code is compiled already, and a user's study is too
        status = [sys.executable, "-m", "dvc", "status"]
        audit = [sys.executable, "-c", "from medrepro.cli import main; main()", "audit"]
        in_study = {"dvc status, in the study": status} if asked.status else {}
        in_study |= {f"audit of {what}": [*audit, number] for what, number in AUDITS.items()}
        commands = {"dvc status, with no pipeline": (status, folder / "other" / _STUDY)}
        commands |= {name: (words, folder / _STUDY) for name, words in in_study.items()}
        rounds = [[seconds(*command) for command in commands.values()] for _ in range(asked.repeats)]
    medians = [[statistics.median(kind) for kind in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)]
    (wall, cpu), *_ = medians
    lines = [[name, own[0], own[0] / wall, own[1], own[1] / cpu] for name, own in zip(commands, medians, strict=True)]
    print(tabulate(lines, ["Command", "Seconds", "× start-up", "CPU seconds", "× start-up"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
