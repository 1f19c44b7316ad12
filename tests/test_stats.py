import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medrepro.stats import Sample, estimate


def sample(values, clusters=None, kind="rate", truth=None, **more):
    values = np.array(values, dtype=float)
    clusters = np.arange(len(values)) if clusters is None else np.array(clusters)
    truth = np.array(truth if truth is not None else values, dtype=float)
    return Sample(
        kind, clusters, truth=truth, value=values, **{name: np.array(column) for name, column in more.items()}
    )


def width(*samples):
    result = estimate(samples, 0)
    return result.high - result.low


def beta_quantiles(a, b):
    """By summing the density over a grid in angle, which has no poles."""
    angle = np.linspace(0, np.pi / 2, 200_001)
    mass = np.cumsum(np.sin(angle) ** (2 * a - 1) * np.cos(angle) ** (2 * b - 1))
    return np.sin(angle[np.searchsorted(mass / mass[-1], [0.025, 0.975])]) ** 2


@pytest.mark.parametrize(("hits", "n"), [(0, 5), (3, 10), (12, 12), (150, 400)])
def test_independent_items_give_the_jeffreys_interval(hits, n):
    result = estimate([sample([1] * hits + [0] * (n - hits))], 0)
    assert result.value == hits / n
    assert (result.low, result.high) == pytest.approx(beta_quantiles(hits + 0.5, n - hits + 0.5), abs=0.004)
    assert result.low <= result.value <= result.high


def test_copies_within_a_cluster_add_no_certainty():
    values = [1, 0, 0, 1, 1, 1, 0, 1]
    copied = sample(np.repeat(values, 10), np.repeat(range(8), 10))
    assert width(copied) == pytest.approx(width(sample(values)), abs=0.005)
    assert width(sample(np.repeat(values, 10))) < 0.4 * width(copied)


def test_a_paired_difference_matches_its_normal_interval_on_a_large_sample():
    result = estimate([sample([1] * 60 + [-1] * 20 + [0] * 920, kind="difference")], 0)
    half = 1.96 * np.sqrt((0.08 - 0.04**2) / 1000)
    assert (result.low, result.value, result.high) == pytest.approx((0.04 - half, 0.04, 0.04 + half), abs=0.001)


def test_no_difference_on_few_items_is_not_certainty():
    result = estimate([sample([0] * 6, kind="difference")], 0)
    assert result.low < -0.2
    assert result.high > 0.2


def test_a_mean_narrows_over_separate_clusters_and_not_over_shared_ones():
    values = [1, 0] * 200
    one, apart = sample(values), sample(values, range(400, 800))
    assert width(one, apart) == pytest.approx(width(one) / np.sqrt(2), rel=0.04)
    assert width(one, one) == pytest.approx(width(one), rel=0.04)


def test_a_mean_of_many_low_rates_is_not_pulled_towards_the_middle():
    """5 of 88 in all, spread over eleven samples: close to the Jeffreys interval of the pooled count."""
    parts = [sample([part < 5] + [0] * 7, range(8 * part, 8 * part + 8)) for part in range(11)]
    result = estimate(parts, 0)
    assert (result.low, result.high) == pytest.approx(beta_quantiles(5.5, 83.5), abs=0.012)


def test_intervals_cover_the_truth_on_clustered_data():
    random = np.random.default_rng(0)
    covered = 0
    for seed in range(200):
        clusters = np.repeat(range(100), random.integers(1, 9, 100))
        result = estimate([sample(random.random(len(clusters)) < random.beta(0.3, 0.7, 100)[clusters], clusters)], seed)
        covered += result.low <= 0.3 <= result.high
    assert 182 <= covered <= 197  # 190 expected; ignoring the clusters covers about 150


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30))
def test_kappa_follows_its_definition(pairs):
    first, second = np.array(pairs, dtype=float).T
    a, b = first.mean(), second.mean()
    chance = a * b + (1 - a) * (1 - b)
    result = estimate([sample(second, kind="kappa", truth=first)], 0)
    if chance == 1:
        assert result is None
    else:
        assert result.value == pytest.approx(((first == second).mean() - chance) / (1 - chance))


def test_the_order_of_items_and_the_names_of_clusters_do_not_matter():
    assert estimate([sample([1, 0, 1, 1], [0, 0, 1, 2])], 3) == estimate([sample([1, 1, 0, 1], [7, 5, 9, 9])], 3)


