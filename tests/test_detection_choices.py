"""Choices of the detection protocol that leave its numbers plausible when they are made wrongly."""

import json

import numpy as np
import pytest

from medrepro.calls.states import pack_states
from tests.scripted import judge, number_of
from tests.study import entry, release_rows, write_release


def on_items(study, tested, trained, **settings):
    """Items count from 1, each on its own image, and the true answer is always yes."""
    rows = release_rows(tested + trained)
    write_release(study.source, rows[:tested] + [row | {"phrase_type": "freeform"} for row in rows[tested:]])
    study.params["models"]["nli"] = entry("nli", engine="nli")
    study.only("detection", judge="examiner", nli="nli", **settings)


def judged(request):
    if len(request.messages) == 2:
        return judge(request)
    premise, hypothesis = request.messages[0].parts
    same = premise.split()[-1] == hypothesis.split()[-1]
    return json.dumps({"entailment": 0.9 if same else 0.1, "contradiction": 0.1 if same else 0.9, "neutral": 0})


# Even doubt has the higher mean surprise (2 against 0.75), and one spike the higher maximum (3 against 2).
EVEN, SPIKE = [-2.0] * 4, [-3.0, 0.0, 0.0, 0.0]


@pytest.mark.parametrize(
    ("if_wrong", "if_right", "best", "worst"),
    [(EVEN, SPIKE, "avgprob", "maxprob"), (SPIKE, EVEN, "maxprob", "avgprob")],
)
def test_the_probe_is_compared_with_the_best_other_detector(study, if_wrong, if_right, best, worst):
    def script(call):
        if (request := call.request).role == "judge":
            return judged(request)
        wrong = number_of(request) % 3 == 0
        given = {
            "logprobs": if_wrong if wrong else if_right,
            "entropies": [1.0] * 4,
            "hidden": pack_states(np.random.default_rng(call.seed).normal(size=(4, 8)) + 9 * wrong),
        }
        return {"text": "no" if wrong else "yes", **{name: given[name] for name in request.wants}}

    probe = {"width": 8, "heads": 2, "rate": 0.02, "epochs": 20, "folds": 2}
    on_items(study, 8, 12, detectors=["avgprob", "maxprob", "rextrust"], probe=probe)
    study.script = script
    study.run()
    assert [study.value(name, "auc") for name in ("rextrust", best, worst)] == [1, 1, 0]
    gains = study.table("metrics").filter(condition="rextrust").select("metric", "value").rows()
    assert {name: value for name, value in gains if name in ("gain_over_avgprob", "gain_over_maxprob")} == {
        f"gain_over_{best}": 0
    }
    assert [study.value("rextrust", name) for name in ("p_rows", "p_images")] == [1, 1]


def test_samples_are_drawn_with_the_studys_settings_and_the_answer_is_greedy(study):
    def script(call):
        if call.request.role == "judge":
            return judged(call.request)
        return {"text": "yes", "logprobs": [-1.0]}

    generation = {"samples": 2, "temperature": 0.3, "top_p": 0.8, "max_tokens": 17}
    on_items(study, 2, 0, detectors=["vase"], generation=generation, train_rows=0)
    study.script = script
    study.run()
    for role, expected in {"answer": (0, 1, 17), "clean": (0.3, 0.8, 17), "distorted": (0.3, 0.8, 17)}.items():
        decodings = [request.decoding for request in study.requests(role)]
        assert {(some.temperature, some.top_p, some.max_tokens) for some in decodings} == {expected}, role


def test_the_shares_that_describe_the_answers_and_the_train_split(study):
    """Items 1 to 3 are wrong. The first 0, 1, 3, 0 and 2 of each item's five samples differ from its answer."""

    def script(call):
        if (request := call.request).role == "judge":
            return judged(request)
        item = number_of(request)
        differs = request.role == "clean" and request.sample < {2: 1, 3: 3, 5: 2}.get(item, 0)
        text = "no" if (item in (1, 2, 3, 6)) != differs else "yes"
        ending = "length" if (request.role, item) == ("answer", 3) else "stop"
        return {"text": text, "logprobs": [-1.0], "finish_reason": ending}

    on_items(study, 5, 4, detectors=["radflag"], generation={"samples": 5})
    study.script = script
    study.run()
    expected = {
        ("answers", "hallucination_rate"): (3 / 5, 5, True),
        ("answers", "truncated"): (1 / 5, 5, False),
        ("answers", "identical_samples"): (2 / 5, 5, False),
        ("answers", "confident_confabulation"): (2 / 3, 3, True),
        ("answers", "confident_correct"): (1 / 2, 2, True),
        ("training", "used"): (1, 4, False),
        ("training", "dropped"): (0, 4, False),
        ("training", "hallucination_rate"): (1 / 4, 4, True),
        ("radflag", "unscored"): (0, 5, False),
        ("radflag", "calls"): (6, 5, False),
    }
    for name, (value, n, is_judged) in expected.items():
        number = study.number(*name)
        assert (number["value"], number["n"], bool(number["judge"])) == (pytest.approx(value), n, is_judged), name
