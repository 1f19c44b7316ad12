"""Paired differences, against SciPy's exact tests and values worked out by hand."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.stats import beta, binom, binomtest

from medrepro.stats import Sample, estimate
from medrepro.stats.paired import detectable_difference, difference, holm


def sample(values, estimator="rate", clusters=None, truth=None, parts=None):
    values = np.array(values, dtype=float)
    clusters = np.arange(len(values)) if clusters is None else np.array(clusters)
    truth = np.ones_like(values) if truth is None else np.array(truth, dtype=float)
    return Sample(estimator, clusters, truth=truth, value=values, parts=parts and np.array(parts))


def discordant(only_a, only_b, both=18, neither=4):
    return [1] * only_a + [0] * only_b + [1] * both + [0] * neither, [0] * only_a + [1] * (only_b + both) + [
        0
    ] * neither


@pytest.mark.parametrize(("only_a", "only_b"), [(9, 1), (1, 9), (5, 0), (3, 3), (0, 0), (120, 90)])
def test_an_accuracys_p_value_is_mcnemars_exact_one(only_a, only_b):
    a, b = discordant(only_a, only_b)
    found = difference([sample(a)], [sample(b)], 0)
    assert found.value == pytest.approx((only_a - only_b) / len(a))
    assert found.p == pytest.approx(binomtest(only_a, only_a + only_b).pvalue if only_a + only_b else 1)


def test_many_discordant_items_get_the_same_p_value_from_draws():
    a, b = discordant(420, 370)
    assert difference([sample(a)], [sample(b)], 0).p == pytest.approx(binomtest(420, 790).pvalue, abs=0.006)


def test_the_interval_is_that_of_the_per_item_differences():
    a, b = discordant(9, 1)
    found, plain = difference([sample(a)], [sample(b)], 0), estimate([sample(np.subtract(a, b), "difference")], 0)
    assert (found.low, found.high) == pytest.approx((plain.low, plain.high), abs=0.004)
    assert found.low > 0


def test_items_of_one_cluster_are_swapped_together():
    """Ten items that only one model gets right, on two images, are two tosses of a coin."""
    found = difference([sample([1] * 10, clusters=[0, 1] * 5)], [sample([0] * 10, clusters=[0, 1] * 5)], 0)
    assert (found.value, found.p) == (1, 0.5)


def test_the_p_value_of_a_ratio_counts_every_way_to_swap():
    ours, theirs = [(2, 2), (2, 2), (0, 1), (2, 2), (0, 1)], [(0, 1), (2, 2), (0, 0), (0, 1), (0, 2)]

    def gap(swaps):
        sides = zip(*((y, x) if swap else (x, y) for x, y, swap in zip(ours, theirs, swaps, strict=True)), strict=True)
        one, other = (sum(value for value, _ in side) / sum(size for _, size in side) for side in sides)
        return abs(one - other)

    gaps = list(map(gap, product([False, True], repeat=5)))
    a, b = (sample([v for v, _ in side], "ratio", truth=[t for _, t in side]) for side in (ours, theirs))
    found = difference([a], [b], 0)
    assert (found.value, found.p) == pytest.approx((6 / 8 - 2 / 6, np.mean(np.array(gaps) >= gaps[0] - 1e-9)))


def test_a_class_that_one_side_lacks_is_in_the_others_macro_mean_alone():
    a = sample([2, 2], "macro", truth=[2, 2], parts=[0, 1])
    b = sample([2, 0, 0], "macro", clusters=[0, 1, 1], truth=[2, 1, 1], parts=[0, 1, 2])
    assert difference([a], [b], 0).value == pytest.approx(1 - 1 / 3)
    assert difference([b], [a], 0).value == pytest.approx(1 / 3 - 1)


def test_two_aucs_on_different_labels():
    labels = np.arange(120) % 2
    perfect, blind = sample(labels, "auc", truth=labels), sample(np.arange(120) // 2, "auc", truth=1 - labels)
    found = difference([perfect], [blind], 0)
    assert (found.value, found.low > 0.3, found.p < 0.01) == (0.5, True, True)
    same = difference([blind], [blind], 0)
    assert (same.value, same.low < 0 < same.high, same.p > 0.5) == (0, True, True)
    assert difference([perfect], [sample(labels, "auc")], 0) is None


def test_holms_correction():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


@pytest.mark.parametrize(("items", "share"), [(100, 0.3), (451, 0.1), (451, 0.5)])
def test_the_detectable_difference_has_the_power_that_is_stated(items, share):
    gap, power = detectable_difference(items, share), 0
    for count in range(1, items + 1):
        wins = np.arange(count + 1)
        shown = 2 * binom.cdf(np.minimum(wins, count - wins), count, 0.5) < 0.05
        power += binom.pmf(count, items, share) * binom.pmf(wins, count, (1 + gap / share) / 2)[shown].sum()
    assert 0.79 < power < 0.86
    assert detectable_difference(12, 0.3) is None


def test_equal_repeats_add_no_certainty():
    found = estimate([replace(sample([0] * 12), number="a")] * 3, 0)
    assert found.high == pytest.approx(beta.ppf(0.975, 0.5, 12.5), abs=0.003)


@pytest.mark.parametrize("estimator", ["rate", "auc"])
def test_equal_repeats_have_the_intervals_of_one_run(estimator):
    rows = ([0, 0, 0, 1, 1, 1], [0, 1, 0, 1, 0, 1])
    a, b = (replace(sample(each, estimator, truth=rows[0]), number=name) for name, each in zip("ab", rows, strict=True))
    assert vars(estimate([a] * 3, 0)) == pytest.approx(vars(estimate([a], 0)), abs=0.01)
    assert vars(difference([a] * 3, [b] * 3, 0)) == pytest.approx(vars(difference([a], [b], 0)), abs=0.01)
