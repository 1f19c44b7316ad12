"""The driver, the reply store, and stored formats."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
from collections import deque
from contextlib import closing
from unittest.mock import patch

import polars as pl
import pytest

from medrepro.calls.driver import Driver
from medrepro.calls.progress import Progress
from medrepro.calls.store import open_store
from medrepro.calls.types import Decoding, Message, Reply, Request
from medrepro.errors import MedreproError
from medrepro.files.tables import read_table, stream_table, write_table
from medrepro.pipeline import paths
from medrepro.study.refill import refill_store
from schemas.data import Items, Rejects
from schemas.replies import Replies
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
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(MedreproError, match="format version 3"):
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


def test_what_a_request_asks_for_is_in_its_key_only_when_on():
    def asked(**wants):
        content = Request((), Decoding(0.0, 1.0, 1), "baseline", **wants).content()
        return {name: content[name] for name in content.keys() - {"messages", "decoding", "role", "attempt", "sample"}}

    assert asked() == {}
    assert asked(entropies=True, hidden_layer=0) == {"entropies": True, "hidden_layer": 0}


def test_a_store_without_the_columns_for_entropies_and_states_gains_them(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as connection:
        connection.executescript("""
            CREATE TABLE models (identity PRIMARY KEY, model_digest);
            CREATE TABLE replies (key PRIMARY KEY, text, finish_reason, prompt_tokens, reply_tokens, model_digest,
                runtime, reasoning, logprobs);
            INSERT INTO replies VALUES ('old', 'Yes', 'stop', 5, 2, 'd', 'cpu', NULL, '[-0.5]');
            PRAGMA user_version = 1;""")
    new = Reply("new", "", "stop", 5, 1, "d", "cpu", logprobs=[], entropies=[], hidden=b"\0\xff")
    with open_store(tmp_path / "store.sqlite") as store:
        store.put("model", [new])
    with open_store(tmp_path / "store.sqlite") as store:
        assert store.get("old") == Reply("old", "Yes", "stop", 5, 2, "d", "cpu", logprobs=[-0.5])
        assert store.get("new") == new


def heavy_reply(n, digest="d"):
    hidden = random.Random(n).randbytes(1000) if n % 2 else None
    return Reply(f"key {n}", "Yes", "stop", 5, 2, digest, "cpu", None, [-n / 7], [n / 3] if hidden else [], hidden)


def write_record(path, digest="d"):
    """30 rows in groups of 6. Row 3 is of a failed call."""
    call = {"item_id": "a", "step": "s", "model": "m", "request": "{}", "seed": 0, "error": None, "status": "ok"}
    rows = [vars(heavy_reply(n, digest)) | call | {"turn": n} for n in range(30)]
    rows[3]["status"] = "failed"
    with patch("medrepro.files.tables._GROUP_BYTES", 3000):
        stream_table(Replies, rows, path)
    return path


def test_a_record_of_hidden_states_has_the_same_bytes_on_any_number_of_cores(tmp_path):
    code = "import sys, pathlib, tests.test_calls as t; t.write_record(pathlib.Path(sys.argv[1]))"
    threads = {"POLARS_MAX_THREADS": str(pl.thread_pool_size() + 3)}
    subprocess.run([sys.executable, "-c", code, tmp_path / "there"], cwd=ROOT, env=os.environ | threads, check=True)
    assert write_record(tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()


def test_a_refill_reads_only_the_pieces_that_the_store_lacks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_record(tmp_path / "runs/replies.parquet")
    pieces, cut = [], pl.LazyFrame.slice
    monkeypatch.setattr(pl.LazyFrame, "slice", lambda frame, *span: pieces.append(span) or cut(frame, *span))
    for forgotten, expected in [([], [0, 6, 12, 18, 24]), ([], []), (["key 7", "key 11", "key 29"], [6, 24])]:
        with open_store(paths.STORE) as store:
            store.forget(forgotten)
            pieces.clear()
            refill_store(tmp_path / "runs")
            assert pieces == [(start, 6) for start in expected]
            assert [store.get(f"key {n}") for n in range(30)] == [None if n == 3 else heavy_reply(n) for n in range(30)]


def test_a_refill_passes_over_a_damaged_record_but_not_one_of_another_chat_template(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a-replies.parquet").write_text("not Parquet")
    write_record(tmp_path / "b-replies.parquet")
    write_record(tmp_path / "c-replies.parquet", digest="other")
    with pytest.raises(MedreproError, match="must not mix"):
        refill_store(tmp_path)
    assert "warning: Cannot read" in capsys.readouterr().err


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
