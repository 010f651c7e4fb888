import numba
import numpy as np
import pytest
from scipy import stats

from predprey_env.kernels.noise import episode_keys, gumbel, normal, start_uniform, uniform

KEYS, COUNTERS = 2000, 100
LAWS = {
    "uniform": stats.uniform(),
    "gumbel": stats.gumbel_r(),
    "normal": stats.norm(),
    "start": stats.uniform(-1, 2),
}


@numba.njit
def fill(keys, table):
    for row in range(len(keys)):
        for counter in range(table.shape[2]):
            table[0, row, counter] = uniform(keys[row], counter)
            table[1, row, counter] = gumbel(keys[row], counter)
            table[2, row, counter] = normal(keys[row], counter)
            table[3, row, counter] = start_uniform(keys[row], counter)


def draws(seed):
    """Each law's (key, counter) table."""
    table = np.empty((len(LAWS), KEYS, COUNTERS))
    fill(episode_keys(seed, 0, KEYS), table)
    return dict(zip(LAWS, table, strict=True))


def assert_independent(first, second):
    cells = np.histogram2d(first.ravel(), second.ravel(), bins=16, range=[[0, 1]] * 2)[0]
    assert stats.chisquare(cells.ravel()).pvalue > 1e-4


def test_keys_are_splitmix64():
    # The first output of SplitMix64 from state 0 is the stream; these are that stream's outputs.
    def output(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    expected = [output((0xE220A8397B1DCDAF + k * 0x9E3779B97F4A7C15) % 2**64) for k in range(5)]
    assert episode_keys(0, 0, 5).tolist() == expected
    assert episode_keys(0, 3, 2).tolist() == expected[3:]


def test_seeds_share_no_episode():
    keys = np.concatenate([episode_keys(seed, 0, 10_000) for seed in (0, 1, 2, 2**32, 2**64 - 1)])
    assert len(np.unique(keys)) == len(keys)


@pytest.mark.parametrize("name", LAWS)
def test_draws_follow_their_law(name):
    values = draws(0)[name]
    assert np.isfinite(values).all()
    assert stats.kstest(values.ravel(), LAWS[name].cdf).pvalue > 1e-4


@pytest.mark.parametrize("name", LAWS)
def test_neighbouring_counters_episodes_and_seeds_are_independent(name):
    ranks, next_seed = (LAWS[name].cdf(draws(seed)[name]) for seed in (0, 1))
    assert_independent(ranks[:, ::2], ranks[:, 1::2])
    assert_independent(ranks[::2], ranks[1::2])
    assert_independent(ranks, next_seed)


def test_a_policys_draws_say_nothing_of_the_start():
    table = draws(0)
    assert_independent(table["uniform"], (table["start"] + 1) / 2)
