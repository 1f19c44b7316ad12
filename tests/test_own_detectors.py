"""Detectors beyond the paper's: ours, and those in a study's own files."""

import json
import math
import re
from pathlib import Path

import polars as pl
import pytest

from medrepro.detectors import logprob_sd
from medrepro.errors import MedreproError
from medrepro.study import check
from medrepro.study.protocols import read_params
from schemas.detection import DetectionParams
from stages.detection.own import own_detectors
from tests.scripted import number_of
from tests.test_detection import SERVED, detection, scores  # noqa: F401

DOCUMENTED = re.search(r"# mine\.py\n(.*?)```", (Path(__file__).parents[1] / "docs/detection.md").read_text(), re.S)[1]


@pytest.fixture
def mine(detection):  # noqa: F811
    detection.detection["detectors"] = ["avgprob", "mine.py:score"]
    Path("mine.py").write_text(DOCUMENTED)
    return detection


def test_logprob_sd_is_the_population_sd():
    assert logprob_sd([-2, -4, -4, -4, -5, -5, -7, -9]) == 2
    assert [logprob_sd(values) for values in ([], [-3], [-0.1] * 3, [-1, -math.inf])] == [None, 0, 0, math.inf]
    with pytest.raises(ValueError, match="logits"):
        logprob_sd([0.5, 0.5])


def test_logprob_sd_makes_no_call_and_is_marked(mine):
    mine.detection["detectors"] = ["avgprob"]
    mine.run()
    mine.detection["detectors"] = ["avgprob", "logprob-sd"]
    mine.run()
    assert mine.calls == []
    assert [scores(mine, item)["logprob-sd"] for item in ("qid-0000", "qid-0001")] == [0, 1]
    assert "| Log-probability SD (ours) | " in mine.report()[1]


def test_the_documented_detector_gets_samples_numbers_and_a_marked_row(mine):
    mine.detection["nli"] = None
    mine.run()
    assert [scores(mine, item)["own-mine.score"] for item in ("qid-0000", "qid-0001")] == [0, 0.5]
    assert [mine.value("own-mine.score", metric) for metric in ("auc", "calls", "nli_pairs")] == [1, 3, 0]
    assert len(mine.requests("clean")) == 16
    markdown = mine.report(figures=True)[1]
    assert "| mine.score (this study's own) | " in markdown
    assert "2 samples per question (temperature 1, top-p 0.9, at most" in markdown
    assert "detection/small/rad/own-mine.score/auc" in Path("reports/out/numbers.tex").read_text()


def test_each_parameter_gets_its_input(mine):
    Path("mine.py").write_text(
        "import json\n"
        "def score(sample_logprobs, samples, entropies, logprobs, *, text, options, question):\n"
        "    if text == 'no':\n"
        "        seen = [question, options, text, logprobs, entropies, samples, sample_logprobs]\n"
        "        with open(question[11] + '.json', 'w') as file:\n"
        "            json.dump(seen, file)\n"
        "        return 1\n"
    )
    mine.run()
    seen = json.loads(Path("1.json").read_text())
    assert seen == ["Is finding 1 present?", {}, "no", [-1, -3], [1, 2], ["no", "yes"], [[-1], [-1]]]
    assert mine.value("own-mine.score", "unscored") == 0.5


@pytest.mark.parametrize("kept", [[], ["avgprob", "rextrust"]])
def test_added_detectors_change_no_other_number(mine, monkeypatch, kept):
    model = mine.script

    def script(call):  # so that `avgprob` ranks in reverse, and the added detectors beat it
        reply = model(call)
        return reply | {"logprobs": [-9.0, -9.0]} if call.request.role == "answer" and reply["text"] == "yes" else reply

    mine.script = script
    Path("mine.py").write_text("def score(logprobs, samples):\n    logprobs.clear()\n    return samples.count('no')")
    mine.detection["detectors"] = ["mine.py:score", "logprob-sd", *kept]
    mine.run()
    assert [mine.value(name, "auc") for name in ("own-mine.score", "logprob-sd")] == [1, 1]
    others = mine.table("metrics").filter(~pl.col("condition").is_in(["own-mine.score", "logprob-sd"]))

    params = read_params(Path("params.yaml"))
    filtered = params.model_copy(update={"detection": params.detection.model_copy(update={"detectors": kept})})
    monkeypatch.setattr(check, "read_params", lambda _: filtered)
    Path("mine.py").unlink()
    mine.run()
    assert mine.calls == []
    assert mine.table("metrics").equals(others)


