"""The statistics of detectors, against the worked cases, scikit-learn and brute force."""

import json
from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from medrepro import stats
from medrepro.stats.arrays import scored_rows
from medrepro.stats.ranking import Ranking

NAN, INF = float("nan"), float("inf")
ORACLE = json.loads((Path(__file__).parent / "data/detectors.json").read_text())


def ranking(labels, scores):
    n = len(scored_rows(labels, scores)[0])
    return {"n": n, "auc": stats.auc(labels, scores), "auprc": stats.auprc(labels, scores)}


def permutation(labels, a, b, groups):
    test = stats.permutation_test(labels, a, b, groups, draws=None)
    return vars(test) | {"p_two_sided": test.p}


def bonferroni(p_values, alpha):
    results = stats.bonferroni(p_values, alpha)
    return {"adjusted": [r.p for r in results], "significant": [r.significant for r in results]}


def question_confound(train_questions, train_labels, questions, labels, scores):
    prior = stats.question_prior(train_questions, train_labels, questions)
    return {
        "prior_scores": prior,
        "prior_auc": stats.auc(labels, prior),
        "pooled_auc": stats.auc(labels, scores),
        "within_question_auc": stats.within_question_auc(questions, labels, scores),
        "questions_used": stats.questions_used(questions, labels, scores),
    }


KINDS = {kind.__name__: kind for kind in (ranking, permutation, bonferroni, question_confound)}


@pytest.mark.parametrize("case", [case for case in ORACLE["cases"] if case["kind"] in KINDS], ids=lambda c: c["id"])
def test_the_worked_cases(case):
    result = KINDS[case["kind"]](**case["input"])
    for name, expected in case["expected"].items():
        assert result[name] == pytest.approx(expected, abs=ORACLE["abs_tolerance"]), name


def random_rows(seed, n):
    """Both labels, and two detectors with anything from a few distinct scores to no ties."""
    random = np.random.default_rng(seed)
    labels = random.permutation(np.r_[0, 1, random.random(n - 2) < random.random()])
    a, b = ((labels + random.normal(size=n)).round(random.choice([0, 1, 9])) for _ in "ab")
    return labels, a, b


def reference_precision_at_80(labels, scores, **weights):
    precision, recall, _ = metrics.precision_recall_curve(labels, scores, **weights)
    return precision[recall >= 0.8][-1]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("auc", metrics.roc_auc_score),
        ("auprc", metrics.average_precision_score),
        ("precision_at_80", reference_precision_at_80),
    ],
)
def test_scikit_learn_agrees_with_and_without_weights(name, reference):
    for n in range(2, 60, 2):
        labels, scores, _ = random_rows(n, n)
        assert getattr(stats, name)(labels.tolist(), scores.tolist()) == pytest.approx(reference(labels, scores))
        clusters, weights = np.arange(n) % 7, np.random.default_rng(n).exponential(size=(7, 2))
        weighted = getattr(Ranking(labels == 1, scores, clusters), name)(weights)
        assert weighted[1] == pytest.approx(reference(labels, scores, sample_weight=weights[clusters, 1]))


def test_a_recall_of_exactly_80_percent_is_enough():
    assert stats.precision_at_80([1] * 12 + [0] * 5 + [1] * 3, range(20, 0, -1)) == 1


def test_missing_scores_are_dropped_and_infinities_rank():
    labels, scores = [True, False, True, False, True, False], [INF, INF, 0, -INF, None, NAN]
    assert stats.auc(labels, scores) == stats.auc(np.array(labels), np.array(scores, dtype=object)) == 2.5 / 4
    assert stats.auprc(labels, scores) == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert stats.within_question_auc("qqrrrr", labels, scores) == 1.5 / 2


