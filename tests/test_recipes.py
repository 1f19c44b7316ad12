"""The recipes of docs/contributing.md, followed in a copy of the project."""

import re
import sys

from medrepro.cli.init import copy_in
from medrepro.files.resources import PACKAGES
from tests.project import Project
from tests.study import ROOT

READER = """
from stages.ingest.rows import ImageFile, Row

def read(settings, folder):
    for number, path in enumerate(sorted(folder.rglob("*.png"))):
        image = ImageFile(path.name, path.read_bytes)
        yield Row(path.name, number, path.stem, "test", f"Is finding {number} present?", "yes", [image])
"""
STAGE = """
from medrepro.calls.types import Decoding, Message, Request
from medrepro.pipeline import paths
from medrepro.pipeline.calling import run_programs
from medrepro.pipeline.cases import read_cases
from medrepro.pipeline.evidence import Number, Observation, write_evidence
from schemas.replies import CallSettings

def ask(case):
    reply = yield Request((Message("user", (case.question.text,)),), Decoding(0.0, 1.0, 8), "brevity")
    return len(reply.text) < 3

def run(dataset, model):
    cases, out = read_cases(dataset), paths.run_folder("brevity", dataset, model, "brevity")
    programs = {(item_id, "ask"): ask(case) for item_id, case in cases.items()}
    ends = run_programs(CallSettings.read(paths.settings("brevity", model)), programs, out / "replies.parquet", 10)
    items = {item_id: Observation("ok", end.value, end.keys) for (item_id, _), end in ends.items()}
    write_evidence([Number("all", "short", items)], {item_id: item_id for item_id in cases}, None, out)
"""
# In a process of its own, since protocols are found on import.
SESSION = """
from medrepro.cli.run import prepare
from tests.locked import repro_here
from tests.scripted import ScriptedEngine, number_of

prepare()
repro_here(lambda _: ScriptedEngine(lambda call: "No" if number_of(call.request) < 3 else "Yes"), "score")
"""


def test_a_source_and_a_protocol_are_each_one_folders_work(tmp_path):
    project = Project(tmp_path)
    for name in PACKAGES:
        copy_in(name, project.folder)
    (declaration,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/contributing.md").read_text(), re.DOTALL)
    manifest = "{title: Mine, reader: 'stages.ingest.mine:read', licence: CC0, access: open, citation: '', note: ''}"
    files = {"ingest/sources/mine.yaml": manifest, "ingest/mine.py": READER}
    for name, text in (
        files | {"brevity/__init__.py": "", "brevity/ask.py": STAGE, "brevity/protocol.py": declaration}
    ).items():
        (project.folder / "stages" / name).parent.mkdir(exist_ok=True)
        (project.folder / "stages" / name).write_text(text)
    (project.folder / ".dvc/config.local").write_text("[core]\nno_scm = true\n")
    project.params["datasets"]["rad"]["source"], project.params["brevity"] = "mine", {}
    project.only("brevity")

    done = project.command(sys.executable, "-c", SESSION)
    assert done.returncode == 0, done.stderr
    assert project.table("data/rad/items")["item_id"].to_list() == list("0123456789")
    assert project.value("all", "short") == 3 / 10
