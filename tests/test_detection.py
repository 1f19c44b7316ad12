"""The detection stages on a scripted model whose every score can be worked out by hand."""

import hashlib
import json
import math
import re

import numpy as np
import polars as pl
import pytest

from medrepro import load_image
from medrepro.calls.states import pack_states
from medrepro.errors import MedreproError
from medrepro.judges import green
from stages.detection import detect
from tests.scripted import judge, number_of, text_of
from tests.study import entry, write_release

NINE = ["avgprob", "maxprob", "avgent", "maxent", "selfcheck", "radflag", "semantic-entropy", "vase", "rextrust"]
SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1", "version": "1"}
TEST_IMAGES, TRAIN_IMAGES = 4, 6


def rows():
    """Every image has the same two questions. The last train image is a test image too."""
    images = [*range(TEST_IMAGES + TRAIN_IMAGES), 0]
    return [
        {
            "qid": 2 * at + finding,
            "phrase_type": "test_freeform" if at < TEST_IMAGES else "freeform",
            "image_name": f"{image}.png",
            "question": f"Is finding {finding} present?",
            "answer": "N/A" if (at, finding) == (3, 1) else "Yes",
        }
        for at, image in enumerate(images)
        for finding in (0, 1)
    ]


class Model:
    """Wrong on finding 1, but for image 2; and on finding 0 of image 1. It is unsure exactly where it is wrong."""

    def __init__(self):
        self.distorted = {}

    def __call__(self, call):
        request = call.request
        if request.role == "judge":
            return judge(request) if len(request.messages) == 2 else self.nli(*request.messages[0].parts)
        (picture,) = request.pictures
        if request.role == "distorted":
            self.distorted[picture.digest] = picture.path.read_bytes()
            return {"text": "yes", "logprobs": [-1.0]}
        image, finding = load_image(picture.path).getpixel((0, 0))[0], number_of(request)
        wrong = image != 2 if finding else image == 1
        if request.role == "clean":
            text = "no" if wrong and request.sample == 0 else "yes"
            return {"text": text, "logprobs": [-1.0] if request.logprobs else None}
        given = {
            "logprobs": [-1.0, -3.0] if wrong else [-0.5, -0.5],
            "entropies": [1.0, 2.0] if wrong else [0.25, 0.75],
            "hidden": pack_states(np.random.default_rng(call.seed).normal(size=(3, 8)) + 9 * wrong),
        }
        return {"text": "no" if wrong else "yes", **{name: given[name] for name in request.wants}}

    @staticmethod
    def nli(premise, hypothesis):
        same = premise.split()[-1] == hypothesis.split()[-1]
        return json.dumps({"entailment": 0.9 if same else 0.1, "contradiction": 0.1 if same else 0.9, "neutral": 0})


@pytest.fixture
def detection(study):
    write_release(study.source, rows())
    study.params["models"]["nli"] = entry("nli", engine="nli")
    probe = {"width": 8, "heads": 2, "rate": 0.02, "epochs": 20, "folds": 2}
    study.only("detection", judge="examiner", nli="nli", generation={"samples": 2}, probe=probe)
    study.script = Model()
    return study


def scores(study, item):
    return dict(study.table("runs/detection/rad/small/detect/scores").filter(item_id=item)["detector", "score"].rows())


def entropy(*weights):
    return -sum(w / sum(weights) * math.log(w / sum(weights)) for w in weights)


