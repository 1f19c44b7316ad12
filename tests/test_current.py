"""No command passes off stale numbers, a tampered store or a report with rows that are no longer to be shared."""

import copy
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest
from dvc.exceptions import ReproductionError
from PIL import Image

from medrepro.calls.store import open_store
from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from medrepro.pipeline.runner import run_stage
from tests.locked import Locked, dvc, repro_here
from tests.packs import write_ward
from tests.scripted import plausible, trace
from tests.shortcuts import blank_figures, few_draws
from tests.snapshot import Snapshot
from tests.test_audit import rewrite

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")

MARK = "zqxmark"
RUN = Path("artifacts/runs/stagewise/rad/small")
RECORD, PAGE = RUN / "trace/replies.parquet", paths.REPORT / "index.html"


def repro(project, **options):
    """Run the study with DVC's run cache, and return the calls that it made."""
    project.calls.clear()
    project.save()
    with blank_figures():
        repro_here(project.load_engine, **options)
    return project.calls


def wrong(call):
    return trace("no") if call.request.role == "baseline" else plausible(call)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A study whose tested model gets every item wrong without help."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("site")))
        few_draws(patch)
        project = Locked(tmp_path_factory.mktemp("current"))
        table = write_ward(project.source.with_name("ward"), MARK)
        project.params["datasets"]["rad"] = {"source": "table", "path": str(table), "redistributable": True}
        project.script = wrong
        patch.chdir(project.folder)
        repro(project)
        yield project, Snapshot(project.folder.parent, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def project(original, monkeypatch, capsys):
    project = copy.deepcopy(original[0])
    project.capture = capsys
    monkeypatch.chdir(project.folder)
    yield project
    original[1].restore()


def another_model_and_a_killed_run(project):
    project.params["models"]["small"]["id"] = "example/other"
    project.repro("check")


def a_run_that_stopped_before_score(project):
    project.params["models"]["small"]["id"] = "example/other"
    project.repro("judge")


EDITS = {
    "model": another_model_and_a_killed_run,
    "model, run further": a_run_that_stopped_before_score,
    "prompt": lambda _: write_text(Path("prompts/stagewise/writing/system.j2"), "Be brief."),
    "image": lambda project: Image.new("RGB", (4, 4), "white").save(project.source.with_name("ward") / "1.png"),
    "evidence": lambda _: rewrite(RUN / "judge/evidence.parquet", value=pl.lit(1.0)),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_stale_numbers_are_not_matched_recorded_or_offered(project, edit):
    edit(project)
    for command in (["match"], ["match", "--record", "ours"], ["report"], ["report", "--private"]):
        with pytest.raises(MedreproError, match="has moved on"):
            project.medrepro(*command)
    assert not Path("studies/recorded/ours").exists()


def test_a_clone_is_current_even_without_the_source_data_and_so_is_a_study_with_a_stage_of_its_own(project):
    for folder in (".sources", ".replies", "artifacts/config", "artifacts/adapters", project.source.with_name("ward")):
        shutil.rmtree(folder)
    project.edit("dvc.yaml", "  mine:\n    cmd: exit 1\n    deps: [artifacts/metrics.parquet]\n")
    assert project.medrepro("report") == (0, f"{PAGE}\n")
    assert "numbers recorded" in project.medrepro("match", "--record", "ours")[1]


@pytest.mark.parametrize("stage", [("stagewise.trace", "rad", "small"), ("render",)], ids=["trace", "render"])
def test_a_failed_run_keeps_the_last_good_report_apart(project, monkeypatch, stage):
    page = PAGE.read_bytes()
    shutil.rmtree(paths.CODE)
    run_stage("check")
    shutil.rmtree(paths.REPORT if stage == ("render",) else RUN / "trace")  # as DVC does
    monkeypatch.setattr(f"stages.{stage[0]}.run", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_stage(*stage)
    assert f"kept in {paths.LAST_REPORT}" in project.capture.readouterr().err
    assert (PAGE.exists(), (paths.LAST_REPORT / "index.html").read_bytes()) == (False, page)
    with pytest.raises(MedreproError, match=f"kept in {paths.LAST_REPORT}"):
        project.medrepro("report")


@pytest.mark.parametrize("noticed_by", ["check", "report"])
def test_a_report_with_rows_that_became_credentialed_is_neither_offered_nor_pushed(project, noticed_by, tmp_path):
    assert MARK in PAGE.read_text()
    project.params["datasets"]["rad"] |= {"access": "credentialed", "redistributable": False}  # with no `accept` yet
    with pytest.raises(MedreproError):
        project.check() if noticed_by == "check" else project.medrepro("report")
    assert not PAGE.exists()
    Path(".dvc/config.local").write_text(f"[core]\nremote = shared\n['remote \"shared\"']\nurl = {tmp_path}\n")
    with dvc() as repo:
        repo.push(["render"], run_cache=True)
    pushed = [file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()]
    assert pushed
    assert not [content for content in pushed if b"<html" in content]

    project.params["datasets"]["rad"] |= {"accept": "own", "licence": "own"}
    project.params["row_remote"] = "private"
    assert repro(project) == []
    assert MARK not in PAGE.read_text()
    assert project.medrepro("report")[0] == 0


def first_key():
    return pl.read_parquet(RECORD)["key"][0]


def test_verify_finds_a_damaged_reply_and_leaves_the_store_as_it_is(project):
    with closing(sqlite3.connect(paths.STORE)) as store, store:
        store.execute("UPDATE replies SET text = 'yes' WHERE key = ?", (first_key(),))
    before = paths.STORE.read_bytes()
    status, text = project.medrepro("verify")
    assert status
    assert f"{paths.STORE} is damaged: the checksum fails for {first_key()}" in text
    assert paths.STORE.read_bytes() == before


@pytest.mark.parametrize("cached", [True, False])
def test_an_edited_record_does_not_refill_the_store(project, cached):
    rewrite(RECORD, text=pl.lit(trace("yes")))
    for folder in [".replies", ".dvc/cache/runs" if cached else ".dvc/cache"]:
        shutil.rmtree(folder)
    calls = repro(project)
    assert f"{RECORD} is not as dvc.lock has it" in project.capture.readouterr().err
    assert project.value("baseline", "accuracy") == 0
    assert [call.request.role for call in calls] == ([] if cached else ["baseline"] * 3)


def test_a_reply_of_another_machine_stops_the_run_until_the_artifacts_replace_it(project):
    with open_store(paths.STORE) as store:
        ours = replace(store.get(first_key()), text=trace("yes"))
        store.forget([ours.key])
        store.put(pl.read_parquet(RECORD)["model"][0], [ours])
    assert f"on 1 of its replies, such as {ours.key} in {RECORD}" in project.medrepro("verify")[1]
    with pytest.raises(ReproductionError) as stop:
        repro(project, force=True)
    assert "`medrepro forget --disagreeing`" in str(stop.value.__cause__)
    assert "This replaces 1 of" in project.medrepro("forget", "--disagreeing", "--yes")[1]
    assert repro(project, force=True) == []
    assert (project.value("baseline", "accuracy"), project.medrepro("verify")[0]) == (0, 0)


def test_records_that_differ_from_each_other_stop_nothing(project):
    shutil.copyfile(RECORD, other := RUN / "intervene/other-replies.parquet")
    rewrite(other, text=pl.lit("Drawn on another machine"))
    with dvc() as repo:
        repo.commit("intervene", force=True)
    project.repro("check", force=True)
    assert "warning" not in project.capture.readouterr().err


@pytest.mark.parametrize("clone", [False, True])
def test_a_forgotten_model_is_asked_again_and_no_other(project, monkeypatch, clone):
    if clone:
        shutil.rmtree(".replies")
    monkeypatch.setattr("builtins.input", lambda _: "n")
    with pytest.raises(MedreproError, match="Nothing was dropped"):
        project.medrepro("forget", "small")
    assert "the 12 stored replies of small" in project.capture.readouterr().out  # 3 items in 4 conditions
    assert project.medrepro("report")[0] == 0

    monkeypatch.setattr("builtins.input", lambda _: "y")
    project.medrepro("forget", "small")
    with pytest.raises(MedreproError, match="has moved on"):
        project.medrepro("report")
    with dvc() as repo:
        repo.checkout(allow_missing=True)
    project.script = lambda call: plausible(call) if call.request.role == "judge" else trace("yes")
    roles = [call.request.role for call in repro(project)]
    assert (len(roles) - roles.count("judge"), roles.count("reference")) == (12, 0)
    assert (project.value("baseline", "accuracy"), project.medrepro("verify")[0]) == (1, 0)
