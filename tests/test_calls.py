"""The driver, the reply store, and stored formats."""

import shutil
import sqlite3
import subprocess
import sys
from collections import deque
from contextlib import closing

import polars as pl
import pytest

from medrepro.calls.driver import Driver
from medrepro.calls.progress import Progress
from medrepro.calls.store import open_store
from medrepro.calls.types import Decoding, Message, Request
from medrepro.errors import MedreproError
from medrepro.files.tables import read_table, stream_table, write_table
from schemas.data import Items, Rejects
from tests.scripted import ScriptedEngine, plausible
from tests.study import ROOT


def talk(*texts):
    replies = []
    for text in texts:
        reply = yield Request((Message("user", (text,)),), Decoding(0.7, 0.9, 8), "baseline")
        replies.append(reply.text)
    return replies


def drive(path, programs, engine=None, window=4):
    with open_store(path / "store.sqlite") as store:
        driver = Driver("model", lambda: engine or pytest.fail("a model was loaded"), store, 0, window, Progress("", 0))
        return {run.name: run for run in driver.run(programs.items())}


def said(call):
    return call.request.messages[0].parts[0]


def test_follow_ups_join_the_queue_at_once_equal_requests_are_made_once_and_results_keep_their_order(tmp_path):
    queues = []

    class NewestFirst(ScriptedEngine):
        def generate(self, queue):
            while queue:
                queues.append("".join(map(said, queue)))
                yield from super().generate(deque([queue.pop()]))

    programs = {1: talk("a", "b"), 2: talk(), 3: talk("a", "d"), 4: talk("c"), 5: talk("e", "c", "f")}
    runs = drive(tmp_path, programs, NewestFirst(lambda call: said(call).upper()), window=2)
    assert ["".join(run.outcome.value) for run in runs.values()] == ["AB", "", "AD", "C", "ECF"]
    assert queues == ["ac", "ae", "af", "a", "bd", "b"]
    assert drive(tmp_path, {0: talk("e", "b")})[0].outcome.value == ["E", "B"]


SHARING = """
import os, sys
from pathlib import Path
from tests.scripted import ScriptedEngine
from tests.test_calls import drive, talk
print(flush=True), input()
runs = drive(Path(sys.argv[1]), {n: talk(str(n)) for n in range(1500)}, ScriptedEngine(lambda call: str(os.getpid())))
print([run.outcome.value for run in runs.values()])
"""


def test_two_processes_share_a_new_store_and_agree_on_every_reply(tmp_path):
    command = [sys.executable, "-c", SHARING, tmp_path]
    pair = [subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in "12"]
    for process in pair:
        process.stdout.readline()
    for process in pair:
        print(file=process.stdin, flush=True)
    first, second = (process.communicate()[0] for process in pair)
    assert [process.returncode for process in pair] == [0, 0]
    assert (
        first
        == second
        == f"{[run.outcome.value for run in drive(tmp_path, {n: talk(str(n)) for n in range(1500)}).values()]}\n"
    )


def test_a_full_disk_stops_the_stage_with_the_cause_and_loses_no_reply(study, monkeypatch):
    def cramped(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 20")
        return connection

    study.script = lambda call: plausible(call) + " " * 3000
    with monkeypatch.context() as patch, pytest.raises(MedreproError, match=r"disk is full\. Check the free space"):  # noqa: PT012
        patch.setattr(sqlite3, "connect", cramped)
        study.run()
    *stored, unstored = (call.key for call in study.calls)
    study.run()
    assert stored
    assert {call.key for call in study.calls} & {*stored, unstored} == {unstored}


def test_a_long_record_is_written_in_pieces_and_comes_out_whole(tmp_path):
    rows = [{"source_file": "f", "source_row": row, "reason": "r"} for row in range(60_001)]
    stream_table(Rejects, iter(rows), tmp_path / "rejects.parquet")
    assert read_table(Rejects, tmp_path / "rejects.parquet").to_dicts() == rows
    with pytest.raises(ValueError, match="out of order"):
        stream_table(Rejects, [*rows[:5000], rows[0]], tmp_path / "other.parquet")
    assert [path.name for path in tmp_path.iterdir()] == ["rejects.parquet"]


def test_a_seed_does_not_depend_on_position(tmp_path):
    engine = ScriptedEngine(lambda call: str(call.seed))
    alone = drive(tmp_path / "1", {0: talk("x")}, engine)[0]
    assert drive(tmp_path / "2", {0: talk("y"), 1: talk("z", "x")}, engine)[1].outcome.value[1:] == alone.outcome.value


def test_keys_and_seeds_stay_as_released(tmp_path):
    """A change here orphans every stored reply. The values are sha256sum's, of the JSON written out by hand."""
    ((call, _),) = drive(tmp_path, {0: talk("x")}, ScriptedEngine(lambda call: ""))[0].exchanges
    assert (call.seed, call.key) == (769750021, "30f76f910aca93896d94ef1790f862db")


def test_replies_of_two_chat_templates_never_mix(tmp_path):
    drive(tmp_path, {0: talk("x")}, ScriptedEngine(lambda call: "", digest="old"))
    with pytest.raises(MedreproError, match="must not mix"):
        drive(tmp_path, {0: talk("y")}, ScriptedEngine(lambda call: "", digest="new"))


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 2")
    with pytest.raises(MedreproError, match="format version 2"):
        drive(tmp_path, {})
    (tmp_path / "store.sqlite").write_text("not a database, " * 100)
    with pytest.raises(MedreproError, match=r"store\.sqlite failed"):
        drive(tmp_path, {})
    assert (tmp_path / "store.sqlite").read_text().startswith("not a database")


def test_the_artifacts_refill_an_empty_store(study):
    study.run()
    shutil.rmtree(".replies")
    study.run()
    assert not study.calls


ITEM = {"item_id": "a", "split": "test", "hub_row": None, "question": "?", "images": [], "group": "g"}


@pytest.mark.parametrize(
    "changes",
    [
        {"kind": "choice", "options": ["x", "y"], "answer": "C"},
        {"kind": "choice", "options": ["x", "y"], "answer": "x"},
        {"kind": "choice", "options": None, "answer": "A"},
        {"kind": "open", "options": None, "answer": ""},
    ],
)
def test_a_bad_table_is_not_written(tmp_path, changes):
    with pytest.raises(MedreproError, match="not a valid Items table"):
        write_table(Items, [ITEM | changes], tmp_path / "items.parquet")
    assert not list(tmp_path.iterdir())


def test_tables_are_sorted_and_checked_on_read(tmp_path):
    path = tmp_path / "rejects.parquet"
    write_table(Rejects, [{"source_file": "f", "source_row": row, "reason": "N/A"} for row in (2, 1)], path)
    frame, about = read_table(Rejects, path), pl.read_parquet_metadata(path)["medrepro"]
    assert frame.rows() == [("f", 1, "N/A"), ("f", 2, "N/A")]
    for changed, metadata, message in [
        (frame.with_columns(source_row=pl.lit(1, pl.Int64)), about, "not a valid Rejects"),
        (frame, about.replace('"format_version": 1', '"format_version": 2'), "format version 2"),
        (frame, "{}", "not a Rejects table"),
    ]:
        changed.write_parquet(path, metadata={"medrepro": metadata})
        with pytest.raises(MedreproError, match=message):
            read_table(Rejects, path)
