"""Each estimator's interval, against a direct simulation of the pseudo-clusters that docs/statistics.md describes."""

import numpy as np
import pytest

from medrepro.stats import estimate, ranked, totals, why_undefined
from tests.test_stats import sample


def weights(*shapes):
    """A cluster weighs Gamma(1), so six equal clusters weigh Gamma(6), and half a pseudo-cluster Gamma(0.5)."""
    return np.random.default_rng(1).gamma(shapes, size=(100_000, len(shapes))).T


def assert_estimate(rows, value, draws, tolerance):
    found = estimate([rows], 0)
    assert found.value == pytest.approx(value)
    assert (found.low, found.high) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=tolerance)


def test_an_auc_has_a_quarter_of_a_pseudo_cluster_of_each_class_at_each_end():
    ones, ones_top, ones_bottom, zeros, zeros_top, zeros_bottom = weights(6, 0.25, 0.25, 6, 0.25, 0.25)
    wins = (ones + ones_top) * (zeros + zeros_bottom) + (ones_top * zeros_top + ones_bottom * zeros_bottom) / 2
    pairs = (ones + ones_top + ones_bottom) * (zeros + zeros_top + zeros_bottom)
    assert_estimate(sample(range(12), None, "auc", [0] * 6 + [1] * 6), 1, wins / pairs, 0.015)


@pytest.mark.parametrize(
    ("kind", "each", "bottom", "top"),
    [
        ("count", 1, 0, 4),
        ("count", 5, 0, 6),
        ("count", 5.5, 0, 6.5),
        ("position", 2, 1, 4),
        ("position", 6, 1, 6),
        ("ratio", 0.5, 0, 1),
    ],
)
def test_a_ratio_of_sums_has_half_a_pseudo_cluster_at_each_end(kind, each, bottom, top):
    real, low, high = weights(3, 0.5, 0.5)
    draws = (each * real + bottom * low + top * high) / (real + low + high)
    assert_estimate(sample([2 * each] * 3, None, kind, [2] * 3), each, draws, 0.01 * top)


@pytest.mark.parametrize(
    ("kind", "plus", "minus", "top"),
    [("contrast", 0.75, 0.25, 1), ("count_contrast", 2, 1, 4), ("count_contrast", 5, 1, 6)],
)
def test_a_contrast_has_half_a_pseudo_cluster_at_each_extreme_difference(kind, plus, minus, top):
    real, up, down = weights(3, 0.5, 0.5)
    draws = ((plus - minus) * real + top * (up - down)) / (real + up + down)
    rows = sample([4 * plus] * 3 + [2 * minus] * 3, [0, 1, 2] * 2, kind, [4] * 3 + [2] * 3, parts=[0] * 3 + [1] * 3)
    assert_estimate(rows, plus - minus, draws, 0.02 * top)


def test_a_difference_has_half_a_pseudo_cluster_at_minus_one_and_at_one():
    gains, ties, up, down = weights(2, 3, 0.5, 0.5)
    draws = (gains + up - down) / (gains + ties + up + down)
    assert_estimate(sample([1, 1, 0, 0, 0], None, "difference"), 0.4, draws, 0.015)


@pytest.mark.parametrize(
    ("kind", "mean"), [("balanced", lambda a, b: (a + b) / 2), ("harmonic", lambda a, b: 2 * a * b / (a + b))]
)
def test_a_mean_of_two_rates_draws_each_from_its_jeffreys_posterior(kind, mean):
    hits, misses, other_hits, other_misses = weights(3.5, 1.5, 1.5, 4.5)
    draws = mean(hits / (hits + misses), other_hits / (other_hits + other_misses))
    rows = sample([1, 1, 1, 0, 1, 0, 0, 0, 0], None, kind, [1] * 9, parts=[0] * 4 + [1] * 5)
    assert_estimate(rows, mean(3 / 4, 1 / 5), draws, 0.01)


@pytest.mark.parametrize("rate", [0, 0.25, 1])
def test_the_harmonic_mean_of_two_equal_rates_is_that_rate(rate):
    assert estimate([sample([rate, rate], None, "harmonic", [1, 1], parts=[0, 1])], 0).value == rate


def test_an_auc_of_one_class_has_no_estimate():
    assert estimate([sample([1, 2], None, "auc", [1, 1])], 0) is None


def test_kappa_has_half_a_pseudo_cluster_in_each_cell():
    both, first, second, neither = (cells := weights(4.5, 1.5, 2.5, 3.5)) / cells.sum(axis=0)
    chance = (both + first) * (both + second) + (neither + first) * (neither + second)
    rows = sample([1] * 4 + [0] + [1] * 2 + [0] * 3, None, "kappa", [1] * 5 + [0] * 5)
    assert_estimate(rows, 0.4, (both + neither - chance) / (1 - chance), 0.015)


