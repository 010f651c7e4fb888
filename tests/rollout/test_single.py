"""The Gymnasium forms of an env with one free seat."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_equal

from predprey_env import ENV_ID
from predprey_env.base.errors import InputError
from tests.env.scenarios import Whispers

PREDATORS = {f"predator_{index}": "model_1" for index in range(3)}
ALL_BUT_ONE = {"predator_0": "random", "predator_2": "chaser", "prey_0": "evader"}


# The walls are elastic, so observations have no fixed bounds.
@pytest.mark.filterwarnings("error", "ignore:.*infinity")
@pytest.mark.parametrize(
    "options",
    [
        {"fixed": PREDATORS, "render_mode": "rgb_array"},
        {"fixed": ALL_BUT_ONE, "continuous_actions": False, "observation_noise": 0.1},
        {"fixed": ALL_BUT_ONE, "scenario": Whispers},
    ],
)
def test_gymnasiums_checker_passes(options):
    env = gymnasium.make(ENV_ID, **options)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset()
    if env.render_mode:
        assert env.render().shape[2] == 3


@pytest.mark.parametrize("capture", [False, True])
def test_the_vector_form_resets_as_gymnasiums_own_does(capture):
    options = {"fixed": PREDATORS, "terminate_on_capture": capture, "max_cycles": 15}
    native, own = (
        gymnasium.make_vec(ENV_ID, 1, mode, **options) for mode in ("vector_entry_point", "sync")
    )
    assert native.metadata.get("autoreset_mode") == own.metadata.get("autoreset_mode")
    assert (native.action_space, native.observation_space) == (
        own.action_space,
        own.observation_space,
    )
    assert_equal(native.reset(seed=2), own.reset(seed=2))
    captures = 0
    for action in np.random.default_rng(0).uniform(-1, 1, (100, 1, 2)):
        results = native.step(action)
        assert_equal(results, own.step(action))
        captures += results[2][0]
    assert (captures > 0) == capture


def test_worlds_of_a_vector_env_restart_one_by_one():
    vector = gymnasium.make_vec(ENV_ID, 16, fixed=PREDATORS, terminate_on_capture=True)
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(vector, buffer_length=1000)
    vector.reset(seed=0)
    ended = np.zeros(16, bool)
    for _ in range(80):
        seen, rewards, terminated, truncated, _ = vector.step(np.full((16, 2), 0.1))
        assert seen in vector.observation_space
        assert_equal(~seen[:, :2].any(axis=1), ended)  # Only a new episode's prey is at rest.
        assert_equal(rewards < 0, terminated)
        ended = terminated | truncated
    assert len(set(vector.length_queue)) > 5
    assert max(vector.length_queue) <= 25


@pytest.mark.parametrize("make", [gymnasium.make, gymnasium.make_vec])
def test_more_than_one_free_seat_is_refused(make):
    with pytest.raises(InputError, match="one agent, but predator_0, predator_1, predator_2 are"):
        make(ENV_ID, fixed={"prey_0": "evader"})
