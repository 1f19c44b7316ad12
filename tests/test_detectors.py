import subprocess
import sys
from itertools import product
from math import copysign, inf, log, nan
from pathlib import Path

import numpy as np
import pytest

from medrepro import detectors as d
from medrepro.detectors.consistency import cluster_probabilities
from tests.detector_oracle import oracle_cases


def near(expected):
    return pytest.approx(expected, abs=1e-9)


@oracle_cases("selfcheck_nli")
def test_selfcheck(given, expected):
    labels, odds = given["labels"], np.exp(given["logits"])
    rows = [[dict(zip(labels, pair / pair.sum(), strict=True)) for pair in row] for row in odds]
    assert d.selfcheck(rows) == near(expected["score"])
    assert [d.selfcheck([row]) for row in rows] == near(expected["sentence_scores"])


@oracle_cases("cluster")
def test_cluster(given, expected):
    assert {rule: d.cluster(given["nli"], rule) for rule in ("strict", "loose")} == expected


@oracle_cases("semantic_entropy")
def test_semantic_entropy(given, expected):
    assert list(cluster_probabilities(**given).values()) == near(expected["cluster_probs"])
    assert d.semantic_entropy(**given) == near(expected["score"])
    assert d.discrete_semantic_entropy(given["cluster_ids"]) == near(expected["discrete"])


@oracle_cases("radflag")
def test_radflag(given, expected):
    assert d.radflag(**given) == expected["score"]


@oracle_cases("vase")
def test_vase(given, expected):
    assert d.vase(**given) == near(expected["score"])


@oracle_cases("confabulation")
def test_confabulation(given, expected):
    rows = zip(given["labels"], given["agreeing"], strict=True)
    names = [d.confabulation(label, agreeing, given["n_samples"]) for label, agreeing in rows]
    assert names == expected["classes"]
    wrong = sum(given["labels"])
    assert (names.count("confident_confabulation") / wrong if wrong else None) == expected["share"]


def test_four_in_five_is_confident_at_any_count():
    for fifth in range(1, 100):
        assert d.confabulation(True, 4 * fifth, 5 * fifth) == "confident_confabulation"
        assert d.confabulation(True, 4 * fifth - 1, 5 * fifth) == "uncertain_hallucination"


@pytest.mark.parametrize(("forward", "backward"), list(product(["entailment", "neutral", "contradiction"], repeat=2)))
@pytest.mark.parametrize("rule", ["strict", "loose"])
def test_the_reverse_pair_is_asked_only_when_it_can_matter(rule, forward, backward):
    joined = {"strict": ["ee"], "loose": ["ee", "en", "ne"]}[rule]
    steps = d.clustering(2, rule)
    assert next(steps) == (0, 1)
    last = forward
    if any(pair[0] == forward[0] for pair in joined):
        assert steps.send(forward) == (1, 0)
        last = backward
    with pytest.raises(StopIteration) as end:
        steps.send(last)
    assert end.value.value == ([0, 0] if forward[0] + backward[0] in joined else [0, 1])


def test_sentences():
    assert d.sentences(" A 2.5 cm polyp.\nBleeding?  No! none ") == ["A 2.5 cm polyp.", "Bleeding?", "No!", "none"]
    assert d.sentences(" \n") == []


def test_certainty_is_a_plain_positive_zero():
    scores = [
        *(detector(np.array([0.0, -0.0, 1e-7], dtype=np.float32)) for detector in (d.avgprob, d.maxprob)),
        *(detector([-0.0, -1e-7]) for detector in (d.avgent, d.maxent)),
        d.semantic_entropy(np.array([2, 2, 2]), np.array([[-0.1], [-0.7], [-1.3]])),
        d.discrete_semantic_entropy([4] * 7),
        d.radflag([3, 3]),
        d.vase([0, 0, 0], [[-0.3]], [[-0.9]]),
        d.selfcheck([[{"ENTAILMENT": 1, "CONTRADICTION": -0.0}]]),
    ]
    assert [(type(score), score, copysign(1, score)) for score in scores] == [(float, 0, 1)] * len(scores)


