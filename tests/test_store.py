"""The reply store: checksums, stores of the last release, dropping a model, and a server that has moved."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from medrepro.calls.driver import Driver
from medrepro.calls.progress import Progress
from medrepro.calls.store import copy_store, open_store
from medrepro.calls.types import Reply
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from tests.scripted import ScriptedEngine
from tests.test_calls import talk

FULL = Reply("a1", "Yes é", "stop", 5, 2, "own", "cpu", "why", [-0.5], [0.25], b"\0\xff")


@pytest.fixture
def released(tmp_path):
    """The model `alone` has the replies a1 and a2. `base` and `tuned` share a digest, and have a reply to "x" each."""
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as connection:
        connection.executescript((Path(__file__).parent / "data/store-0.1.0.sql").read_text(encoding="utf-8"))
    return tmp_path / "old.sqlite"


def asked(path, identity):
    """Return the model's reply to "x", which is "new" unless it is stored."""
    with open_store(path) as store:
        driver = Driver(identity, lambda: ScriptedEngine(lambda _: "new"), store, 0, 1, Progress("", 0))
        (run,) = driver.run([(0, talk("x"))])
    return run.outcome.value[0]


def test_a_store_of_the_last_release_migrates_whole_but_not_by_being_copied(released, tmp_path):
    before = released.read_bytes()
    copy_store(released, tmp_path / "copy.sqlite")
    assert released.read_bytes() == before
    for path in (released, tmp_path / "copy.sqlite"):
        with open_store(path) as store:
            assert (store.get("a1"), store.get("a2")) == (FULL, Reply("a2", "", "empty", None, None, "own", "served"))
            assert store.damaged() == []
        assert [asked(path, name) for name in ("base", "tuned")] == ["old base", "old tuned"]


def test_no_flipped_bit_in_a_reply_passes(tmp_path):
    with open_store(tmp_path / "store.sqlite") as store:
        store.put("model", [FULL])
    whole = (tmp_path / "store.sqlite").read_bytes()
    start, end = whole.index("Yes éstop".encode()), whole.index(b"[0.25]\0\xff") + 8
    for at in range(start, end):
        flipped = bytearray(whole)
        flipped[at] ^= 1 << at % 8
        (tmp_path / "store.sqlite").write_bytes(flipped)
        with open_store(tmp_path / "store.sqlite") as store:
            assert store.damaged() == ["a1"]
            with pytest.raises(MedreproError, match=r"reply a1 does not match its checksum\. Move its folder away"):
                store.get("a1")


def test_a_flipped_bit_stops_a_study_and_the_way_out_costs_no_call(study):
    study.run()
    accuracy = study.value("baseline", "accuracy")
    paths.STORE.write_bytes(paths.STORE.read_bytes().replace(b"[Answer] no", b"[Answer] nn"))
    with pytest.raises(MedreproError, match="does not match its checksum"):
        study.run()
    paths.STORE.parent.rename("moved")
    study.run()
    assert (study.calls, study.value("baseline", "accuracy")) == ([], accuracy)


def test_a_recorded_reply_is_compared_in_the_fields_that_are_given(released):
    with open_store(released) as store:
        assert store.agrees(vars(FULL) | {"item_id": "a"})
        assert store.agrees({"key": "a1", "text": "Yes é"})
        assert store.agrees({"key": "not stored", "text": "No"})
        assert not store.agrees({"key": "a1", "text": "No"})
        assert not store.agrees(vars(FULL) | {"logprobs": [-0.6]})


def test_dropping_a_model_takes_its_old_and_new_replies_and_no_others(released):
    assert asked(released, "fresh") == "new"
    with open_store(released) as store:
        assert [store.drop(name) for name in ("alone", "fresh", "tuned")] == [2, 1, 0]
        assert "a1" not in store
        store.put("alone", [Reply("a1", "No", "stop", 1, 1, "a mended server's name", "served")])
    assert [asked(released, name) for name in ("base", "tuned")] == ["old base", "new"]
    with open_store(released) as store:
        assert store.drop("tuned") == 1


@pytest.mark.parametrize(("more", "warns"), [({}, True), ({"version": "1"}, False)])
def test_a_new_address_is_warned_of_unless_the_entry_has_a_version(study, capsys, more, warns):
    def run(url):
        study.params["models"]["small"] = {"engine": "openai", "id": "m", "base_url": url, **more}
        study.run()
        return "models.small has another base_url" in capsys.readouterr().err

    urls = ["http://127.0.0.1:1/v1", "http://127.0.0.1:1/v1/", "http://127.0.0.1:2/v1"]
    assert list(map(run, urls)) == [False, False, warns]
    assert b"127.0.0.1" not in paths.STORE.read_bytes()


def test_an_address_that_gave_no_reply_is_forgotten(tmp_path):
    with open_store(tmp_path / "store.sqlite") as store:
        assert not store.has_moved("model", "mistyped")
        assert not store.has_moved("model", "right")
        store.put("model", [FULL])
        assert [store.has_moved("model", address) for address in ("right", "other", "other")] == [False, True, True]
