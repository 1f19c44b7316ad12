"""`medrepro plan`'s counts and blockers. Its stale stages are tested under real DVC, in test_dvc.py."""

import json
import socket

import pytest

from medrepro.cli import plan
from medrepro.errors import MedreproError
from schemas.data import Source
from tests.scripted import judge, number_of, plausible, trace
from tests.study import IMAGES, entry

STALE = [f"{stage}@rad" for stage in ("ingest", "reference", "filter")]
STALE += [f"{stage}@rad-small" for stage in ("trace", "intervene", "judge")]
SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "UNSET_KEY"}


@pytest.fixture
def planned(study, monkeypatch, capsys):
    """Runs it, and gives {stage: (stored, needed)} and the blockers."""

    def run():
        study.save()
        capsys.readouterr()
        blockers = []
        with monkeypatch.context() as patch:
            patch.setenv("HF_HUB_OFFLINE", "0")  # so that the stage's own setting is undone afterwards
            patch.setattr(plan, "stale_stages", lambda *_: dict.fromkeys(STALE, ""))
            patch.setattr("medrepro.pipeline.calling.load_engine", lambda _: pytest.fail("a model was loaded"))
            patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
            try:
                plan.run()
            except SystemExit as stop:
                blockers = stop.code.split("\n- ")[1:]
        rows = [line.split() for line in capsys.readouterr().out.splitlines()]
        return {
            row[0].split("@")[0]: (int(row[2]), int(row[3].replace(",", "")))
            for row in rows
            if len(row) == 6 and "@" in row[0]
        }, blockers

    return run


def test_counts_before_during_and_after_a_run(study, planned):
    """Ten items: per item one reference and its verdict, then the protocol's 4 traces and 7 verdicts."""
    assert planned() == (
        {"reference": (0, 10), "filter": (0, 10), "trace": (0, 10), "intervene": (0, 30), "judge": (0, 70)},
        [],
    )
    assert [path.name for path in study.folder.iterdir()] == ["params.yaml"]

    def script(call):  # two references are wrong, and the run dies at one baseline
        role, item = call.request.role, number_of(call.request)
        if (role, item) == ("baseline", 10):
            return OSError("down")
        return trace("no" if item <= 2 else "yes") if role == "reference" else plausible(call)

    study.script = script
    with pytest.raises(MedreproError):
        study.run()
    counts, _ = planned()
    assert [counts[stage] for stage in ("reference", "filter", "trace", "intervene")] == [
        (10, 0),
        (10, 0),
        (7, 1),
        (0, 24),
    ]
    study.script, study.params["max_failed"] = lambda c: OSError() if c.request.role == "judge" else plausible(c), 1
    study.run()
    needed = planned()[0]["judge"][1]
    study.script = plausible
    study.run()
    assert needed == len(study.calls) < 8 * 7  # equal answers are judged once
    assert {needed for _, needed in planned()[0].values()} == {0}


def test_sections_count_only_the_calls_that_a_trace_still_lacks(study, planned):
    def script(call):
        if call.request.messages[-1].parts == ("Because the image shows",):
            return OSError("down")
        return judge(call.request) if call.request.role == "judge" else "three whole words"

    study.script, study.stagewise["trace_format"] = script, "sections"
    with pytest.raises(MedreproError):
        study.run()
    counts, _ = planned()
    assert [counts[stage] for stage in ("reference", "trace", "intervene")] == [(20, 20), (0, 40), (0, 70)]


def test_a_data_set_still_to_download_is_counted_from_its_manifest(study, planned):
    del study.params["datasets"]["rad"]["path"]
    study.params["models"]["small"] = entry("unpinned", revision=None)
    counts, blockers = planned()
    assert (counts["reference"], counts["judge"], blockers) == ((0, 451), (0, 451 * 7), [])


def test_every_blocker_at_once(study, planned, monkeypatch):
    (folder := study.source.with_name("llm")).mkdir()
    (folder / "model.safetensors").touch()
    (folder / "config.json").write_text(json.dumps({"architectures": ["LlamaForCausalLM"]}))
    study.params["models"] = {
        "small": {"engine": "transformers", "id": "../llm"},
        "big": entry("big", engine="vllm"),
        "examiner": SERVED,
    }
    study.params["datasets"]["rad"]["path"] = "../nowhere"
    gated = Source.named("vqa-rad").model_copy(update={"access": "terms"})
    monkeypatch.setattr(Source, "named", lambda _: gated)
    monkeypatch.setattr("medrepro.engines.needs.find_spec", lambda _: None)
    expected = [
        "there is no folder",
        "`accept: CC0-1.0`",
        "reads text only",
        "vllm is not installed",
        "UNSET_KEY is not set",
    ]
    for blocker, words in zip(planned()[1], expected, strict=True):
        assert words in blocker


def test_bad_data_is_a_blocker_and_a_key_is_none_once_the_replies_are_stored(study, planned, monkeypatch):
    study.params["models"]["examiner"] = SERVED
    assert len(planned()[1]) == 1
    with monkeypatch.context() as patch:
        patch.setenv("UNSET_KEY", "k")
        study.run()
    assert planned()[1] == []
    (study.source / IMAGES / "3.png").unlink()
    assert "1 of 10 rows were rejected" in planned()[1][0]


def test_a_large_model_in_float32_is_warned_of(study, monkeypatch, capsys):
    study.params["models"] |= {"small": entry("small-7b"), "big": entry("big-32b", dtype="bfloat16")}
    study.save()
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    monkeypatch.setattr(plan, "stale_stages", lambda *_: dict.fromkeys(STALE, ""))
    plan.run()
    (warning,) = (line for line in capsys.readouterr().out.splitlines() if "float32" in line)
    assert warning.startswith("warning: models.small: about 7 billion weights take 28 GB")
