"""A judged rate, corrected by a random draw of labels."""

import numpy as np
import pytest
from scipy.stats import beta

from medrepro.stats import Sample, corrected_rate
from medrepro.stats.corrected import SETTLED, allocation, estimate

# The judge says 1 on 100 of 1,000 rows. Of 50 labels there, 40 agree; of 50 among the others, 5 say 1.
JUDGE = [1] * 100 + [0] * 900
HUMAN = [1] * 40 + [0] * 10 + [None] * 50 + [1] * 5 + [0] * 45 + [None] * 850


def test_each_verdict_is_weighted_by_its_share_of_all_rows():
    value, low, high = corrected_rate(JUDGE, HUMAN)
    assert value == pytest.approx(0.1 * 0.8 + 0.9 * 0.1)  # unweighted, the labels would give 0.1 + (45 - 50) / 100
    # Nearly all the doubt is in the 5 of 50.
    assert (low, high) == pytest.approx(0.08 + 0.9 * beta.ppf([0.025, 0.975], [5.25, 5.75], [45.75, 45.25]), abs=0.008)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [("sensitivity", 0.08 / 0.17), ("specificity", 0.81 / 0.83), ("weighted_kappa", (0.89 - 0.764) / (1 - 0.764))],
)
def test_the_judges_errors_are_those_of_all_rows_and_leave_out_the_settled_ones(estimator, expected):
    judge, human = np.array([*JUDGE, *[1] * 500], float), np.array([*HUMAN, *[None] * 500], float)
    parts = np.array([*JUDGE, *[SETTLED] * 500])
    found = estimate(Sample(estimator, np.arange(1500), truth=human, value=judge, parts=parts), 0)
    assert found.value == pytest.approx(expected)
    assert found.low < found.value < found.high
    whole = estimate(Sample("corrected", np.arange(1500), truth=human, value=judge, parts=parts), 0)
    assert whole.value == pytest.approx((170 + 500) / 1500)


def test_rows_that_go_together_widen_the_interval():
    judge, human = np.repeat([0, 1, 0, 1] * 10, 10), np.repeat([0, 1, 1, 0] * 10, 10)
    widths = [
        np.diff(corrected_rate(judge, human, clusters)[1:])[0]
        for clusters in (None, np.repeat([*map(str, range(40))], 10))
    ]
    assert widths == pytest.approx([2 * 1.96 * (0.25 / n) ** 0.5 for n in (400, 40)], rel=0.1)


def test_a_verdict_with_no_label_stands_and_could_be_wholly_wrong():
    value, low, high = corrected_rate([1] * 200 + [0] * 800, [None] * 200 + [False] * 400 + [None] * 400)
    assert value == pytest.approx(0.2)
    assert (low, high) == pytest.approx((0, 0.22), abs=0.015)


@pytest.mark.parametrize(
    ("judge", "human", "message"),
    [([1, 0], [1], "one value for every row"), ([0.7, 0], [1, 0], "must be 0 or 1"), ([1, 0], [None, None], "No row")],
)
def test_bad_input_is_refused(judge, human, message):
    with pytest.raises(ValueError, match=message):
        corrected_rate(judge, human)


def test_labels_are_shared_by_the_power_three_quarters_and_reach_every_verdict():
    assert allocation([1296, 16], 112) == [108, 4]
    assert [allocation(sizes, 50) for sizes in ([100_000, 1], [10, 0], [48, 48])] == [[49, 1], [10, 0], [25, 25]]
