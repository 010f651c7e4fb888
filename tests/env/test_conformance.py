"""PettingZoo's own tests, across the options."""

from functools import partial
from types import SimpleNamespace

import pettingzoo
import pytest
from pettingzoo import test as official

import predprey_env
from tests.env.scenarios import Whispers

pytestmark = [
    # The arena's walls are elastic, so observations have no fixed bounds; sizes differ by role.
    pytest.mark.filterwarnings("ignore:.*(infinity|different observation space|different shapes)"),
]

across_options = pytest.mark.parametrize(
    "options",
    [
        {},
        {"continuous_actions": False},
        {"num_predators": 1, "sensor_range": 0.4},
        {"num_predators": 5, "num_prey": 2, "num_obstacles": 3, "edge_penalty": True},
        {"terminate_on_capture": True, "predator_radius": 0.3, "max_cycles": 60},
        {"arena_size": 3, "prey_max_speed": 0, "dt": 0.05, "continuous_actions": False},
        {"nearest": 2, "observation_noise": 0.1, "predators_to_hit": 2, "distance_reward": 1},
        {"scenario": Whispers},
    ],
    ids=str,
)


def module_with(options):
    return SimpleNamespace(
        env=partial(predprey_env.env, **options),
        parallel_env=partial(predprey_env.parallel_env, **options),
    )


@across_options
def test_api(options):
    module = module_with(options)
    official.parallel_api_test(module.parallel_env(), num_cycles=100)
    official.api_test(module.env(), num_cycles=100)


@across_options
def test_seeds(options):
    module = module_with(options)
    official.parallel_seed_test(module.parallel_env, num_cycles=30)
    official.seed_test(module.env, num_cycles=30)


@across_options
def test_state(options):
    module = module_with(options)
    official.state_test(module.env(), module.parallel_env())


@across_options
def test_max_cycles(options):
    # This test starts from an unseeded reset and needs the episode to last.
    official.max_cycles_test(module_with(options | {"terminate_on_capture": False}))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="the registry came in PettingZoo 1.27")
@pytest.mark.parametrize(
    ("api", "kind"), [("parallel", pettingzoo.ParallelEnv), ("aec", pettingzoo.AECEnv)]
)
def test_pettingzoo_makes_it_by_name(api, kind):
    env = pettingzoo.make(api, "predprey/pursuit-v0", num_predators=2, max_cycles=7)
    assert isinstance(env, kind)
    assert env.possible_agents == ["predator_0", "predator_1", "prey_0"]
    assert env.unwrapped.max_cycles == 7