def test_it_is_not_called_on_an_empty_answer_or_a_lost_sample(mine):
    model = mine.script

    def script(call):
        reply, request = model(call), call.request
        if request.role == "clean" and number_of(request) == 0 and reply["text"] == "no":
            return OSError("down")
        if request.role == "answer" and number_of(request) == 1 and reply["text"] == "yes":
            return {"text": "", "logprobs": [], "entropies": []}
        return reply

    mine.script, mine.params["max_failed"] = script, 0.5
    Path("mine.py").write_text("def score(text, samples):\n    return len(''.join(samples)) / len(text)")
    mine.run()
    assert [mine.number("own-mine.score", "auc")[column] for column in ("n", "n_failed")] == [6, 1]


def test_it_is_unavailable_without_its_input_and_is_then_not_run(mine):
    mine.params["models"]["small"] = SERVED
    Path("mine.py").write_text("1 / 0\ndef score(entropies, samples): ...")
    mine.run()
    assert "gives no full-vocabulary entropies" in mine.number("own-mine.score", "auc")["undefined"]
    assert not mine.requests("clean")


def test_check_does_not_run_the_file_and_its_body_is_in_no_settings(mine):
    mine.check()
    before = {file: file.read_bytes() for file in Path("artifacts/config").rglob("*.json")}
    Path("mine.py").write_text("open('ran', 'w').close()\ndef score(text, samples): ...")
    mine.check()
    assert not Path("ran").exists()
    assert before == {file: file.read_bytes() for file in before} != {}


def test_the_files_are_known_without_existing():
    block = DetectionParams(models=[], datasets=[], detectors=["vase", "lab/a.py:f", "./avgprob.py:g"])
    assert own_detectors(block) == {"own-lab.a.f": Path("lab/a.py"), "own-avgprob.g": Path("avgprob.py")}


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        *(([entry], "inside the study") for entry in ["../a.py:f", "a/../../a.py:f", "/a.py:f", "mine.py", "é.py:f"]),
        (["a/b.py:f", "a.b.py:f"], "would both be named own-a.b.f"),
        (["avgprob", "absent.py:score"], "detection.detectors.1: absent.py is no file"),
        (["mine.py:scor"], "mine.py has no `def scor` at its top level; did you mean 'score'"),
        (["discrete-entropy"], "unknown name 'discrete-entropy'"),
        (["logprob_sd"], "did you mean 'logprob-sd'"),
    ],
)
def test_bad_entries_are_refused(mine, entries, message):
    mine.detection["detectors"] = entries
    with pytest.raises(MedreproError, match=re.escape(message)):
        mine.check()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\ndef score(text:\n", r"SyntaxError.*mine\.py, line 2"),
        ("\ndef score(logprob): ...", r"mine\.py, line 2: .*'logprob', did you mean 'logprobs'"),
        ("def score(**inputs): ...", r"mine\.py, line 1: `score` gets its inputs by name"),
        ("def score(text):\n    return 1 / (text == 'yes')", r"mine\.py, line 2, on item qid-\d+: ZeroDivisionError"),
        ("def score(text):\n    return float('nan')", r"mine\.py, line 1, on item qid-\d+: `score` returned nan"),
        ("def score(text):\n    return '1'", "`score` returned a value of type str"),
    ],
)
def test_faults_in_the_file_name_their_place(mine, source, message):
    Path("mine.py").write_text(source)
    with pytest.raises(MedreproError, match=message):
        mine.run()
