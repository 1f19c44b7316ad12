"""A study that release 0.1.0 made and ran, with that release's own code, taken from this repository's history."""

import copy
import io
import os
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest
from ruamel.yaml import YAML

from medrepro.engines.specs import ENGINES, Fix
from medrepro.errors import MedreproError
from medrepro.provenance.numbers import differing, read_numbers
from tests.locked import Locked, model
from tests.packs import replayed
from tests.shortcuts import few_draws
from tests.snapshot import Snapshot
from tests.study import ROOT
from tests.test_finetune import with_adapter
from tests.test_init import SMALL, files_in
from tests.test_own_parts import PROTOCOL, write

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

RELEASE, METRICS = "443fabd", Path("artifacts/metrics.parquet")
EDITED = "stages/traps/prompts/system.j2"
# It runs in the study, and so imports the study's copy of the code, and the release's tests.
OLD_RUN = """
import pytest
from stages.commands import pack
from tests.locked import model, repro_here
from tests.scripted import ScriptedEngine
from tests.shortcuts import blank_figures, few_draws

few_draws(pytest.MonkeyPatch())
with blank_figures():
    repro_here(lambda _: ScriptedEngine(model))
pack.run("../old.zip")
"""


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the repository lacks the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(release := tmp_path_factory.mktemp("release"), filter="data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("site")))
        few_draws(patch)
        project = Locked(tmp_path_factory.mktemp("old"))
        shutil.rmtree(project.folder)
        env = os.environ | {"PYTHONPATH": str(release)}
        subprocess.run(
            [sys.executable, "-c", "from medrepro.cli import main; main()", "init", project.folder],
            cwd=release,
            check=True,
        )
        patch.chdir(project.folder)
        with_adapter(project)
        project.script = model
        project.params["models"]["small"] = {"engine": "transformers", "id": tiny("idefics3").folder}
        project.adapter |= {"variant": "answer", "batch": 2, "epochs": 1}
        project.stagewise["trace_format_for"] = {"tuned": "sections"}
        lists = {"models": ["small"], "datasets": ["rad"]}
        project.detection |= lists | {"judge": "big", "detectors": ["avgprob", "maxprob"]}
        project.traps |= lists | {"tasks": ["presence"]}
        project.save()
        project.edit(EDITED, "Take care.")
        done = subprocess.run([sys.executable, "-c", OLD_RUN], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "2 new steps" in done.stderr
        project.commit()
        project.numbers = read_numbers(METRICS)
        yield project, Snapshot(project.folder.parent, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def project(original, monkeypatch, capsys):
    project, snapshot = copy.deepcopy(original[0]), original[1]
    project.capture = capsys
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that a command's own setting is undone afterwards
    monkeypatch.setattr("sys.stdin", io.StringIO())
    monkeypatch.setattr("medrepro.tuning.training._take_steps", lambda *_: pytest.fail("an adapter was trained"))
    yield project
    snapshot.restore()


def stored():
    with closing(sqlite3.connect(".replies/replies.sqlite")) as store:
        return sorted(store.execute("SELECT key, text, finish_reason, runtime, logprobs FROM replies"))


def as_in_a_clone():
    for made in (".replies", ".sources", "artifacts/config", "artifacts/adapters/small"):
        shutil.rmtree(made)
    Path("artifacts/adapters/_README").unlink()


@pytest.mark.parametrize("clone", [False, True])
def test_it_upgrades_with_no_call_and_no_training_and_gives_equal_numbers(project, clone):
    replies, prompt = stored(), Path(EDITED).read_bytes()
    if clone:
        as_in_a_clone()
    status, said = project.medrepro("upgrade")
    assert (status, "The next run makes no call and trains nothing." in said) == (0, True)
    assert f"Your prompt {EDITED} moves to prompts/traps/system.j2" in said
    assert Path("prompts/traps/system.j2").read_bytes() == prompt
    made = ("artifacts/", "reports/out/", "studies/", ".dvc/", ".replies/", ".sources/")
    kept = {name for name in files_in(project.folder) if not name.startswith(made) or name in SMALL}
    assert kept == SMALL | {"dvc.lock", "prompts/traps/system.j2"}

    stages, calls = project.repro()
    assert ("finetune@tuned" in stages, calls) == (True, [])
    numbers = read_numbers(METRICS)
    assert {name.split("/")[1] for name in numbers.keys() - project.numbers.keys()} == {"tuned-vs-small"}
    assert [name for name in project.numbers if differing(numbers[name], project.numbers[name])] == []
    assert stored() == replies
    assert project.medrepro("verify")[0] == 0
    assert {each["change"] for each in project.json("diff", "HEAD")["numbers"]} == {"appeared"}
    found = project.json("audit", "stagewise/tuned/rad/baseline/accuracy")
    assert {maker for each in found["models"] for maker in each["made_by"]} == {"0.1.0"} != {found["code"]["version"]}
    assert "already" in project.medrepro("upgrade")[1]


def test_its_pack_replays_whole(project, tmp_path):
    assert replayed(project.folder.with_name("old.zip"), tmp_path) is None
    assert f"{len(project.numbers)} of {len(project.numbers)} numbers match" in project.capture.readouterr().out


@pytest.mark.parametrize("clone", [False, True])
def test_before_the_upgrade_it_is_verified_and_audited_by_the_installed_code(project, clone):
    if clone:
        as_in_a_clone()
    status, said = project.medrepro("verify")
    assert (status, said.startswith("Verified")) == (0, True)
    found = project.json("audit", "stagewise/small/rad/baseline/accuracy")
    assert (found["matches"], found["moved_on"], found["unchecked"], found["code"]["version"]) == (
        True,
        [],
        [],
        "0.1.0",
    )


def test_a_changed_copy_of_the_code_is_named_and_runs_only_with_the_flag(project):
    project.edit("stages/__init__.py", "open('ran', 'w').close()\n")
    command = [Path(sys.executable).with_name("medrepro"), "verify"]
    assert "what the study's changes to medrepro 0.1.0 do (stages/__init__.py)" in project.command(*command).stdout
    assert not Path("ran").exists()
    project.command(*command, "--help", "--run-study-code")
    assert not Path("ran").exists()
    project.command(*command, "--run-study-code")
    assert Path("ran").exists()


def test_no_stored_reply_is_asked_for_again_without_consent(project, monkeypatch):
    fix = Fix(revision=2, summary="It lost the last token.", affects=lambda entry: entry.id == "example/big")
    monkeypatch.setitem(ENGINES, "transformers", replace(ENGINES["transformers"], fixes=[fix]))
    before = {name: Path(name).read_bytes() for name in files_in(project.folder) if not name.startswith(".dvc/")}
    with pytest.raises(MedreproError, match=r"Nothing was changed\. To agree, run `medrepro upgrade --yes`"):
        project.medrepro("upgrade")
    said = project.capture.readouterr().out
    assert "big: its engine was mended. It lost the last token." in said
    assert "The next run makes about" in said
    assert project.medrepro("upgrade", "--dry-run", "--yes")[0] == 0
    assert {name: Path(name).read_bytes() for name in before} == before
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert "is now at medrepro" in project.medrepro("upgrade")[1]


def test_nothing_of_the_users_is_deleted(project):
    mine = {"stages/traps/labeller.py": "# mine\n", "docs/notes.md": "Mine", "README.md": "Mine", "reports/mine.R": "1"}
    for file, text in (mine | {"medrepro/__init__.py": "# mine\n"}).items():
        project.edit(file, text)
    project.edit("dvc.yaml", "\n  mine:\n    cmd: Rscript reports/mine.R\n")
    before = {name: Path(name).read_bytes() for name in (*mine, "dvc.yaml", "medrepro/__init__.py")}
    with pytest.raises(MedreproError, match="Nothing was changed"):
        project.medrepro("upgrade")
    assert (
        "Your stages/traps/labeller.py is left untouched, and no longer runs" in project.medrepro("upgrade", "--yes")[1]
    )
    assert {name: Path(name if name in mine else f"{name}.before-upgrade").read_bytes() for name in before} == before
    assert YAML().load(Path("dvc.yaml"))["stages"]["mine"] == {"cmd": "Rscript reports/mine.R"}
    assert not Path("medrepro/__init__.py").exists()  # Python would import it in place of the installed package


def test_an_upgrade_that_was_cut_short_is_finished_by_the_next(project):
    with patch("medrepro.cli.upgrade.copy_in", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        project.medrepro("upgrade")
    with patch("medrepro.cli.upgrade.pipeline_text", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        project.medrepro("upgrade")
    assert "makes no call" in project.medrepro("upgrade")[1]
    assert (Path("medrepro").exists(), "python -m stages" in Path("dvc.yaml").read_text()) == (False, False)
    Path("medrepro-version.txt").write_text("99.0\n")
    with pytest.raises(MedreproError, match="later than the installed"):
        project.medrepro("upgrade")


def test_an_added_protocol_is_named_and_stops_the_upgrade_until_it_is_rewritten(project):
    shutil.copytree("docs/yesno", "stages/yesno")
    project.params["yesno"] = {"models": ["small"], "datasets": ["rad"]}
    with pytest.raises(
        MedreproError, match=r"(?s)Nothing was changed.*stages/yesno .* Write it as protocols/yesno\.py"
    ):
        project.medrepro("upgrade", "--yes")
    write("protocols/yesno.py", PROTOCOL)
    assert "Your stages/yesno/ask.py is left untouched" in project.medrepro("upgrade", "--yes")[1]
    assert "yesno" in YAML().load(Path("dvc.yaml"))["stages"]
    assert Path("stages/yesno/wiring.py").is_file()


def test_a_study_with_an_earlier_pin_reruns_only_what_changed(project):
    project.medrepro("upgrade")
    project.repro()
    Path("medrepro-version.txt").write_text("0.1.9\n")
    said = project.medrepro("verify")[1]
    assert "the code of medrepro 0.1.9" in said
    said = project.medrepro("upgrade")[1]
    assert [line.split()[0] for line in said.split("\n\n")[1].splitlines()[2:]] == ["check"]
    assert project.repro() == (set(), [])
