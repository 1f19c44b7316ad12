"""Credentialed rows stay out of git, the default remote, the report, logs and unapproved models."""

import re
import subprocess

import polars as pl
import pytest

from medrepro.errors import MedreproError
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from stages.detection import sample
from tests.medvh_tree import build_tree
from tests.project import Project
from tests.study import entry

MARK = "zqxmark"
SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1", "version": "1"}


@pytest.fixture
def gated(study):
    study.params |= {"datasets": {"rad": build_tree(study.source.with_name("m"), "physionet").entry}, "row_remote": "p"}
    return study


def refused(study, message):
    with pytest.raises(MedreproError, match=re.escape(message)):
        study.check()
    assert not (study.folder / "artifacts").exists()


def test_consent_and_a_row_remote_are_needed(gated):
    gated.params["row_remote"] = ""
    refused(gated, "row_remote: is empty")
    gated.params["datasets"]["rad"]["accept"] = "yes"
    refused(gated, "add `accept: physionet-credentialed-1.5.0`")


@pytest.mark.parametrize(
    ("protocol", "name", "remote"),
    [
        ("stagewise", "small", SERVED),
        ("stagewise", "big", SERVED),
        ("stagewise", "examiner", SERVED),
        ("traps", "small", entry("m", replicas=1, ray_address="127.0.0.1:1")),
        ("detection", "examiner", SERVED),
        ("detection", "nli", entry("m", engine="nli", replicas=1, ray_address="127.0.0.1:1")),
    ],
)
def test_every_model_that_would_be_sent_rows_needs_approval(gated, protocol, name, remote):
    gated.params["models"] |= {"nli": entry("nli", engine="nli"), name: remote | {"approved_for": ["open"]}}
    gated.params["datasets"]["open"] = {"source": "dicom-sample"}
    if protocol != "stagewise":
        gated.only(protocol, **({"judge": "examiner", "nli": "nli"} if protocol == "detection" else {}))
    refused(gated, f"models.{name}: it runs on a server or cluster, and would be sent the credentialed rows of rad")
    gated.params["models"][name]["approved_for"] = ["rda"]
    refused(gated, "approved_for: unknown name 'rda', did you mean 'rad'?")
    gated.params["models"][name]["approved_for"] = ["rad"]
    gated.check()


def test_a_server_that_gets_only_open_rows_needs_none(gated):
    gated.params["models"]["examiner"] = SERVED
    gated.params["datasets"]["open"] = {"source": "dicom-sample"}
    gated.stagewise["datasets"] = ["open"]
    gated.traps |= {"models": ["small"], "datasets": ["rad"]}
    gated.check()
    assert (gated.folder / "artifacts/config/traps-small.json").is_file()


def test_a_stage_run_without_check_sends_nothing(gated):
    gated.params["models"]["small"] = SERVED
    gated.params["datasets"]["open"] = {"source": "vqa-rad", "path": "../source"}
    gated.only("detection", datasets=["open"], judge="examiner", detectors=["avgprob"])
    gated.ingest()
    with pytest.raises(MedreproError, match="small is not approved for the credentialed rows of rad"):
        sample.run("rad", "small")
    assert gated.calls == []


def test_plan_quotes_no_row(gated):
    gated.source.with_name("true.csv").write_text(f"src_img,labels\nreport-0,{MARK}\n")
    gated.only("traps", positives={"rad": "../true.csv"})
    gated.save()
    params = read_params(gated.folder / "params.yaml")
    (blocker,) = dry_run(params, stage_settings(params, resolved_models(params)), []).blockers
    assert MARK not in blocker
    assert "read it in .replies/last-error.txt" in blocker
    assert MARK in (gated.folder / ".replies/last-error.txt").read_text()


def test_rows_that_git_would_add_are_refused(gated):
    subprocess.run(["git", "init", "--quiet"], check=True)
    gated.params["datasets"]["rad"] = build_tree(gated.folder / "[data]", "physionet").entry
    refused(gated, "`git add` would take them")
    (gated.folder / ".gitignore").write_text("/?data?/\n")
    gated.check()


ENGINE = """
import os
from tests.scripted import ScriptedEngine, text_of

def load_engine(model):
    def script(call):  # like many servers, it quotes the prompt in its errors
        text = text_of(call.request)
        if os.environ.get("CRASH"):
            raise KeyError(text)
        return OSError(text) if "nota picture 1" in text else text
    return ScriptedEngine(script)
"""


def holds_the_mark(path):
    if (data := path.read_bytes()).startswith(b"PAR1"):
        data = str(pl.read_parquet(path, glob=False).rows()).encode()
    return MARK.encode() in data or MARK in path.name


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_no_marked_row_leaves_after_a_failed_stage_a_run_git_add_and_a_push(tmp_path):
    project, log = Project(tmp_path, ENGINE), []
    tree = build_tree(tmp_path / "medvh", "github", marker=MARK)
    project.params |= {"datasets": {"rad": tree.entry}, "row_remote": "private"}
    project.only("traps", tasks=["nota", "report"])

    def run(*words, fails=False, **env):
        done = project.command(*words, **env)
        log.append(done.stdout + done.stderr)
        assert bool(done.returncode) == fails, log[-1]

    run("git", "init", "--quiet")
    remotes = "".join(f"['remote \"{name}\"']\nurl = {tmp_path / name}\n" for name in ("shared", "private"))
    (project.folder / ".dvc/config.local").write_text(f"[core]\nremote = shared\n{remotes}")
    for env in ({"CRASH": "1"}, {}):
        run("dvc", "repro", fails=True, **env)
        assert "read it in .replies/last-error.txt" in log[-1]
        assert holds_the_mark(project.folder / ".replies/last-error.txt")
        run("git", "add", "-A")
    project.params["max_failed"] = 0.5
    run("dvc", "repro")
    assert "2 of 24 tasks failed" in log[-1]
    run("git", "add", "-A")
    run("dvc", "push", "--run-cache")

    assert MARK not in "".join(log)
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project.folder)
    assert b"schema: '2.0'" in objects  # dvc.lock is there
    assert MARK.encode() not in objects
    assert b"\nPAR1" not in objects  # at the start of one; the source code names it too
    shared = files_in(tmp_path / "shared")
    assert (project.folder / "reports/out/index.html").read_bytes() in [path.read_bytes() for path in shared]
    assert [path for path in [*shared, *files_in(project.folder / "reports/out")] if holds_the_mark(path)] == []
    images = {path.read_bytes() for path in files_in(project.folder / "artifacts/data/rad/images")}
    assert not images & {path.read_bytes() for path in shared}
    assert sum(map(holds_the_mark, files_in(tmp_path / "private"))) >= 4  # so the search can find it