def test_a_mean_of_unbounded_values_has_the_interval_of_its_clusters():
    values = np.random.default_rng(0).normal(500, 40, 200)
    result = estimate([sample(values.repeat(3), np.arange(200).repeat(3), "mean")], 0)
    half = 1.96 * values.std() / np.sqrt(200)
    assert (result.low, result.high) == pytest.approx((values.mean() - half, values.mean() + half), abs=0.25)
    assert width(sample([11] * 3, kind="mean")) == 0


def test_a_ratio_of_equal_denominators_has_the_jeffreys_interval_of_its_items():
    result = estimate([sample([0] * 5, kind="ratio", truth=[7] * 5)], 0)
    assert (result.low, result.high) == pytest.approx(beta_quantiles(0.5, 5.5), abs=0.004)


@pytest.mark.parametrize(("h", "b", "expected"), [(978, 244, 0.3906), (182, 540, 0.2722), (539, 506, 0.5220)])
def test_the_harmonic_mean_gives_medvhs_scores_and_the_interval_of_two_independent_rates(h, b, expected):
    hits = np.r_[np.arange(1000) < h, np.arange(1000) < b]
    result = estimate([sample(hits, kind="harmonic", truth=[1] * 2000, parts=[0] * 1000 + [1] * 1000)], 0)
    x, y = (np.random.default_rng(k).beta(k + 0.5, 1000.5 - k, 20_000) for k in (h, b))
    assert result.value == pytest.approx(expected, abs=5e-5)
    assert (result.low, result.high) == pytest.approx(np.quantile(2 / (1 / x + 1 / y), [0.025, 0.975]), abs=0.002)


@pytest.mark.parametrize("kind", ["auc", "auprc", "precision_at_80", "auc_within"])
def test_a_perfect_ranking_of_few_items_is_not_certainty(kind):
    few, many = (estimate([sample(range(n), None, kind, np.arange(n) >= n / 2)], 0) for n in (12, 400))
    assert (few.value, few.high) == (many.value, many.high) == (1, 1)
    assert 0.4 < few.low < 0.75
    assert many.low > 0.95


def two_detectors(n):
    random = np.random.default_rng(0)
    labels = random.random(n) < 0.4
    a = labels + random.normal(size=n)
    return labels, a, a + random.normal(size=n)


@pytest.mark.parametrize("kind", ["auc", "auc_difference"])
def test_an_auc_and_a_paired_difference_match_delongs_interval_on_a_large_sample(kind):
    labels, a, b = two_detectors(1000)
    wins_a, wins_b = (1.0 * (x[labels, None] > x[~labels]) for x in (a, b))
    wins, more = (wins_a, {}) if kind == "auc" else (wins_a - wins_b, {"rival": b})
    half = 1.96 * np.sqrt(wins.mean(axis=1).var() / labels.sum() + wins.mean(axis=0).var() / (~labels).sum())
    result = estimate([sample(a, None, kind, labels, **more)], 0)
    assert result.value == pytest.approx(wins.mean())
    assert (result.low, result.high) == pytest.approx((wins.mean() - half, wins.mean() + half), abs=0.15 * half)


def test_copies_of_a_ranking_in_its_clusters_add_no_certainty():
    labels, a, _ = two_detectors(120)
    once = sample(a, None, "auc", labels)
    copied = sample(a.repeat(4), np.arange(120).repeat(4), "auc", labels.repeat(4))
    shifted = np.r_[a, a + 100]  # a second stratum, whose scores are all higher
    strata = sample(shifted, [*range(120)] * 2, "auc_within", [*labels] * 2, parts=[0] * 120 + [1] * 120)
    assert vars(estimate([copied], 0)) == vars(estimate([strata], 0)) == pytest.approx(vars(estimate([once], 0)))
    assert width(once, once) == pytest.approx(width(once), rel=0.1)
    assert width(once, sample(a, range(120, 240), "auc", labels)) == pytest.approx(width(once) / np.sqrt(2), rel=0.1)


def test_two_equal_detectors_on_few_items_may_still_differ():
    result = estimate([sample(range(8), None, "auc_difference", [0, 1] * 4, rival=range(8))], 0)
    assert result.low < -0.2 < result.value == 0 < 0.2 < result.high
