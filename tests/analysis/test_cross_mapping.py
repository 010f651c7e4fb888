import numpy as np
import pytest

from predprey_env.analysis.cross_mapping import coupling, cross_map
from predprey_env.analysis.recording import record
from predprey_env.base.errors import InputError


def logistic_maps(x_on_y, steps=2000):
    """Two chaotic maps, in which x drives y with the given strength and y never drives x."""
    x, y = [0.4], [0.2]
    for _ in range(steps):
        y.append(y[-1] * (3.7 - 3.7 * y[-1] - x_on_y * x[-1]))
        x.append(x[-1] * (3.8 - 3.8 * x[-1]))
    return x, y


def test_it_finds_which_map_drives_the_other():
    x, y = logistic_maps(0.1)
    assert cross_map(cause=x, effect=y) > 0.9
    assert cross_map(cause=y, effect=x) < 0.2


def test_the_skill_converges():
    x, y = logistic_maps(0.1)
    skills = [cross_map(x, y, library) for library in (10, 100, 1000)]
    assert skills[0] + 0.1 < skills[1] < skills[2] - 0.1


def test_uncoupled_maps_show_nothing():
    x, y = logistic_maps(0)
    assert abs(cross_map(x, y)) < 0.1
    assert abs(cross_map(y, x)) < 0.1


def test_a_constant_series_has_no_skill():
    x, _ = logistic_maps(0, 100)
    assert cross_map(x, np.ones(101)) == cross_map(np.ones(101), x) == 0


def test_a_shared_prey_couples_chasers_but_not_random_walkers():
    chasers, walkers = (
        coupling(record([policy] * 3, "random", episodes=10, steps=600)).iloc[-1]
        for policy in ("chaser", "random")
    )
    assert chasers["skill"] > 0.7
    assert max(map(abs, [chasers["null"], walkers["skill"], walkers["null"]])) < 0.15


def test_series_that_cannot_be_mapped_are_refused():
    with pytest.raises(InputError, match="same length"):
        cross_map([1, 2, 3], [1, 2])
    with pytest.raises(InputError, match="at least 3 points"):
        cross_map([1, 2, 3, 4], [1, 2, 3, 4])
    with pytest.raises(InputError, match="at least 100 steps"):
        coupling(record(["chaser"] * 3, "random", episodes=2, steps=50))
