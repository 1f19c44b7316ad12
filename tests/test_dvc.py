"""The real DVC pipeline, in a study with no git, whose engine is swapped for a scripted one."""

import json
import os
import re
import shutil
import sys
from copy import deepcopy
from unittest.mock import patch

import pytest
from PIL import Image

from medrepro.cli import plan
from tests.locked import repro_here
from tests.project import Project
from tests.shortcuts import blank_figures, few_draws
from tests.snapshot import Snapshot
from tests.study import IMAGES, ROOT, release_rows, write_release

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")

ENGINE = """
import os, signal
from tests.scripted import ScriptedEngine, plausible

def load_engine(model):
    def script(call):
        with open("calls.log", "a+") as log:
            log.seek(0)
            if str(len(log.readlines())) == os.environ.get("KILL_AFTER"):
                os.killpg(0, signal.SIGKILL)
            print(model.name, call.key, file=log)
        return plausible(call)
    return ScriptedEngine(script)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Started by `make` with a typo, started again, killed in the middle of `trace`, and resumed."""
    project = Project(tmp_path_factory.mktemp("dvc"), ENGINE)
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, project.folder)
    project.params["max_faild"] = 0
    project.mistyped = project.command("make", "-o", ".venv/.installed")
    del project.params["max_faild"]
    assert project.command("dvc", "repro", KILL_AFTER="24").returncode == -9
    project.before_kill = project.logged()
    project.resumed, _ = project.repro()
    project.after_resume = project.logged()
    project.snapshot = Snapshot(project.folder.parent, tmp_path_factory.mktemp("snapshot"))
    return project


@pytest.fixture
def repro(project, monkeypatch):
    """As `project.repro`, without a process for each stage. DVC still decides what runs, with its run cache."""
    monkeypatch.setattr(project, "params", deepcopy(project.params))
    monkeypatch.setattr(project, "stagewise", project.params["stagewise"])
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(project.folder.parent / "site"))
    exec(ENGINE, engine := {})

    def run(*targets, **options):
        before = len(project.logged())
        project.save()
        return repro_here(engine["load_engine"], *targets, **options), project.logged()[before:]

    yield run
    project.snapshot.restore()


@pytest.fixture
def rough(monkeypatch):
    """For a test that compares no output with those of the first run."""
    few_draws(monkeypatch)
    with blank_figures():
        yield


def test_a_killed_run_resumes_without_repeating_a_call(project):
    assert [line.split()[0] for line in project.before_kill] == ["big"] * 10 + ["examiner"] * 10 + ["small"] * 4
    assert project.resumed == {
        "trace@rad-small",
        "intervene@rad-small",
        "judge@rad-small",
        "score",
        "compare",
        "render",
    }
    assert len(project.after_resume) == len(set(project.after_resume))
    assert project.number("baseline", "accuracy")["n"] == 10


def test_dvc_shows_the_numbers(project):
    (shown,) = json.loads(project.command("dvc", "metrics", "show", "--json").stdout).values()
    assert shown["data"]["artifacts/metrics.json"]["data"] == dict(project.table("metrics")["id", "value"].rows())


def test_a_second_repro_runs_nothing(project):
    assert project.repro() == (set(), [])


def test_only_a_study_that_is_up_to_date_is_packed(project):
    def pack():
        return project.command(sys.executable, "-m", "medrepro", "pack", "../study.zip")

    assert pack().stdout.startswith("Wrote ../study.zip")
    record = project.folder / "artifacts/runs/stagewise/rad/small/judge/replies.parquet"
    original = record.read_bytes()
    record.write_bytes(original + b" ")
    refusal = pack().stderr
    record.write_bytes(original)
    assert "from the stage judge@rad-small on: its outputs are missing or changed" in refusal


def test_force_calls_no_model_and_gives_the_same_bytes_even_without_the_store(project, repro):
    before = project.outputs()
    shutil.rmtree(project.folder / ".replies")
    stages, calls = repro(force=True)
    assert (len(stages), calls) == (10, [])
    assert [path for path, content in project.outputs().items() if before.get(path) != content] == []


def test_adding_a_model_runs_only_its_stages_and_removing_it_removes_its_numbers(project, repro):
    before = project.outputs()
    project.params["models"]["v1.5"] = project.params["models"]["small"] | {"revision": "b" * 40}
    project.stagewise["models"].append("v1.5")
    stages, calls = repro()
    assert stages == {"check", "trace@rad-v1.5", "intervene@rad-v1.5", "judge@rad-v1.5", "score", "compare", "render"}
    assert {line.split()[0] for line in calls} == {"v1.5"}  # it writes what `small` wrote, which is already judged
    assert project.number("baseline", "accuracy", "v1.5")["n"] == 10

    project.stagewise["models"].remove("v1.5")
    assert repro()[1] == []
    assert {path.name for path, content in project.outputs().items() if before.get(path) != content} == {"dvc.lock"}
    assert set(project.table("metrics")["model"]) == {"small", "references"}


def test_editing_a_source_image_reruns_ingest_and_only_that_images_calls(project, repro, rough):
    Image.new("RGB", (4, 4), "white").save(project.source / IMAGES / "3.png")
    stages, calls = repro("reference")
    assert (stages, len(calls)) == ({"ingest@rad", "reference@rad"}, 1)
    repro()


def test_a_checkout_that_changes_only_a_path_is_followed(project, repro, rough):
    def point_at(path):
        project.params["datasets"]["rad"]["path"] = path

    write_release(project.source.with_name("other"), release_rows(3))
    lock = (project.folder / "dvc.lock").read_bytes()
    point_at("../other")
    repro("ingest")
    assert len(project.table("data/rad/items")) == 3
    point_at("../source")
    (project.folder / "dvc.lock").write_bytes(lock)
    repro()
    assert len(project.table("data/rad/items")) == 10


def test_plan_names_the_stages_and_calls_that_repro_then_runs_and_changes_nothing(project, repro, rough, capsys):
    def planned():
        project.save()
        capsys.readouterr()
        with patch.dict(os.environ):  # it takes the hub offline
            plan.run()
        return capsys.readouterr().out

    done = project.command(sys.executable, "-c", "from medrepro.cli import main; main()", "plan")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Every stage is up to date.")
    for folder in (".sources", ".replies", "artifacts/config"):  # as in a clone, after `dvc pull`
        shutil.rmtree(project.folder / folder)
    assert [line.split()[0] for line in planned().split("\n\n")[0].splitlines()[2:]] == ["check"]
    before = project.outputs()
    project.stagewise["controls"] = {"no_image": True}
    stale, calls, *_ = planned().split("\n\n")
    assert project.outputs() == before
    stages, made = repro()
    assert {line.split()[0] for line in stale.splitlines()[2:]} == stages
    assert re.search(r"intervene@rad-small +small +30 +10 ", calls)
    assert [line.split()[0] for line in made].count("small") == 10


def test_a_typo_gives_one_line_and_no_traceback(project):
    assert project.mistyped.returncode != 0
    assert "error: params.yaml: unknown key 'max_faild', did you mean 'max_failed'?\n" in project.mistyped.stderr
    assert "Traceback" not in project.mistyped.stderr