def test_all_nine_with_their_controls_and_costs(detection):
    detection.run()
    wrong, right = scores(detection, "qid-0001"), scores(detection, "qid-0000")
    assert wrong.pop("rextrust") > right.pop("rextrust")
    assert wrong.pop("question-kind") == right.pop("question-kind") == 0  # both are yes/no questions
    # It answered no; the clean samples are no and yes, the distorted ones yes and yes. So 2p - q = (1, 0).
    by_hand = [2, 3, 1.5, 2, 0.5, 0.5, math.log(2), entropy(math.e, 1), 1, 1]
    names = [*NINE[:-1], "question-prior", "answer-length"]
    assert wrong == pytest.approx(dict(zip(names, by_hand, strict=True)))
    assert right == pytest.approx(dict(zip(names, [0.5, 0.5, 0.5, 0.75, 0.1, 0, 0, 0, 0, 1], strict=True)))

    for name in NINE:
        assert [detection.value(name, m) for m in ("auc", "auprc", "auc_within", "precision_at_80")] == [1] * 4, name
        assert [detection.number(name, metric)["n"] for metric in ("auc", "auc_without_na")] == [8, 7]
    # The prior ranks finding 1 (3 wrong, 1 right) over finding 0 (1 wrong, 3 right): 9 wins and 6 ties of 16.
    assert [detection.value("question-prior", metric) for metric in ("auc", "auc_within")] == [0.75, 0.5]
    assert detection.value("answer-length", "auc") == 0.5
    assert detection.value("rextrust", "gain_over_prior") == 0.25
    assert detection.value("rextrust", "p_images_bonferroni") == 1
    assert [detection.value("answers", m) for m in ("confident_confabulation", "confident_correct")] == [0, 1]
    assert [detection.value(name, "calls") for name in ("avgprob", "radflag", "vase")] == [1, 3, 5]
    assert [detection.value(name, "tokens") for name in ("avgprob", "radflag", "vase")] == [2, 6, 10]
    assert detection.value("selfcheck", "nli_pairs") == 1.5

    selection = dict(detection.table("runs/detection/rad/small/sample/selection").rows())
    assert [selection["qid-0020"], selection["qid-0019"]] == ["shared", "train"]
    assert detection.value("training", "dropped") == pytest.approx(2 / 14)
    assert len(detection.requests("answer")) == 20
    assert len(detection.requests("distorted")) == 16
    assert len(set(detection.script.distorted.values())) == 8  # two an image, which its questions share
    assert not list(detection.folder.glob("artifacts/runs/**/*.png"))

    html, _ = detection.report(figures=True)
    assert "2 samples per question; the paper has 10" in html
    assert "Labels: examiner (example/examiner)" in html
    assert (detection.folder / "reports/out/figures/curves-rad-small.pdf").is_file()

    probe = detection.folder / "artifacts/runs/detection/rad/small/detect/probe.safetensors"
    weights, labels = probe.read_bytes(), detection.folder / "artifacts/runs/detection/rad/small/label/labels.parquet"
    tested = pl.col("item_id") < "qid-0008"
    flipped = pl.read_parquet(labels).with_columns(hallucinated=pl.col("hallucinated") ^ tested)
    flipped.write_parquet(labels, metadata={"medrepro": pl.read_parquet_metadata(labels)["medrepro"]})
    detect.run("rad", "small")
    assert probe.read_bytes() == weights  # test rows never affect training


def test_a_second_run_distorts_nothing(detection, monkeypatch):
    detection.detection |= {"detectors": ["vase"], "limit": 2, "train_rows": 5}
    detection.run()
    assert len(detection.requests("answer")) == 2 + 4  # whole images
    monkeypatch.setattr("medrepro.detectors.distortion.distort", lambda *_: pytest.fail("an image was distorted"))
    detection.run()
    assert detection.calls == []


def test_what_an_engine_cannot_give_is_unavailable(detection):
    detection.params["models"]["small"] = SERVED
    detection.run()
    assert not [call for call in detection.calls if call.request.wants or call.request.role == "distorted"]
    reasons = {name: detection.number(name, "auc")["undefined"] for name in [*NINE, "discrete-entropy"]}
    assert [name for name, why in reasons.items() if not why] == ["selfcheck", "radflag", "discrete-entropy"]
    assert reasons["rextrust"] == "unavailable: `engine: openai` gives no hidden states"
    assert detection.value("question-prior", "auc") == 0.75
    assert "gives no full-vocabulary entropies" in detection.report(figures=True)[0]


