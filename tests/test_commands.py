"""The commands know no protocol by name, and agree on when two numbers are the same."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

import stages
from medrepro.cli import pack, replay, verify
from medrepro.files.tables import write_table
from medrepro.packs.comparison import compare
from medrepro.pipeline import paths
from medrepro.provenance.numbers import RunId
from schemas.replies import Replies
from schemas.results import NAMES, Evidence, ScoreSettings
from tests.study import ROOT

OWN_TABLE = """
import pandera.polars as pa
from medrepro.files.tables import Table

class Tallies(Table):
    count: int = pa.Field(ge=0)

    class Config:
        unique = ["count"]
"""


def test_verify_knows_a_table_that_a_protocol_defines_in_its_own_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "tally").mkdir()
    (folder / "__init__.py").touch()
    (folder / "tables.py").write_text(OWN_TABLE)
    monkeypatch.setattr(stages, "__path__", [*stages.__path__, str(tmp_path)])
    good, bad = (str(tmp_path / f"{name}.parquet") for name in ("good", "bad"))
    for file, count in {good: 1, bad: -1}.items():
        about = {"medrepro": '{"table": "Tallies", "format_version": 1}'}
        pl.DataFrame({"count": [count]}).write_parquet(file, metadata=about)
    try:
        (fault,) = verify._misfits([good, bad])
    finally:
        for name in ("stages.tally", "stages.tally.tables"):
            sys.modules.pop(name, None)
    assert fault.startswith(f"{bad} does not fit its schema")


def test_a_pack_takes_a_record_of_calls_under_any_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pack, "wanted_links", lambda _: [])
    folder = Path("runs/tally/rad/small/ask")
    write_table(Replies, [], "artifacts" / folder / "calls.parquet")
    write_table(Evidence, [], "artifacts" / folder / "evidence.parquet")
    assert list(pack._row_files(SimpleNamespace(trained_on={}))) == [f"{folder}/calls.parquet"]


@pytest.mark.parametrize(("low", "equal"), [(0.123457, 1), (0.123458, 0)])
def test_a_replay_allows_a_bound_its_last_decimal_place(low, equal):
    counts = {"n": 9, "n_failed": 0, "n_unreadable": 0, "n_clusters": 9}
    number = {"id": "one", "condition": "baseline", "value": 0.5, "ci_low": 0.123456, "ci_high": 0.9, **counts}
    found = compare(pl.DataFrame([number]), pl.DataFrame([number | {"ci_low": low}]))
    assert (found.equal, len(found.different)) == (equal, 1 - equal)


def test_a_replay_leaves_unchecked_only_what_rests_on_a_withheld_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    profile = {"memory": ["traps/*/acc"], "tool_use": ["agents/*/acc"]}
    ScoreSettings(seed=0, evidence=[], profile=profile).write(paths.settings("score"))
    beyond = ["traps/m/ward/c/acc", "traps/m/average/c/acc", "profile/m/average/memory/score"]
    checked = ["traps/m/rad/c/acc", "agents/m/cases/c/acc", "profile/m/average/tool_use/score"]
    numbers = pl.DataFrame(
        [{"id": name, **dict(zip(NAMES, name.split("/"), strict=True))} for name in beyond + checked]
    )
    assert replay._resting_on([RunId("traps", "ward", "m")], numbers) == beyond


def test_a_reader_that_leaves_early_is_no_error(tmp_path):
    (tmp_path / paths.REPORT).mkdir(parents=True)
    (tmp_path / paths.REPORT / "index.html").touch()
    reader, writer = os.pipe()
    os.close(reader)
    command, env = [sys.executable, "-m", "stages", "commands.report"], os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=env, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
