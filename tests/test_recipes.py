"""The recipes of docs/contributing.md, followed in a copy of the project."""

import re
import shutil
import sys

import pytest

from tests.project import Project
from tests.study import ROOT

ENGINE = """
from tests.scripted import ScriptedEngine, number_of

def load_engine(model):
    replies = {1: "No.", 2: "No.", 3: "Hard to say.", 4: RuntimeError("down")}
    return ScriptedEngine(lambda call: replies.get(number_of(call.request), "Yes."))
"""
# In a process of its own, since protocols are found on import.
SESSION = """
from medrepro.engines import load_engine
from medrepro.pipeline.runner import run_stage
from tests.locked import repro_here

repro_here(load_engine)
run_stage("commands.audit", "yesno/small/rad/all/accuracy")
run_stage("commands.verify")
run_stage("commands.pack", "../study.zip")
run_stage("commands.replay", "../study.zip", "../replayed")
run_stage("plan")
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, ENGINE)
    shutil.copytree(ROOT / "tests", project.folder / "tests", dirs_exist_ok=True)
    shutil.copytree(ROOT / "docs/yesno", project.folder / "stages/yesno")
    (entry,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.DOTALL)
    pipeline = (ROOT / "dvc.yaml").read_text().replace("stages/check, ", "stages/check, stages/yesno, ")
    (project.folder / "dvc.yaml").write_text(f"{pipeline}\n{entry}")
    (project.folder / ".dvc/config.local").write_text("[core]\nno_scm = true\n")
    project.params |= {"yesno": {}, "max_failed": 0.1}
    project.only("yesno")
    return project


def test_a_protocol_is_one_folder_and_its_entry(project):
    done = project.command(sys.executable, "-c", SESSION)
    assert done.returncode == 0, done.stderr

    # Of ten questions whose answer is yes, one fails. Two of the other nine get a no, and one no answer.
    number = project.number("all", "accuracy")
    assert (number["value"], number["n"], number["n_unreadable"], number["n_failed"]) == (pytest.approx(6 / 9), 9, 1, 1)
    assert re.search(r"accuracy \| 0\.67 .*n=9, 1 failed", (project.folder / "reports/out/report.md").read_text())
    assert "2 of 2 numbers match" in done.stdout
    assert "Every stage is up to date" in done.stdout


def test_its_keys_and_its_models_are_checked_like_any_others(project):
    project.params["yesno"]["max_token"] = 4
    assert "did you mean 'max_tokens'?" in project.command(sys.executable, "-m", "stages", "check").stderr

    del project.params["yesno"]["max_token"]
    project.params["datasets"]["rad"] = {"source": "medvh", "path": "../source"}
    project.params["models"]["small"] = {"engine": "openai", "id": "small", "base_url": "http://server.invalid/v1"}
    assert "add `approved_for: [rad]`" in project.command(sys.executable, "-m", "stages", "check").stderr


READER = """
from stages.ingest.rows import ImageFile, Row

def read(settings, folder):
    for number, path in enumerate(sorted(folder.rglob("*.png"))):
        image = ImageFile(path.name, path.read_bytes)
        yield Row(path.name, number, path.stem, "test", f"Is finding {number} present?", "yes", [image])
"""


def test_a_source_is_one_folders_work(project):
    ingest = project.folder / "stages/ingest"
    (ingest / "sources/mine.yaml").write_text("{title: Mine, licence: CC0, access: open, citation: '', note: ''}")
    (ingest / "mine.py").write_text(READER)
    with (ingest / "__init__.py").open("a") as file:
        file.write("from stages.ingest import mine\nREADERS['mine'] = mine.read\n")
    project.params["datasets"]["rad"]["source"] = "mine"

    done = project.command(sys.executable, "-c", "from stages import check, ingest; check.run(); ingest.run('rad')")
    assert done.returncode == 0, done.stderr
    assert project.table("data/rad/items")["item_id"].to_list() == list("0123456789")
