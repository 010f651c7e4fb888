"""The kernel against a plain reading of the rules."""

import re
from ast import literal_eval

import numpy as np
import pytest
from numpy.testing import assert_allclose

from predprey_env import BatchEnv, Scenario, Task, parallel_env
from tests.env.reference import DEFAULTS, Reference

pytestmark = pytest.mark.filterwarnings("ignore:.*out of reach")


class Unchanged(Scenario):
    def hit(self, world):
        world.touching = world.touching

    def end(self, world):
        world.terminated = world.terminated


def random_options(rng):
    """Every option drawn afresh, with each constant within a factor of two of its default."""
    constants = {k: v * 2 ** rng.uniform(-1, 1) for k, v in DEFAULTS.items() if type(v) is float}
    flags = {k: rng.random() < 0.5 for k, v in DEFAULTS.items() if type(v) is bool}
    counts = {"predator": rng.integers(1, 6), "prey": rng.integers(1, 4)}
    for key, value in constants.items():
        if (role := key.partition("_")[0]) in counts and rng.random() < 0.5:
            constants[key] = list(value * rng.uniform(0.7, 1.4, counts[role]))
    added = {
        "team_reward": rng.choice([0, 0.3, 2]),
        "distance_reward": rng.uniform(0, 2),
        "predators_to_hit": rng.integers(1, min(3, counts["predator"]) + 1),
        "nearest": rng.integers(1, 5),
        "observation_noise": 0.01,
        "scenario": Unchanged,
    }
    added = {key: value if rng.random() < 0.5 else DEFAULTS[key] for key, value in added.items()}
    return constants | flags | added | {
        "num_predators": counts["predator"],
        "num_prey": counts["prey"],
        "num_obstacles": rng.integers(0, 4),
        "max_cycles": rng.integers(1, 7),
        "sensor_range": rng.uniform(0.05, 0.5) if rng.random() < 0.5 else None,
    }  # fmt: skip


def crowded_start(rng, task):
    """Bodies in a heap, often by a wall, and sometimes two on the very same point."""
    agents = len(task.agents)
    centre = rng.choice([-1, 0, 1], 2) * task.arena_size
    places = centre + rng.uniform(-0.25, 0.25, (agents + task.num_obstacles, 2))
    if rng.random() < 0.3:
        places[rng.integers(len(places))] = places[0]
    velocities = rng.uniform(-1.5, 1.5, (agents, 2))
    return {"positions": places[:agents], "velocities": velocities, "obstacles": places[agents:]}


def random_actions(rng, task, *batch):
    if task.continuous_actions:
        return {a: rng.uniform(-1.5, 1.5, (*batch, 2)).astype(np.float32) for a in task.agents}
    return {agent: rng.integers(5, size=batch or None) for agent in task.agents}


def assert_same_scene(env, observations, reference):
    assert_allclose(env.state(), reference.state(), atol=1e-6, rtol=0)
    assert list(observations) == [body.name for body in reference.agents]
    errors = [observations[body.name] - reference.observation(body) for body in reference.agents]
    noise, largest = reference.rules["observation_noise"], np.abs(np.concatenate(errors)).max()
    assert 0.3 * noise <= largest <= 6 * noise + 1e-6


def test_the_defaults_are_the_documented_ones(pytestconfig):
    page = (pytestconfig.rootpath / "docs/env.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| `?([\d.]+|True|False|None)`? \|", page, re.M)
    assert {option: literal_eval(value) for option, value in rows} == DEFAULTS
    assert Task().model_dump() == DEFAULTS


@pytest.mark.parametrize("vary", [False, True], ids=["default task", "random options"])
def test_crowded_episodes_follow_the_rules(vary):
    rng = np.random.default_rng(0)
    total_hits = 0
    for _ in range(300 if vary else 30):
        options = random_options(rng) if vary else {}
        env = parallel_env(**options)
        start = crowded_start(rng, env.task)
        reference = Reference(**start, **options)
        assert_same_scene(env, env.reset(options=start)[0], reference)
        while env.agents:
            actions = random_actions(rng, env.task)
            observations, rewards, terminations, truncations, infos = env.step(actions)
            expected_rewards, hits, terminated, truncated = reference.step(actions)
            assert_same_scene(env, observations, reference)
            assert rewards == pytest.approx(expected_rewards, rel=1e-6, abs=1e-5)
            assert {agent: info["hits"] for agent, info in infos.items()} == hits
            assert terminations == dict.fromkeys(hits, terminated)
            assert truncations == dict.fromkeys(hits, truncated)
            total_hits += hits["prey_0"]
    assert total_hits > 10


@pytest.mark.parametrize("size", [1, 7, 37, 300])
@pytest.mark.parametrize("seed", range(10))
def test_each_world_of_a_batch_equals_a_parallel_env_bit_for_bit(seed, size):
    rng = np.random.default_rng(seed)
    options = random_options(rng)
    batch, single = BatchEnv(size, **options), parallel_env(**options)
    starts = [crowded_start(rng, batch.task) for _ in range(size)]
    batch.reset(seed=seed, options={name: [start[name] for start in starts] for name in starts[0]})
    history = []
    while batch.agents:
        actions = random_actions(rng, batch.task, size)
        history.append((actions, batch.step(actions), batch.state()))
    checked = {0, size // 2, size - 1, *rng.integers(size, size=6)}
    for world in range(size):
        single.reset(seed=None if world else seed, options=starts[world])
        for actions, (*results, infos), state in history if world in checked else ():
            if single.agents:
                *expected, expected_infos = single.step({a: v[world] for a, v in actions.items()})
            else:
                expected[1] = dict.fromkeys(actions, 0)
                expected_infos = {agent: {"hits": 0} for agent in actions}
            assert state[world].tobytes() == single.state().tobytes()
            for agent in actions:
                assert infos[agent]["hits"][world] == expected_infos[agent]["hits"]
                for result, wanted in zip(results, expected, strict=True):
                    assert np.array_equal(result[agent][world], wanted[agent])