def test_order_changes_no_bit():
    rng = np.random.default_rng(0)
    ids, logprobs = rng.integers(4, size=10), -rng.exponential(size=(10, 7))
    found = set()
    for _ in range(20):
        order, names = rng.permutation(10), rng.permutation(4)
        renamed, shuffled = names[ids[order]], rng.permuted(logprobs[order], axis=1)
        scores = (
            d.avgprob(shuffled.ravel()),
            d.semantic_entropy(renamed, shuffled),
            d.vase([3, *renamed, *renamed], shuffled, 2 * shuffled),
        )
        found.add(scores)
    assert len(found) == 1


def test_equal_scores_tie():
    assert {d.avgprob([-0.1] * count) for count in range(1, 30)} == {0.1}
    for one, other in [([6, 2, 1, 1], [4, 3, 3]), ([4, 1, 1, 1, 1], [2, 2, 2, 2]), ([1, 2], [6, 3])]:
        ids = [np.repeat(range(len(sizes)), sizes) for sizes in (one, other)]
        assert d.discrete_semantic_entropy(ids[0]) == d.discrete_semantic_entropy(ids[1])


def test_extreme_inputs():
    assert d.avgprob([-1, -inf]) == d.maxprob([-1, -inf]) == inf
    assert d.semantic_entropy([0, 1, 2, 3], [[-1], [-1, -inf], [], [-1]]) == near(log(2))


def test_undefined_scores_are_none():
    assert d.cluster([], "loose") == []
    scores = [
        d.selfcheck([]),
        d.selfcheck([[]]),
        d.selfcheck([[{"entailment": 0, "neutral": 1, "contradiction": 0}]]),
        d.semantic_entropy([], []),
        d.semantic_entropy([0, 1], [[], [-inf]]),
        d.discrete_semantic_entropy([]),
        d.radflag([0]),
        d.vase([0, 0, 1], [[-1]], [[]]),
        d.vase([0, 0, 1], [[]], [[-1]]),
    ]
    assert scores == [None] * len(scores)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (d.avgprob, ([-1, nan],), "NaN"),
        (d.maxprob, ([-1, None],), "None"),
        (d.maxprob, ([0.3],), "cannot be 0.3"),
        (d.avgprob, ([[-1], [-2]],), "flat list"),
        (d.avgent, ([-0.5],), "not negative"),
        (d.maxent, ([inf],), "finite"),
        (d.selfcheck, ([[{"entailment": 0.5, "neutral": 0.5}]],), "must name"),
        (d.selfcheck, ([[{"entailment": 2, "contradiction": -1}]],), "not probabilities"),
        (d.selfcheck, ([[{"entailment": 1, "contradiction": 0}], []],), "same number"),
        (d.cluster, (["EE", "E"], "loose"), "square"),
        (d.cluster, (["EX", "EE"], "loose"), "'X'"),
        (d.cluster, (["E"], "lax"), "'lax'"),
        (d.semantic_entropy, ([0, 1], [[-1]]), "do not fit"),
        (d.radflag, ([0, 0.5],), "whole numbers"),
        (d.vase, ([0, 1], [[-1]], [[-1]]), "one primary"),
        (d.vase, ([0, 0, 1], [[-1]], [[-1]], nan), "alpha"),
        (d.confabulation, (1, 11, 10), "not a share"),
        (d.confabulation, (1, 0, 0), "not a share"),
        (d.confabulation, (1, 0.8, 10), "whole numbers"),
        (d.confabulation, (None, 8, 10), "0 or 1"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def test_only_the_probe_imports_torch():
    modules = "medrepro.detectors.distortion, medrepro.detectors.training, medrepro.judges.green"
    code = f"import sys, {modules}, stages.detection.availability; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
