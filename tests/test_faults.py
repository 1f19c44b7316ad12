"""Faults of the authors' scripts that must not be ours. Those about shards are in test_ingest.py."""

import json
from dataclasses import replace

import pytest

from medrepro.calls.question import Question
from medrepro.errors import MedreproError
from medrepro.pipeline.runner import run_stage
from stages.ingest import vqa_rad
from stages.stagewise import filter, reference
from stages.stagewise.tracing import Trace
from tests.scripted import number_of, plausible, text_of, trace
from tests.study import IMAGES, release_rows, write_release


def failing(role, items):
    def script(call):
        down = call.request.role == role and number_of(call.request) in items
        return ConnectionError("the server went away") if down else plausible(call)

    return script


def test_failed_calls_stop_the_run_and_alone_are_tried_again(study):
    study.run()  # leaves numbers, which must not outlive the failure
    study.script, study.params["seed"] = failing("baseline", {2, 4}), 1
    with pytest.raises(MedreproError, match=r"(?s)2 of 10.*qid-0002.*server went away.*qid-0004.*max_failed"):
        study.run()
    with pytest.raises(MedreproError, match=r"^2 of 10"):
        run_stage("stagewise.trace", "rad", "small")
    assert not (study.folder / "artifacts/metrics.parquet").exists()
    study.script = plausible
    study.run()
    assert [number_of(request) for request in study.requests("baseline")] == [2, 4]
    assert not study.requests("reference")


def test_tolerated_failures_leave_n_in_both_arms_and_are_never_wrong_or_hallucinated(study):
    def script(call):
        down = {"baseline": 1, "rep-v": 2}.get(call.request.role) == number_of(call.request)
        return OSError("down") if down else plausible(call) if call.request.role == "judge" else trace()

    study.script, study.params["max_failed"] = script, 0.1
    study.run()
    expected = {
        ("baseline", "accuracy"): (1, 9, 1),
        ("rep-v", "accuracy"): (1, 9, 1),
        ("rep-v", "delta_accuracy"): (0, 8, 2),
        ("rep-v", "break"): (0, 8, 2),
        ("rep-v", "h_k"): (0, 9, 1),
        ("rep-k", "h_v"): (0, 9, 1),
        ("rep-vk", "accuracy"): (1, 10, 0),
    }
    for name, counts in expected.items():
        assert tuple(study.number(*name)[column] for column in ("value", "n", "n_failed")) == counts, name
    assert "n=8, 2 failed" in study.report()[1]


@pytest.mark.parametrize("verdict", ["Looks fine to me.", '{"hallucinated": 2, "reason": "x"}', OSError("down")])
def test_a_broken_stage_judge_is_an_error_and_is_asked_afresh_next_time(study, verdict):
    study.script = lambda call: verdict if "<candidate>" in text_of(call.request) else plausible(call)
    with pytest.raises(MedreproError, match="30 of 70 tasks failed"):
        study.run()
    record = study.table("runs/stagewise/rad/small/judge/replies").filter(status="failed")
    assert set(record["text"]) == {verdict if isinstance(verdict, str) else None}
    study.script = plausible
    study.run()
    assert study.value("rep-k", "h_v") == 0
    assert {request.attempt for request in study.requests("judge")} == {0}


def test_a_stage_in_which_everything_fails_stops_early_unless_that_is_tolerated(study):
    write_release(study.source, release_rows(100))
    study.script = lambda call: OSError("stuck")
    with pytest.raises(MedreproError, match=r"32 tasks in a row failed.*stuck"):
        study.run()
    assert len(study.calls) == 32
    study.params["max_failed"] = 1
    study.run()
    assert len(study.calls) == 100


def test_an_unreadable_verdict_is_asked_again_with_a_reminder_and_only_once(study):
    study.script = lambda call: "Hmm." if (call.request.role, call.request.attempt) == ("judge", 0) else plausible(call)
    study.run()
    reminded = {(request.attempt, "could not be read" in text_of(request)) for request in study.requests("judge")}
    assert reminded == {(0, False), (1, True)}
    study.run()
    assert not study.calls


def test_given_stages_cannot_be_overwritten_or_extended(study):
    def script(call):
        if call.request.role == "rep-vk":
            return "Sure, going on.\n" + trace(visual="my own findings", knowledge="my own facts")
        return trace() if call.request.role != "judge" else plausible(call)

    study.script = script
    study.run()
    rows = study.table("runs/stagewise/rad/small/intervene/traces").filter(condition="rep-vk")
    assert set(rows.select("visual", "knowledge", "repeats").rows()) == {
        ("sound visual text", "sound knowledge text", 2)
    }
    assert study.value("rep-vk", "repeats") == 1


def test_a_missing_source_image_stops_before_any_call(study):
    (study.source / IMAGES / "3.png").unlink()
    with pytest.raises(MedreproError, match=r"row 3: the image is missing .*3\.png"):
        study.run()
    assert not study.calls


