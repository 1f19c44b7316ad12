"""Plain question answering on a scripted model, against values worked out by hand."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from medrepro.calls.question import Question
from medrepro.errors import MedreproError
from medrepro.stats import Sample, estimate
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from stages.qa.items import Item, other_order
from stages.qa.reading import exact_match, token_f1
from tests.scripted import judge, text_of
from tests.study import entry

OPTIONS = "ant|bee|cat"
ROWS = [  # id, options, truth, image, and the model's reply
    (1, OPTIONS, "A", "1.png", "ant"),
    (2, OPTIONS, "A", "1.png;2.png", "bee"),
    (3, OPTIONS, "B", "", "bee"),
    (4, OPTIONS, "C", "", "I cannot tell."),
    (5, "", "yes", "2.png", "Yes."),
    (6, "", "no", "", "Yes."),
    (7, "", "left lung", "", "left lung"),
    (8, "", "right upper lobe", "", "The upper lobe."),
]


def write_table(study, rows, columns=("id", "question", "options", "answer", "image")):
    folder = study.folder.parent / "ward"
    folder.mkdir(exist_ok=True)
    for shade in (1, 2):
        Image.new("RGB", (4, 4), (shade, 0, 0)).save(folder / f"{shade}.png")
    with (folder / "questions.csv").open("w", newline="") as file:
        cells = ([n, f"What about finding {n}?", options, truth, image] for n, options, truth, image, _ in rows)
        csv.writer(file).writerows([columns, *(row[: len(columns)] for row in cells)])
    study.params["datasets"] = {"ward": {"source": "table", "path": "../ward/questions.csv", "redistributable": True}}
    study.params["qa"] = {}
    study.only("qa", datasets=["ward"])


def scripted(call):
    """It knows an option by its text, and says "no" to item 5 without the image."""
    if call.request.role == "judge":
        return judge(call.request)
    number = int(re.search(r"finding (\d+)", text := text_of(call.request))[1])
    if number == 5 and not call.request.pictures:
        return "No."
    if number == 3:  # always the second letter
        return "B"
    reply = ROWS[number - 1][-1]
    return found[1] if (found := re.search(rf"^([A-C])\. {reply}$", text, re.M)) else reply


@pytest.fixture
def ward(study):
    write_table(study, ROWS)
    study.params["qa"]["judge"], study.script = "examiner", scripted
    return study


def test_each_kind_of_question_with_its_controls_and_its_report(ward):
    ward.run()

    def value(condition, metric, model="small"):
        return ward.value(condition, metric, model=model, dataset="ward")

    assert value("baseline", "accuracy") == 4 / 8
    assert [value("baseline", f"accuracy.kind.{kind}") for kind in ("choice", "yes_no", "open")] == [0.5] * 3
    assert value("baseline", "unreadable_rate") == 1 / 8
    # F1 is 2/3 for A, 2/3 for B, 0 for C, 2/3 for yes and 0 for no.
    assert value("baseline", "macro_f1") == pytest.approx(2 / 5)
    assert value("baseline", "exact_match") == 1 / 2
    assert value("baseline", "token_f1") == pytest.approx((1 + 4 / 5) / 2)
    assert value("constant", "accuracy", "floors") == (2 + 1 + 1) / 8
    assert (value("no-image", "accuracy"), value("no-image", "delta_accuracy")) == pytest.approx((1 / 3, -1 / 3))
    second = ward.table("runs/qa/ward/small/qa/answers").filter(item_id="3", condition="shuffled")["order"][0][1]
    assert value("shuffled", "accuracy") == (1 + (second == "B")) / 4
    assert value("shuffled", "same_answer") == (2 + (second == "B")) / 4
    assert (len(ward.requests("qa")), len(ward.requests("judge"))) == (8 + 3 + 4, 3 - 1)
    assert max(len(request.pictures) for request in ward.requests("qa")) == 2
    assert ward.table("metrics").filter(id="profile/small/average/medical_qa/score")["value"][0] == 4 / 8
    html, markdown = ward.report()
    assert "5 of 8 items have no image" in markdown
    assert "Best constant answer" in markdown
    assert "The upper lobe." in html
    ward.run()
    assert not ward.calls


def test_plan_counts_the_calls_of_the_model_and_at_most_those_of_the_judge(ward):
    ward.ingest()
    params = read_params(Path("params.yaml"))
    forecast = dry_run(params, stage_settings(params, resolved_models(params)), ["ward"])
    assert {work.model: work.needed for work in forecast.workloads} == {"small": 15, "examiner": 2}


def test_open_questions_without_a_judge_are_refused_before_any_call(ward):
    del ward.params["qa"]["judge"]
    with pytest.raises(MedreproError, match=r"2 open questions.*qa\.judge"):
        ward.run()
    assert not ward.calls


def test_an_nli_judge_and_a_reasoning_prompt(ward):
    ward.params["models"]["examiner"] = entry("examiner", engine="nli")
    ward.params["qa"] |= {"prompt": "reasoning", "controls": {"no_image": False, "shuffled": False}}

    def reasoning(call):
        if call.request.role == "judge":
            return json.dumps({"entailment": 0.9, "contradiction": 0.1})
        if "finding 7" in text_of(call.request):
            return {"text": "It may be the left lung", "finish_reason": "length"}
        return f"Let me see.\n**Answer:** {scripted(call)}"

    ward.script = reasoning
    ward.run()
    assert "step by step" in text_of(ward.requests("qa")[0])
    assert [request.messages[0].parts[0] for request in ward.requests("judge")] == ["The answer is the upper lobe."]
    assert ward.value("baseline", "accuracy", dataset="ward") == 4 / 8
    assert ward.value("baseline", "truncated_rate", dataset="ward") == 1 / 8


def test_a_failed_call_is_in_no_denominator_even_as_published(study):
    write_table(study, ROWS[:4], ("id", "question", "options", "answer"))
    study.params["max_failed"] = 0.5
    study.params["qa"]["as_published"] = {"unreadable": "C"}
    study.script = lambda call: OSError("down") if "finding 2" in text_of(call.request) else scripted(call)
    study.run()
    for metric, value in {"accuracy": 2 / 3, "accuracy_as_published": 1}.items():
        number = study.number("baseline", metric, dataset="ward")
        assert (number["value"], number["n"], number["n_failed"], number["n_clusters"]) == (value, 3, 1, 3)


def test_a_protocol_that_needs_images_still_rejects_a_row_without_one(ward):
    ward.traps.update(models=["small"], datasets=["ward"])
    with pytest.raises(MedreproError, match="the row has no image"):
        ward.ingest()


@pytest.mark.parametrize("context", [True, False])
def test_a_question_about_a_study_is_shown_with_its_abstract_unless_told_not_to(study, context):
    study.params |= {"datasets": {"s": {"source": "study-sample"}}, "qa": {}}
    study.only("qa", datasets=["s"], context=context, controls={"shuffled": False})
    study.script = lambda _: "yes"
    study.run()
    items, passage = study.table("data/s/items").filter(split="test"), study.table("data/s/corpus")["text"]
    assert study.value("baseline", "accuracy", dataset="s") == pytest.approx((items["answer"] == "yes").mean())
    assert all(any(text in text_of(request) for text in passage) == context for request in study.requests("qa"))
    assert "B: no" in study.report()[0]


@pytest.mark.parametrize(
    ("question", "last", "moves"),
    [
        ("Which?", "Vitamin A and zinc", True),
        ("Which?", "Below the knee", True),
        ("Which?", "All of the above", False),
        ("Which?", "Both a and b", False),
        ("Which?", "A & B", False),
        ("Which? (A) x (B) y (C) z", "z", False),
    ],
)
def test_options_that_depend_on_their_order_are_not_shuffled(question, last, moves):
    item = Item(item_id="1", group="", question=Question(question, "choice", {"A": "x", "B": "y", "C": last}, "A"))
    orders = {other_order(item, seed) for seed in range(40)}
    assert orders == ({"ACB", "BAC", "BCA", "CAB", "CBA"} if moves else {None})


@pytest.mark.parametrize(
    ("given", "truth", "same", "f1"),
    [
        ("The X-ray.", "x ray", True, 1),
        ("hepatitis", "Hepatitis A", False, 2 / 3),
        ("ER+", "ER-", False, 1 / 2),
        ("2.5 cm", "25 cm", False, 1 / 2),
        ("左肺", "右肺", False, 1 / 2),
        ("", "lung", False, 0),
    ],
)
def test_overlap_of_open_answers(given, truth, same, f1):
    assert (exact_match(given, truth), token_f1(given, truth)) == (same, pytest.approx(f1))


def test_a_macro_mean_of_two_parts_is_the_balanced_mean():
    columns = {
        "truth": np.ones(9),
        "value": np.array([1.0, 0, 1, 1, 0, 0, 0, 1, 0]),
        "parts": np.repeat([0, 1], [4, 5]),
    }
    macro, balanced = (estimate([Sample(name, np.arange(9), **columns)], 0) for name in ("macro", "balanced"))
    assert macro == balanced
    assert macro.value == pytest.approx((3 / 4 + 1 / 5) / 2)
