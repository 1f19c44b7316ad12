"""How often the intervals of counts and contrasts hold the true value, when a few cases carry all of a measure."""

import numpy as np
import pytest

from medrepro.stats import Sample, estimate, totals


def bursts(random, n):
    """15% of the cases have 3 new claims in each of their 8 dialogues, on average, and the rest none."""
    return Sample(
        "count", np.arange(n), truth=np.full(n, 8.0), value=1.0 * random.poisson(24 * (random.random(n) < 0.15))
    )


def bursts_under_stress(random, n):
    """As above with the stressor, and never without it."""
    on = bursts(random, n)
    values = np.concatenate([on.value, np.zeros(n)])
    return Sample(
        "count_contrast", np.tile(on.clusters, 2), truth=np.tile(on.truth, 2), value=values, parts=np.repeat([0, 1], n)
    )


def late_starts(random, n):
    """A fifth of the cases start in turn 4, and the rest in turn 1."""
    dialogues = 1.0 * random.integers(1, 9, n)
    return Sample("position", np.arange(n), truth=dialogues, value=dialogues * np.where(random.random(n) < 0.2, 4, 1))


def shares(random, n):
    """All of a case's claims are dropped, or none: in 60% of the cases with the stressor, and 40% without."""
    claims, dropped = np.tile(4.0 * random.integers(1, 4, n), 2), random.random(2 * n) < np.repeat([0.6, 0.4], n)
    return Sample(
        "contrast", np.tile(np.arange(n), 2), truth=claims, value=claims * dropped, parts=np.repeat([0, 1], n)
    )


@pytest.mark.parametrize("n", [3, 6, 12])
@pytest.mark.parametrize(
    ("simulate", "truth"), [(bursts, 0.45), (bursts_under_stress, 0.45), (late_starts, 1.6), (shares, 0.2)]
)
def test_coverage(monkeypatch, simulate, truth, n):
    monkeypatch.setattr(totals, "_DRAWS", 100)
    random = np.random.default_rng(0)
    found = [estimate([simulate(random, n)], seed) for seed in range(100)]
    assert np.mean([one.low <= truth <= one.high for one in found]) >= 0.88
