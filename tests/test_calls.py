"""The driver, the reply store, and stored formats."""

import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from medrepro.calls.driver import Driver
from medrepro.calls.store import open_store
from medrepro.calls.types import Decoding, Message, Request
from medrepro.errors import MedreproError
from medrepro.files.tables import read_table, write_table
from schemas.data import Items, Rejects
from tests.scripted import ScriptedEngine


def talk(*texts):
    replies = []
    for text in texts:
        reply = yield Request((Message("user", (text,)),), Decoding(0.7, 0.9, 8), "baseline")
        replies.append(reply.text)
    return replies


def drive(path, programs, engine=None, window=4):
    with open_store(path / "store.sqlite") as store:
        return Driver("model", lambda: engine or pytest.fail("a model was loaded"), store, 0, window).run(
            programs, "", 0
        )


def test_programs_step_together_in_bounded_batches_and_equal_requests_are_made_once(tmp_path):
    batches = []

    class Backwards(ScriptedEngine):
        def generate(self, calls):
            batches.append([call.request.messages[0].parts[0] for call in calls])
            return super().generate(calls[::-1])

    programs = {1: talk("a", "b"), 2: talk(), 3: talk("c"), 4: talk("a", "d"), 5: talk("e", "c")}
    outcomes = drive(tmp_path, programs, Backwards(lambda call: call.request.messages[0].parts[0].upper()), window=3)
    assert [outcome.value for outcome in outcomes.values()] == [["A", "B"], [], ["C"], ["A", "D"], ["E", "C"]]
    assert batches == [["a", "c"], ["b", "d", "e"]]
    assert drive(tmp_path, {0: talk("e", "b")})[0].value == ["E", "B"]


def test_a_seed_does_not_depend_on_position(tmp_path):
    engine = ScriptedEngine(lambda call: str(call.seed))
    alone = drive(tmp_path / "1", {0: talk("x")}, engine)[0]
    assert drive(tmp_path / "2", {0: talk("y"), 1: talk("z", "x")}, engine)[1].value[1:] == alone.value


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
