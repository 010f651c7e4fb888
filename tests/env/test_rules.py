"""Small scenes with literal results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from predprey_env import BatchEnv, load_policy, parallel_env

APART = [[0, 0], [0.7, 0.7], [-0.7, 0.7], [0.7, -0.7]]
# With no contact force, bodies at rest stay where they are put.
GHOSTS = {"contact_force": 0}


def placed(positions, velocities=None, obstacles=None, **options):
    env = parallel_env(**options)
    env.reset(options={"positions": positions, "velocities": velocities, "obstacles": obstacles})
    return env


def step(env, **actions):
    rest = [0, 0] if env.task.continuous_actions else 0
    return env.step(dict.fromkeys(env.agents, rest) | actions)


def test_velocity_changes_before_position():
    env = placed(APART)
    assert_allclose(step(env, predator_0=[1, 0])[0]["predator_0"][:4], [0.3, 0, 0.03, 0], 1e-6)
    assert_allclose(step(env, predator_0=[1, 0])[0]["predator_0"][:4], [0.525, 0, 0.0825, 0], 1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", [list, tuple, np.float16, np.float32, np.float64])
def test_any_form_of_an_action_gives_the_same_step(form):
    env = placed(APART)
    step(env, predator_0=form([0.5, -0.5]))
    assert env.state()[:4].tolist() == np.float32([0.015, -0.015, 0.15, -0.15]).tolist()


@pytest.mark.parametrize(
    ("action", "velocity"), [([5, 0], [0.3, 0]), ([3e38, 0], [0.3, 0]), ([-3, 4], [-0.18, 0.24])]
)
def test_a_long_action_is_scaled_to_length_one(action, velocity):
    assert_allclose(step(placed(APART), predator_0=action)[0]["predator_0"][:2], velocity, 1e-6)


@pytest.mark.parametrize("form", [int, np.int64, np.uint8, np.array, float])
@pytest.mark.parametrize(
    ("choice", "push"), list(enumerate([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]]))
)
def test_discrete_actions_are_twins_of_unit_pushes(choice, push, form):
    continuous, discrete = placed(APART), placed(APART, continuous_actions=False)
    step(continuous, predator_0=push)
    step(discrete, predator_0=form(choice))
    assert np.array_equal(discrete.state(), continuous.state())
    assert_allclose(discrete.state()[:2], np.multiply(push, 0.03), 1e-6)


def test_top_speeds():
    env = placed([[-0.9, 0], [0.7, 0.7], [-0.7, 0.7], [-0.9, -0.5]])
    for _ in range(10):
        observations = step(env, predator_0=[1, 0], prey_0=[1, 0])[0]
    assert [observations[agent][0] for agent in ("predator_0", "prey_0")] == pytest.approx([1, 1.3])


def test_bodies_on_the_same_point_part_along_x():
    env = parallel_env()
    observations, _ = env.reset(options={"positions": [*APART[:3], [0, 0]]})
    for name in "chaser", "interceptor":
        assert np.isfinite(load_policy(name)(observations["predator_0"])).all()
    step(env)
    assert_allclose(
        env.state().reshape(4, 4)[[0, 3]], [[-0.1, 0, -1, 0], [0.125, 0, 1.25, 0]], 1e-6
    )


def test_walls_hold_a_crowd_and_let_it_go():
    directions = np.float32([[x, y] for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y] * 4)
    env = BatchEnv(len(directions), max_cycles=1010)
    env.reset(seed=0)
    for _ in range(1000):
        env.step(dict.fromkeys(env.agents, directions))
        assert np.abs(env.state().reshape(-1, 4)[:, :2]).max() <= 1.15
    while env.agents:
        env.step(dict.fromkeys(env.agents, -directions))
    positions = env.state().reshape(-1, 4, 4)[..., :2]
    assert (positions * directions[:, None]).max() < 0.85


@pytest.mark.parametrize(
    ("predators", "hits"),
    [
        ([[0.12, 0], [0.7, 0.7], [-0.7, 0.7]], [1, 0, 0, 1]),
        ([[0.12, 0], [0.7, 0.7], [-0.12, 0]], [1, 0, 1, 2]),
        ([[0.13, 0], [0.7, 0.7], [-0.7, 0.7]], [0, 0, 0, 0]),
        ([[0.6, 0.7], [0.7, 0.7], [-0.7, 0.7]], [0, 0, 0, 0]),
    ],
)
def test_hits_and_rewards(predators, hits):
    _, rewards, *_, infos = step(placed([*predators, [0, 0]], **GHOSTS))
    assert list(rewards.values()) == [10 * hits[3]] * 3 + [-10 * hits[3]]
    assert [info["hits"] for info in infos.values()] == hits


def test_a_hit_is_judged_after_the_move():
    env = placed([*APART[:3], [0.15, 0]])
    assert step(env, predator_0=[1, 0])[1]["prey_0"] == -10
    env = placed([*APART[:3], [0.12, 0]])
    assert step(env)[1]["prey_0"] == 0


def test_what_each_side_sees():
    env = parallel_env()
    start = {
        "positions": [[0, 0], [0.5, 0], [0, 0.5], [-0.5, 0]],
        "velocities": [[0, 0], [0, 0], [0, 0], [0.1, 0]],
    }
    observations, _ = env.reset(options=start)
    assert_allclose(observations["predator_0"], [0, 0, 0, 0, 0.5, 0, 0, 0.5, -0.5, 0, 0.1, 0])
    assert_allclose(observations["prey_0"], [0.1, 0, -0.5, 0, 0.5, 0, 1, 0, 0.5, 0.5])
    assert_allclose(env.state(), [0, 0, 0, 0, 0.5, 0, 0, 0, 0, 0.5, 0, 0, -0.5, 0, 0.1, 0])


def test_named_slices_and_the_sensor_range():
    env = parallel_env(num_predators=2, num_prey=2, num_obstacles=2, sensor_range=0.5)
    start = {
        "positions": [[0.25, 0], [0.25, 0.5], [-0.5, 0], [0.5, 0]],
        "velocities": [[1, 2], [3, 4], [5, 6], [7, 8]],
        "obstacles": [[0, 0], [0.9, 0.9]],
    }
    seen = env.reset(options=start)[0]["predator_0"]
    assert {k: seen[part].tolist() for k, part in env.observation_slices("predator_0").items()} == {
        "velocity": [1, 2],
        "position": [0.25, 0],
        "obstacle_offsets": [-0.25, 0, 0, 0],
        "predator_offsets": [0, 0.5],
        "prey_offsets": [0, 0, 0.25, 0],
        "prey_velocities": [0, 0, 7, 8],
    }


@pytest.mark.parametrize(
    ("position", "penalty"),
    [([0.9, 0], 0), ([0, -0.95], 0.5), ([0.95, 1.5], 0.5 + np.e), ([-9, 0], 10)],
)
def test_the_edge_penalty_falls_on_the_prey_alone(position, penalty):
    env = placed([[0.99, 0.5], *APART[1:3], position], edge_penalty=True, wall_stiffness=0)
    assert list(step(env)[1].values()) == pytest.approx([0, 0, 0, -penalty])


def test_an_episode_is_truncated_after_exactly_max_cycles():
    env = placed(APART)
    for count in range(1, 26):
        *_, terminations, truncations, _ = step(env)
        assert terminations == dict.fromkeys(env.possible_agents, False)
        assert truncations == dict.fromkeys(env.possible_agents, count == 25)
    assert env.agents == []
    with pytest.raises(RuntimeError, match=r"call reset\(\)"):
        env.step(dict.fromkeys(env.possible_agents, (0, 0)))


@pytest.mark.parametrize(("second_prey", "captured"), [([-0.1, 0], True), ([0.5, 0], False)])
def test_capture_needs_every_prey_at_once_and_outranks_the_time_limit(second_prey, captured):
    options = {"num_predators": 1, "num_prey": 2, "terminate_on_capture": True, "max_cycles": 1}
    _, _, terminations, truncations, _ = step(
        placed([[0, 0], [0.1, 0], second_prey], **options, **GHOSTS)
    )
    assert set(terminations.values()) == {captured}
    assert set(truncations.values()) == {not captured}


def test_starts_are_uniform_and_at_rest():
    env = BatchEnv(4000, num_obstacles=1, arena_size=2)
    env.reset(seed=0)
    state = env.state()
    agents = state[:, :16].reshape(-1, 4, 4)
    assert not agents[..., 2:].any()
    scaled = np.hstack([agents[..., :2].reshape(-1, 8) / 2, state[:, 16:] / 1.8])
    assert 0.999 < np.abs(scaled).max() <= 1
    assert_allclose(np.cov(scaled.T), np.eye(10) / 3, atol=0.025)


@pytest.mark.parametrize(("depth", "speed"), [(0.0405, 0.84), (0.05, 1.125)])
def test_a_wall_can_return_a_body_faster_than_it_came(depth, speed):
    velocities = [[0, 0]] * 3 + [[0.5, 0]]
    env = placed([*APART[:3], [0.95 + depth, 0]], velocities)
    assert max(-step(env)[0]["prey_0"][0] for _ in range(5)) == pytest.approx(speed)


def test_bodies_can_pass_through_each_others_edge_between_steps():
    # Halfway through the step their centres are 0.1 apart, and they touch at 0.125.
    positions = [[-0.05, 0], *APART[1:3], [0.065, 0.1]]
    env = placed(positions, [[1, 0], [0, 0], [0, 0], [-1.3, 0]])
    observations, *_, infos = step(env, predator_0=[1, 0], prey_0=[-1, 0])
    assert_allclose(observations["predator_0"][8:10], [-0.115, 0.1], atol=1e-6)
    assert infos["prey_0"]["hits"] == 0


HUDDLE = [[0.1, 0], [0, 0.2], [-0.3, 0], [0, 0]]


@pytest.mark.parametrize(
    ("options", "rewards"),
    [
        ({}, [10, 10, 10, -10]),
        ({"team_reward": 0}, [10, 0, 0, -10]),
        ({"team_reward": 0.25}, [10, 2.5, 2.5, -10]),
        ({"distance_reward": 2}, [9.8, 9.6, 9.4, -9.8]),
        ({"predators_to_hit": 2}, [10, 10, 10, -10]),
        ({"predators_to_hit": 3}, [0, 0, 0, 0]),
        ({"predators_to_hit": 3, "support_range": 0.3}, [10, 10, 10, -10]),
        ({"predators_to_hit": 2, "support_range": 0.15}, [0, 0, 0, 0]),
        ({"support_range": 0.01}, [10, 10, 10, -10]),
        ({"predator_radius": [0.01, 0.2, 0.01], "team_reward": 0}, [0, 10, 0, -10]),
    ],
)
def test_what_one_touch_pays(options, rewards):
    assert list(step(placed(HUDDLE, **GHOSTS, **options))[1].values()) == pytest.approx(rewards)


def test_nearest_bodies_come_first_and_missing_ones_are_zeros():
    env = placed(HUDDLE, nearest=2, sensor_range=0.38, **GHOSTS)
    seen = step(env)[0]
    parts = {
        name: seen["predator_2"][part]
        for name, part in env.observation_slices("predator_2").items()
    }
    assert_allclose(parts["predator_offsets"], [0.3, 0.2, 0, 0])
    assert_allclose(parts["prey_offsets"], [0.3, 0, 0, 0])
    assert_allclose(seen["prey_0"], [0] * 8 + [0.1, 0, 0, 0.2] + [0] * 8)


def test_observation_noise_is_gaussian_and_fresh_for_each_number_and_step():
    def observed(**options):
        env = BatchEnv(2000, **options)
        first = env.reset(seed=0)[0]
        second = env.step(dict.fromkeys(env.agents, np.ones((2000, 2))))[0]
        return np.hstack([*first.values(), *second.values()]), env.state()

    (noisy, state), (clean, same_state) = observed(observation_noise=0.1), observed()
    noise = (noisy - clean) / 0.1
    assert np.array_equal(state, same_state)
    assert_allclose(np.cov(noise.T), np.eye(92), atol=0.12)
    assert [noise.mean(), noise.var(), (noise**4).mean()] == pytest.approx([0, 1, 3], abs=0.05)