def test_a_missing_ingested_image_stops_before_any_call(study):
    study.ingest()
    next((study.folder / "artifacts/data/rad/images").iterdir()).unlink()
    with pytest.raises(MedreproError, match=r"The image artifacts/data/rad/images/.* is missing"):
        reference.run("rad")
    assert not study.calls


def test_resume_follows_content_not_ids(study):
    study.run()
    rows = release_rows(10)
    rows[2]["question"] = "Is finding 3 gone?"
    rows[5]["qid"] = 60
    write_release(study.source, rows)
    (study.source / IMAGES / "4.png").write_bytes((study.source / IMAGES / "9.png").read_bytes())
    study.run()
    assert {number_of(call.request) for call in study.calls} == {3, 5}


@pytest.mark.parametrize(
    ("change", "repeated"),
    [
        ({"revision": "b" * 40}, True),
        ({"dtype": "bfloat16"}, True),
        ({"processor": {"size": 3}}, True),
        ({"batch_size": 3, "device": "cpu"}, False),
    ],
)
def test_resume_follows_the_model(study, change, repeated):
    study.run()
    study.params["models"]["small"] |= change
    study.run()
    assert len(study.requests("baseline")) == (10 if repeated else 0)
    assert not study.requests("reference")


def test_resume_follows_decoding_settings(study):
    study.run()
    study.stagewise["generation"]["top_p"] = 0.8
    study.run()
    assert len(study.requests("reference")) == len(study.requests("baseline")) == 10


def test_the_filter_has_no_fallback_when_its_judge_fails(study):
    write_release(study.source, [row | {"answer": "normal"} for row in release_rows(3)])
    study.script = lambda call: OSError("down") if call.request.role == "judge" else trace("no")
    with pytest.raises(MedreproError, match="3 of 3 tasks failed"):
        study.run()
    study.params["max_failed"] = 1
    study.run()
    kept = study.number("funnel", "kept", "references")
    assert (kept["value"], kept["n_failed"], kept["undefined"]) == (None, 3, "every item failed")


@pytest.mark.parametrize(
    ("answer", "accepted"),
    [("A", True), ("A. A cyst", True), ("A)", True), ("A: A cyst", True), ("A mass", False), ("A. A mass", False)],
)
def test_the_filter_takes_only_a_real_letter_without_a_call(answer, accepted):
    question = Question("What is it?", "choice", {"A": "A cyst", "B": "A mass"}, "A")
    ruling = filter._without_a_call(Trace("ok", answer=answer), question, None)
    assert (ruling and ruling.label) == (accepted or None)


def test_options_are_lettered_by_position_whatever_they_start_with(study, monkeypatch):
    def with_options(source, folder, read=vqa_rad.read):
        options = ["A mass", "B. None", "C. difficile colitis"], ["A. A mass", "B. None", "C. C. difficile colitis"]
        return (replace(row, options=options[at % 2], answer="B") for at, row in enumerate(read(source, folder)))

    monkeypatch.setattr("stages.ingest.vqa_rad.read", with_options)
    study.ingest()
    reference.run("rad")
    plain, lettered = (text_of(r) for r in sorted(study.requests("reference"), key=number_of)[:2])
    assert "\nA. A mass\nB. B. None\nC. C. difficile colitis\n" in plain
    assert "\nA. A mass\nB. None\nC. C. difficile colitis\n" in lettered


def test_every_call_has_its_own_recorded_seed_which_follows_the_study_seed(study):
    study.stagewise["reference"] = "small"  # the same model and prompt, in two roles
    study.run()
    sent = {call.key: call.seed for call in study.calls}
    assert len(set(sent.values())) == len(sent)
    assert len(study.requests("baseline")) == 10
    record = study.table("runs/stagewise/rad/small/trace/replies")
    assert all(sent[key] == seed for key, seed in record.select("key", "seed").iter_rows())
    assert json.loads(record["request"][0])["decoding"] == {
        "temperature": 0.7,
        "top_p": 0.9,
        "max_tokens": 4096,
        "stop": [],
    }
    study.params["seed"] = 1
    study.run()
    assert not {call.seed for call in study.calls} & set(sent.values())


def test_the_no_op_control_shows_what_resampling_alone_does(study):
    right = {"baseline": {1, 2, 3, 4, 5}, "own-vk": {1, 2, 3, 4, 6, 7}}

    def script(call):
        role, item = call.request.role, number_of(call.request)
        if role == "judge":
            return plausible(call)
        return trace("yes" if item in right.get(role, {item}) else "no", f"{role} sees {item}", f"{role} knows {item}")

    study.script, study.stagewise["controls"] = script, {"own_stages": True}
    study.run()
    for request in study.requests("own-vk"):
        item = number_of(request)
        assert f"baseline sees {item}\n\n[Knowledge Recall]\nbaseline knows {item}\n" in text_of(request)
    values = [study.value("own-vk", metric) for metric in ("fix", "break", "delta_accuracy", "reference_gain")]
    assert values == pytest.approx([2 / 5, 1 / 5, 0.1, 0.4])
