import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from predprey_env.analysis.statistics import (
    bootstrap_mean,
    exponential_interval,
    format_number,
    holm,
    ks_tests,
    mean_over_models,
    paired_test,
    resampled_means,
)
from predprey_env.base.errors import InputError


@pytest.mark.parametrize(
    ("mean", "printed"), [(1.55, "1.55 [1.46, 1.65]"), (0.154, "0.154 [0.145, 0.164]")]
)
def test_the_exponential_fit_gives_the_papers_intervals(mean, printed):
    assert str(exponential_interval(np.full(1000, mean))) == printed


def test_the_bootstrap_of_a_large_sample_is_the_normal_interval():
    estimate = bootstrap_mean([0, 2] * 1250)
    assert estimate.value == 1
    assert (estimate.low, estimate.high) == pytest.approx((0.961, 1.039), abs=0.004)


def test_rows_share_their_resamples():
    means = resampled_means([np.arange(30), np.arange(30) + 5])
    assert means[:, 0].std() > 1
    assert means[:, 1] - means[:, 0] == pytest.approx(5)


def test_too_few_models_get_no_interval():
    assert str(mean_over_models([1, 2, 3, 4, np.nan])) == "2.50"
    assert str(mean_over_models([np.nan])) == "–"
    # 2.776 standard errors of 0.707 each.
    assert str(mean_over_models([1, 2, 3, 4, 5])) == "3.00 [1.04, 4.96]"


def test_the_paired_test_on_students_sleep_data():
    test = paired_test([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert (test.mean, test.p, test.effect_size) == pytest.approx((1.58, 0.002833, 1.2846), 1e-3)


@pytest.mark.parametrize(("differences", "p"), [([0, 0, 0], 1), ([3], 1), ([2] * 6, 1 / 32)])
def test_without_spread_only_signs_count(differences, p):
    assert paired_test(differences).p == p


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.floats(0, 1), max_size=8))
def test_holm_lies_between_no_correction_and_bonferronis(p):
    p = np.array(p)
    assert ((p <= holm(p)) & (holm(p) <= np.minimum(1, len(p) * p))).all()


def test_ks_tests_cover_each_pair():
    table = ks_tests({"a": [1, 2, 3, 4], "b": [1, 2, 3, 4], "c": [5, 6, 7, 8]})
    assert list(table["first"] + table["second"]) == ["ab", "ac", "bc"]
    assert list(table["distance"]) == [0, 1, 1]
    # Of the 70 ways to split eight ranks in two, 2 keep the halves apart.
    assert list(table["p_holm"]) == pytest.approx([1, 6 / 70, 6 / 70])


def test_numbers_have_three_digits():
    values = [0.99, 9.996, 1234.6, -0.25, np.inf]
    assert list(map(format_number, values)) == ["0.990", "10.0", "1235", "−0.250", "–"]


def test_an_empty_sample_is_refused():
    with pytest.raises(InputError, match="at least one value"):
        bootstrap_mean([])
