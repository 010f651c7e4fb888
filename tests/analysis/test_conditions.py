from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from predprey_env.analysis.conditions import contrast, interquartile_mean, probability_above

SPREAD = np.array([-1.0, -0.5, 0, 0.5, 1])
# Ways in which seeds vary. In the last, a training now and then fails.
SEEDS = {
    "normal": lambda random, size: random.normal(100, 15, size),
    "skewed": lambda random, size: random.lognormal(4, 0.6, size),
    "failing": lambda random, size: random.normal(100, 5, size) * random.choice([0.2, 1, 1], size),
}


@pytest.mark.parametrize(
    ("first", "more_is_better", "verdict", "chance"),
    [
        (150 + SPREAD, True, "better", 1),
        (150 + SPREAD, False, "worse", 0),
        (50 + SPREAD, True, "worse", 0),
        (50 + SPREAD, False, "better", 1),
        (105 + SPREAD, True, "equivalent", 1),
        (100 + 40 * SPREAD, True, "undecided", 0.5),
        (np.array([150.0, 151]), True, "too few seeds", 1),
    ],
)
def test_each_verdict(first, more_is_better, verdict, chance):
    [found] = contrast([(first, 100 + SPREAD, more_is_better)])
    assert (found.verdict, found.improvement.value) == (verdict, chance)
    assert found.difference.value == first.mean() - 100


def test_the_difference_is_welchs():
    first, second = np.array([3.0, 9, 4, 12]), np.array([1.0, 2, 1.5, 3, 2, 2.5])
    [found], welch = (
        contrast([(first, second, True)]),
        stats.ttest_ind(first, second, equal_var=False),
    )
    assert found.p_different == pytest.approx(welch.pvalue)
    assert (found.difference.low, found.difference.high) == pytest.approx(
        welch.confidence_interval()
    )


def test_the_margin_is_a_share():
    pair = (105 + SPREAD, 100 + SPREAD, True)
    assert [contrast([pair], margin)[0].verdict for margin in (0.1, 0.04)] == [
        "equivalent",
        "better",
    ]


def test_the_interquartile_mean_ignores_the_outer_quarters():
    scores = np.array([0, 1, 10, 11, 12, 13, 14, 15, 90, 900.0])
    assert interquartile_mean(scores).value == 12.5


def test_seeds_that_never_overlap_leave_the_probability_open():
    assert str(probability_above(10 + SPREAD, SPREAD)) == "1.00 [0.643, 1.00]"


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("kind", SEEDS)
def test_copies_of_one_condition_are_rarely_called_different(kind, seeds):
    random, wrong = np.random.default_rng(0), []
    for _ in range(200):
        pairs = [(*pair, True) for pair in combinations(SEEDS[kind](random, (3, seeds)), 2)]
        wrong.append(any(found.verdict in ("better", "worse") for found in contrast(pairs)))
    # A true rate of 5% gives less than this in 99 of 100 such simulations.
    assert np.mean(wrong) < 0.09


def test_conditions_a_margin_apart_are_rarely_called_equivalent():
    random = np.random.default_rng(0)
    pairs = [(random.normal(110, 3, 10), random.normal(100, 3, 10), True) for _ in range(400)]
    assert 0.02 < np.mean([contrast([pair])[0].verdict == "equivalent" for pair in pairs]) < 0.08


@pytest.mark.parametrize("seeds", [5, 10])
def test_the_other_intervals_cover_the_truth(seeds):
    samples = np.random.default_rng(0).normal(size=(1500, 2, seeds))
    for truth, estimates in (
        (0, [interquartile_mean(first) for first, _ in samples]),
        (
            stats.norm.cdf(2**-0.5),
            [probability_above(first + 1, other) for first, other in samples],
        ),
    ):
        assert np.mean([each.low <= truth <= each.high for each in estimates]) > 0.92
