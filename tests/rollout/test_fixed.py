"""Envs that play some seats themselves, and worlds that restart themselves."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_equal
from pettingzoo import test as official

import predprey_env
from predprey_env import BatchEnv, load_policy, parallel_env, record
from predprey_env.base.errors import InputError
from tests.env.scenarios import SafeZone
from tests.env.test_scenario import Restless, steady


class Winding:
    """Pushes ever further round, from the start of each episode."""

    def reset(self):
        self.angle = 0

    def __call__(self, observations):
        self.angle += 0.3
        return np.tile([np.cos(self.angle), np.sin(self.angle)], (len(observations), 1))


def chase(observations):
    return 5 * observations[..., 8:10]


def chasing(observations):
    return {agent: chase(seen) for agent, seen in observations.items()}


@pytest.mark.parametrize(
    ("prey", "options"),
    [
        ("model_1", {}),
        ("model_1:prey_0", {"observation_noise": 0.1}),
        (load_policy("model_1:prey_0", deterministic=True), {}),
        ("random", {"scenario": SafeZone}),
        ("evader", {"arena_size": 2, "prey_max_speed": 0.6}),
        (Winding, {}),
    ],
    ids=str,
)
def test_episode_k_plays_as_in_evaluate(prey, options):
    expected = record([chase] * 3, prey, 8, 20, seed=4, **options).positions[:, -1, 3]
    options = options | {"fixed": {"prey_0": prey}, "max_cycles": 20}
    for env, resets in (parallel_env(**options), 8), (BatchEnv(4, **options), 2):
        assert env.possible_agents == ["predator_0", "predator_1", "predator_2"]
        reached = []
        for number in range(resets):
            observations = env.reset(seed=None if number else 4)[0]
            while env.agents:
                observations = env.step(chasing(observations))[0]
            reached.append(env.state()[..., 12:14])
        assert_equal(np.vstack(reached), np.float32(expected))


def test_a_fixed_evader_steers_for_this_arena_also_after_it_changes():
    # At x = 1.5, a wall at 1 would drive it back, away from that wall and into the predators.
    start = {"positions": [[1.2, 0.1], [1.2, 0], [1.2, -0.1], [1.5, 0]], "contact_force": 0}
    made = parallel_env(fixed={"prey_0": "evader"}, arena_size=2)
    changed = parallel_env(fixed={"prey_0": "evader"})
    for env, options in (made, start), (changed, start | {"arena_size": 2}):
        env.reset(options=options)
        env.step(steady(env))
        assert env.state()[14] == pytest.approx(0.4)


def test_the_task_is_the_one_that_a_fixed_model_was_trained_on():
    slow = load_policy("model_1:prey_0", prey_max_speed=0.5)
    assert parallel_env(fixed={"prey_0": slow}).task.prey_max_speed == 0.5


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_pettingzoos_own_tests_pass():
    fixed = {"predator_0": "interceptor", "prey_0": "model_1"}
    official.parallel_api_test(parallel_env(fixed=fixed), num_cycles=60)
    official.api_test(predprey_env.env(fixed=fixed), num_cycles=60)
    official.parallel_seed_test(lambda: parallel_env(fixed=fixed), num_cycles=30)


def test_a_refused_step_leaves_the_fixed_seats_as_they_were():
    env = BatchEnv(3, fixed={"prey_0": Winding, "predator_0": "model_1"})
    env.reset(seed=0)
    twin = copy.deepcopy(env)
    for spoilt, message in ("predator_1", "is not finite"), ("prey_0", "the env plays prey_0"):
        with pytest.raises(InputError, match=message):
            env.step(steady(env) | {spoilt: np.full((3, 2), np.nan)})
    for _ in range(2):
        assert_equal(env.step(steady(env)), twin.step(steady(twin)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": "evader"}, "fixed must be a dict"),
        ({"fixed": {"prey_1": "evader"}}, "no agent 'prey_1'"),
        ({"fixed": {"prey_0": "chaser"}}, "cannot take a prey's seat"),
        ({"fixed": {"prey_0": "model_1"}, "num_predators": 4}, "trained with num_predators=3"),
        ({"fixed": {"prey_0": "still", "predator_0": "still"}, "num_predators": 1}, "every seat"),
        ({"autoreset": "yes"}, "autoreset: should be a valid boolean"),
        (
            {"fixed": {"prey_0": Winding}, "autoreset": True, "terminate_on_capture": True},
            r"Winding has a reset\(\) for a whole batch",
        ),
    ],
)
def test_bad_seats_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        BatchEnv(2, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fixed": {"prey_0": Winding}},
        {"fixed": {"prey_0": "model_1"}, "terminate_on_capture": True, "predator_radius": 0.4},
        {"fixed": {"predator_0": "random"}, "scenario": Restless, "observation_noise": 0.1},
    ],
    ids=["plain", "stateful", "captures", "scenario"],
)
def test_autoreset_plays_the_seeds_episodes_in_turn_and_keeps_their_last_observations(options):
    batch = BatchEnv(5, autoreset=True, max_cycles=6, **options)
    single = parallel_env(max_cycles=6, **options)

    def next_episode(seed=None):
        first = single.reset(seed=seed)[0]
        return first, [single.step(steady(single)) for _ in range(6) if single.agents]

    def of(world, values):
        return {agent: each[world] for agent, each in values.items()}

    batch.reset(seed=1)
    remaining = [next_episode(None if world else 1)[1] for world in range(5)]
    restarts = []
    for _ in range(20):
        seen, *results, infos = batch.step(steady(batch))
        restarts.append(0)
        for world in range(5):
            expected, *expected_results, expected_infos = remaining[world].pop(0)
            assert_equal([of(world, each) for each in results], expected_results)
            for agent, info in infos.items():
                assert_equal(
                    of(world, info), expected_infos[agent] | {"final_obs": expected[agent]}
                )
            if not remaining[world]:
                expected, remaining[world] = next_episode()
                restarts[-1] += 1
            assert_equal(of(world, seen), expected)
    ends_early = "scenario" in options or "terminate_on_capture" in options
    assert set(restarts) - {0, 5} if ends_early else restarts.count(5) == 3