@pytest.mark.parametrize(("labels", "scores"), [([], []), ([0, 0], [1, 2]), ([0, 1], [1, None])])
def test_one_class_has_no_statistic(labels, scores):
    for function in (stats.auc, stats.auprc, stats.precision_at_80, stats.roc_curve, stats.pr_curve):
        assert function(labels, scores) is None
    assert stats.within_question_auc(["q"] * len(labels), labels, scores) is None
    assert stats.permutation_test(labels, [0] * len(labels), scores) is None


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (stats.auc, ([0, 1], [1]), "labels has 2, scores has 1"),
        (stats.auc, ([0, 2], [1, None]), "0 or 1, not 2"),
        (stats.auc, ([0, None], [1, 2]), "0 or 1"),
        (stats.auprc, (["0", "1"], [1, 2]), "labels must be a flat list of numbers"),
        (stats.auprc, ([0, 1], [[0.4, 0.6], [0.3, 0.7]]), "scores must be a flat list of numbers"),
        (stats.within_question_auc, (["q"], [0, 1], [1, 2]), "questions has 1"),
        (stats.question_prior, ([], [], ["q"]), "at least one training row"),
        (stats.permutation_test, ([0, 1], [1, 2], [2, 1], ["x"]), "groups has 1"),
        (stats.bonferroni, ([0.5, None],), "from 0 to 1"),
        (stats.bonferroni, ([-0.1],), "from 0 to 1"),
        (stats.bonferroni, ([1.1],), "from 0 to 1"),
        (stats.bonferroni, ([0.5], 0), "alpha above 0"),
        (stats.bonferroni, ([0.5], 1.1), "at most 1"),
        (partial(stats.permutation_test, draws=0), ([0, 1], [1, 2], [2, 1]), "at least 1, not 0"),
    ],
)
def test_bad_input_is_refused(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(*arguments)


def wins(labels, scores):
    return (1 + np.sign(scores[labels == 1, None] - scores[labels == 0])) / 2


def test_the_within_question_auc_counts_the_pairs_that_share_a_question():
    for seed in range(30):
        labels, scores, _ = random_rows(seed, 40)
        questions = np.random.default_rng(seed).integers(8, size=40)
        pairs = wins(labels, scores)[questions[labels == 1, None] == questions[labels == 0]]
        assert stats.within_question_auc(questions, labels, scores) == pytest.approx(pairs.mean())


@pytest.mark.parametrize("size", [1, 3])
def test_the_exact_permutation_test_agrees_with_trying_every_swap(size):
    for seed in range(12):
        labels, *scores = random_rows(seed, 7 * size)
        a, b = (np.sign(x[:, None] - x).sum(axis=1) for x in scores)  # midranks, but for a shift and a scale
        patterns = [np.repeat(pattern, size) for pattern in product([False, True], repeat=7)]
        deltas = np.array(
            [np.mean(wins(labels, np.where(s, b, a)) - wins(labels, np.where(s, a, b))) for s in patterns]
        )
        test = stats.permutation_test(labels, *scores, np.arange(7).repeat(size) if size > 1 else None)
        assert test.exact
        assert (test.delta_auc, test.p) == pytest.approx((deltas[0], np.mean(abs(deltas) >= abs(deltas[0]) - 1e-12)))


def test_a_sampled_p_is_near_the_exact_one_never_zero_and_free_of_row_order():
    labels, a, b = random_rows(2, 30)
    sampled, exact = (stats.permutation_test(labels, a, b, draws=draws) for draws in (2000, None))
    assert (sampled.exact, sampled.n_patterns, exact.n_patterns) == (False, 2000, 2**30)
    assert 0.05 < exact.p < 0.95
    assert sampled.p == pytest.approx(exact.p, abs=0.035)
    assert stats.permutation_test([*labels[::-1], 1], [*a[::-1], None], [*b[::-1], 0]) == sampled
    assert stats.permutation_test([0, 1] * 20, [0, 1] * 20, [1, 0] * 20).p == 1 / 2001


@pytest.mark.parametrize("draws", [1, 100, 250])
def test_equal_detectors_have_a_p_of_one_from_exactly_the_draws_asked_for(draws):
    test = stats.permutation_test([0, 1] * 10, range(20), range(20), draws=draws)
    assert (test.p, test.n_extreme, test.exact) == (1, draws, False)


def test_a_test_is_exact_with_as_many_draws_as_patterns():
    test = stats.permutation_test([0, 0, 1, 1], [0, 0, 1, 1], [1, 1, 0, 0], draws=16)
    assert (test.exact, test.p) == (True, 2 / 16)  # only no swap and all four keep a difference of 1


def test_bonferroni_takes_p_values_from_0_to_1_and_needs_them_strictly_below_its_share_of_five_percent():
    found = stats.bonferroni([0, 0.012, 0.0125, 1])
    assert [(one.p, one.significant) for one in found] == [(0, True), (0.048, True), (0.05, False), (1, False)]
    assert stats.bonferroni([0.9], alpha=1)[0].significant


def area(points):
    x, y = np.array(points).T
    return np.trapezoid(y, x)


def test_a_short_curve_has_the_area_of_its_number():
    for seed in range(30):
        labels, scores, _ = random_rows(seed, 100)
        assert area(stats.roc_curve(labels, scores)) == pytest.approx(wins(labels, scores).mean())
        assert area(stats.pr_curve(labels, scores)) == pytest.approx(metrics.average_precision_score(labels, scores))


def test_a_long_curve_is_thinned_and_keeps_its_ties():
    random = np.random.default_rng(0)
    labels = random.random(5000) < 0.4
    scores = labels + random.normal(size=5000)
    scores[abs(scores) < 0.3] = 0
    roc, pr = stats.roc_curve(labels, scores), stats.pr_curve(labels, scores)
    assert 150 < len(roc) <= 200
    assert 150 < len(pr) <= 200
    false, true, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert set(roc) <= set(zip(false, true, strict=True))
    before, after = ((above[~labels].mean(), above[labels].mean()) for above in (scores > 0, scores >= 0))
    assert roc[roc.index(before) + 1] == after
    assert (roc[0], roc[-1], pr[0][0], pr[-1][0]) == ((0, 0), (1, 1), 0, 1)
    assert area(roc) == pytest.approx(metrics.roc_auc_score(labels, scores), abs=0.001)
    assert area(pr) == pytest.approx(metrics.average_precision_score(labels, scores))


def test_a_staircase_is_whole_up_to_200_corners_and_thinned_beyond():
    def corners(segments):
        labels = np.repeat(np.arange(segments) % 2, np.arange(segments) + 1)  # ever longer runs of one label
        return len(stats.roc_curve(labels, range(len(labels))))

    assert corners(199) == 200
    assert corners(200) <= 200


def test_a_thinned_curve_is_as_fine_where_it_is_flat_as_where_it_is_steep():
    labels = np.random.default_rng(0).random(20_000) < np.linspace(0.05, 0.95, 20_000)
    steps = np.diff(stats.roc_curve(labels, range(20_000)), axis=0).sum(axis=1)
    assert steps.max() < 2 * 2 / 199  # 199 segments share a path of length 2


@pytest.mark.parametrize("label", [False, True])
def test_a_long_tie_at_the_bottom_does_not_coarsen_the_curve_above_it(label):
    labels = np.arange(20_000) % 2
    curve = stats.roc_curve(np.r_[[label] * 30_000, labels], np.r_[[-1] * 30_000, range(20_000)])
    assert np.diff(curve, axis=0).sum(axis=1)[:-1].max() < 1.2 * 2 / 199


def test_a_thinned_curve_keeps_both_ends_of_a_tie_that_is_two_segments_long():
    labels, scores = np.arange(4000) % 2, np.arange(4000)
    starts = range(200, 4000, 400)
    for start in starts:
        scores[start : start + 42] = start  # a segment is 4000 / 199 rows long
    ends = {((4000 - row) / 4000,) * 2 for start in starts for row in (start, start + 42)}
    assert ends <= set(stats.roc_curve(labels, scores))


@pytest.mark.parametrize(("barred", "errors", "expected"), [(None, 1055, 0.7843), ("n/a", 1922, 0.9027)])
def test_on_gut_vlm_the_question_alone_predicts_a_blind_answerers_errors(barred, errors, expected):
    folder = Path(__file__).parents[2] / "shared/data/gut-vlm"
    if not folder.is_dir():
        pytest.skip("the Gut-VLM annotations are not beside the checkout")

    def read(name):
        images = json.loads((folder / name).read_text(encoding="utf-8")).values()
        return [(row["question"].strip(), row["answer"].strip().lower()) for rows in images for row in rows]

    train, test = read("VQA_fromat_trainset_only.json"), read("VQA_format_testset_only.json")
    majority = {question: answer for (question, answer), _ in Counter(train).most_common()[::-1] if answer != barred}
    train_questions, questions = ([question for question, _ in rows] for rows in (train, test))
    train_labels, labels = ([answer != majority[question] for question, answer in rows] for rows in (train, test))
    prior = stats.question_prior(train_questions, train_labels, questions)
    assert sum(labels) == errors
    assert stats.auc(labels, prior) == pytest.approx(expected, abs=5e-5)
    assert stats.within_question_auc(questions, labels, prior) == 0.5