def perfect_aucs(ones, zeros, share=0.25, size=1):
    """Draw the AUC of real weights `ones` above `zeros`, where a pseudo-cluster of 1s has `size` rows."""
    ones_top, ones_bottom, zeros_top, zeros_bottom = np.random.default_rng(2).gamma(share, size=(4, *ones.shape))
    ones_top, ones_bottom = size * ones_top, size * ones_bottom
    wins = (ones + ones_top) * (zeros + zeros_bottom) + (ones_top * zeros_top + ones_bottom * zeros_bottom) / 2
    return wins / ((ones + ones_top + ones_bottom) * (zeros + zeros_top + zeros_bottom))


def test_a_pseudo_cluster_of_a_ranking_has_the_mean_size_of_its_class():
    singles, doubles, zeros = weights(2, 2, 12)
    rows = sample(range(18), [*range(12), 12, 13, 14, 14, 15, 15], "auc", [0] * 12 + [1] * 6)
    assert_estimate(rows, 1, perfect_aucs(singles + 2 * doubles, zeros, size=1.5), 0.02)


def test_a_mean_of_two_aucs_shares_out_the_pseudo_clusters():
    real = weights(6, 6, 6, 6)
    draws = perfect_aucs(real[:2], real[2:], share=0.125).mean(axis=0)
    found = estimate([sample(range(12), range(at, at + 12), "auc", [0] * 6 + [1] * 6) for at in (0, 12)], 0)
    assert found.low == pytest.approx(np.quantile(draws, 0.025), abs=0.01)


def test_a_mean_of_many_precisions_has_an_interval_though_their_pseudo_clusters_weigh_next_to_nothing():
    found = estimate([sample([0, 1], None, "auprc", [1, 0])] * 40, 0)
    assert 0 < found.low < found.value == 0.5 < found.high < 1


def test_a_pooled_auc_compares_rows_across_parts():
    assert estimate([sample([1, 2, 3, 4], None, "auc", [0, 1, 0, 1], parts=[0, 0, 1, 1])], 0).value == 3 / 4


@pytest.mark.parametrize(("kind", "top"), [("ratio", 1), ("count", 4)])
def test_a_pseudo_cluster_of_a_ratio_has_the_mean_denominator(kind, top):
    singles, doubles, low, high = weights(2, 2, 0.5, 0.5)
    draws = 1.5 * top * high / (singles + 2 * doubles + 1.5 * (low + high))
    assert_estimate(sample([0] * 4, None, kind, [1, 1, 2, 2]), 0, draws, 0.01 * top)


def test_each_of_two_ratios_has_pseudo_clusters_of_its_own_denominator():
    real, low, high = weights(3, 0.5, 0.5, 3, 0.5, 0.5).reshape(2, 3, -1).swapaxes(0, 1)
    draws = ((np.array([[1 / 2], [1 / 8]]) * real + high) / (real + low + high)).mean(axis=0)
    rows = sample([1] * 6, None, "balanced", [2] * 3 + [8] * 3, parts=[0] * 3 + [1] * 3)
    assert_estimate(rows, 5 / 16, draws, 0.01)


def test_a_contrast_of_eight_parts_adds_four_and_subtracts_four():
    real, up, down = weights(3, 0.5, 0.5)
    rows = sample([3] * 12 + [1] * 12, [0, 1, 2] * 8, "contrast", [4] * 24, parts=np.arange(8).repeat(3))
    assert_estimate(rows, 0.5, (0.5 * real + up - down) / (real + up + down), 0.02)


@pytest.mark.parametrize(
    ("module", "kind", "clusters", "expected"),
    [
        (totals, "rate", 99, 100_000),
        (totals, "rate", 100, 10_000),
        (ranked, "auc", 99, 10_000),
        (ranked, "auc", 100, 1000),
    ],
)
def test_an_interval_rests_on_the_documented_number_of_draws(module, kind, clusters, expected):
    rows = sample(np.arange(clusters) % 2, None, kind)
    (draws,) = module.draws([rows], rows.clusters, np.random.default_rng(0))
    assert len(draws) == expected


def test_very_diverse_clusters_still_get_2000_draws():
    rows = sample(range(1300), None, "mean")
    (draws,) = totals.draws([rows], rows.clusters, np.random.default_rng(0))
    assert len(draws) == 2000


def test_bounds_have_six_decimals_so_that_no_processors_last_bits_show():
    found = estimate([sample([1, 0, 0])], 0)
    assert (found.low, found.high) == (round(found.low, 6), round(found.high, 6))


def test_an_undefined_estimate_has_its_estimators_reason():
    assert [why_undefined(kind) for kind in ("ratio", "auc")] == [
        "its denominator is 0",
        "every item has the same label",
    ]
