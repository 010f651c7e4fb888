import numba
import numpy as np
from numpy.testing import assert_allclose

from predprey_env.kernels.elementary import exp, log


@numba.njit
def exp_and_log(exponents, numbers):
    for index in range(len(numbers)):
        exponents[index], numbers[index] = exp(exponents[index]), log(numbers[index])


def computed(exponents=None, numbers=None):
    size = len(numbers if exponents is None else exponents)
    results = [np.float32(np.ones(size) if x is None else x).copy() for x in (exponents, numbers)]
    exp_and_log(*results)
    return results


def test_exp_is_accurate():
    x = np.linspace(-60, 0, 200_001, dtype=np.float32)
    assert_allclose(computed(exponents=x)[0], np.exp(x.astype(float)), rtol=3e-6)


def test_exp_is_exact_at_zero_and_levels_off_above_denormals():
    one, *floor = computed(exponents=[0, -61, -1e30, -np.inf])[0]
    assert one == 1
    assert_allclose(floor, 8.7565e-27, rtol=1e-4)


def test_log_is_accurate_over_all_normal_numbers_and_beside_one():
    beside_one = 1 + np.arange(-2000, 2000) * 2.0**-24
    x = np.float32(
        [*np.geomspace(1.2e-38, 3.4e38, 100_001), *np.linspace(0.5, 2, 9999), *beside_one]
    )
    assert_allclose(computed(numbers=x)[1], np.log(x.astype(float)), rtol=5e-7)