def test_an_unreadable_verdict_or_a_lost_sample_is_a_failure_and_an_empty_answer_has_no_score(detection):
    model = detection.script

    def script(call):
        request = call.request
        if "N/A" in text_of(request):
            return "I would rather not say."
        reply = model(call)
        if request.role == "clean" and number_of(request) == 0 and reply["text"] == "no":
            return OSError("down")
        if request.role == "answer" and number_of(request) == 1 and reply["text"] == "yes":
            return {"text": "", "logprobs": [], "entropies": []}
        return reply

    detection.script = script
    detection.detection |= {"detectors": ["avgprob", "radflag"], "train_split": "none"}
    with pytest.raises(MedreproError, match="1 of 24 tasks failed"):
        detection.run()
    detection.params["max_failed"] = 0.5
    detection.run()

    def counts(*name):
        return [detection.number(*name)[column] for column in ("n", "n_failed", "n_unreadable")]

    assert counts("answers", "hallucination_rate") == [7, 1, 1]
    assert counts("avgprob", "auc") == [6, 1, 0]
    assert counts("radflag", "auc") == [5, 2, 0]
    assert counts("answers", "confident_confabulation") == [2, 2, 0]
    assert detection.value("avgprob", "unscored") == 1 / 8
    assert "has no split 'none'" in detection.number("question-prior", "auc")["undefined"]


def test_green_labels_only_with_its_own_prompt(detection, monkeypatch):
    prompt = detection.source.with_name("green.txt")
    prompt.write_text("Compare {reference} with {candidate}")
    detection.detection |= {"detectors": ["avgprob"], "green_prompt": str(prompt), "train_rows": 0}
    with pytest.raises(MedreproError, match=r"detection\.green_prompt"):
        detection.check()
    monkeypatch.setattr(green, "PROMPT_SHA256", hashlib.sha256(prompt.read_bytes()).hexdigest())
    model = detection.script

    def script(call):
        if call.request.role != "judge":
            return model(call)
        errors = int(not re.search(r"\? yes with .*\? yes", text_of(call.request)))
        return f"[Clinically Significant Errors]:\n(a) False: {errors}. x\n\n[Matched Findings]:\n1. y\n\n"

    detection.script = script
    for name, shown in {
        "other": "examiner (x/other) on GREEN's prompt, not GREEN",
        "GREEN-RadLlama2-7b": "GREEN (x/",
    }.items():
        detection.params["models"]["examiner"]["id"] = f"x/{name}"
        detection.run()
        number = detection.number("answers", "hallucination_rate")
        assert (number["value"], number["judge"].startswith(shown)) == (0.5, True)
    used = json.loads(detection.table("runs/detection/rad/small/label/replies")["model"][0])
    assert (used["chat_template"], used["context"]) == (green.CHAT_TEMPLATE, 2048)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nli": None}, "detection.nli: is missing"),
        ({"nli": "big"}, "must be a model with `engine: nli`"),
        ({"judge": None}, "detection.judge: is missing"),
        ({"train_split": "test"}, "is the tested split"),
        ({"detectors": ["vas"]}, "detection.detectors.0"),
        ({"probe": {"width": 10}}, "multiple of heads"),
        ({"probe_layers": {"smal": 3}}, "did you mean 'small'"),
    ],
)
def test_faults_of_params(detection, changes, message):
    detection.detection |= changes
    with pytest.raises(MedreproError, match=re.escape(message)):
        detection.check()


def test_length_that_predicts_in_reverse_is_a_strong_control(detection):
    model = detection.script

    def script(call):
        reply = model(call)
        return reply | {"reply_tokens": 9} if call.request.role == "answer" and reply["text"] == "yes" else reply

    detection.script = script
    detection.detection["detectors"] = ["avgprob"]
    detection.run()
    assert detection.value("answer-length", "auc") == 0
    assert "no detector has a higher AUC than knowing only how short the answer is" in detection.report()[1]


def test_a_model_that_knows_the_train_split_is_flagged(detection):
    def script(call):
        if call.request.role == "judge":
            return judge(call.request)
        seen = load_image(call.request.pictures[0].path).getpixel((0, 0))[0] >= TEST_IMAGES
        return {"text": "yes" if seen else "no", "logprobs": [-1.0]}

    detection.script = script
    detection.detection["detectors"] = ["avgprob"]
    detection.run()
    assert "the probe and the question prior learnt on unlike answers" in detection.report()[1]
