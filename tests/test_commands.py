"""The commands know no protocol by name, and agree on when two numbers are the same."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from medrepro.cli import pack, replay
from medrepro.files.tables import write_table
from medrepro.packs.comparison import compare
from medrepro.pipeline import paths
from medrepro.provenance.numbers import RunId
from schemas.params import Params
from schemas.replies import Replies
from schemas.results import NAMES, Evidence, ScoreSettings
from tests.study import ROOT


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
    assert replay._resting_on(Params(datasets={}), [RunId("traps", "ward", "m")], numbers) == beyond


def test_a_reader_that_leaves_early_is_no_error(tmp_path):
    (tmp_path / paths.REPORT).mkdir(parents=True)
    (tmp_path / paths.REPORT / "index.html").touch()
    (tmp_path / paths.PARAMS).touch()
    reader, writer = os.pipe()
    os.close(reader)
    command, env = [sys.executable, "-m", "medrepro", "report"], os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=env, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
