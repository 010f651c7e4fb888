import cmath
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from predprey_env import BatchEnv, load_policy, parallel_env
from predprey_env.base.errors import InputError
from predprey_env.policies.scripted import SCRIPTED

PURSUERS = ["chaser", "interceptor", "steering_interceptor"]


def sight(offset, prey_velocity=0j, own_velocity=0j):
    """A default predator's observation, from vectors written as x + iy."""
    vectors = [own_velocity, 0.1 - 0.2j, 0.3 + 0.4j, -0.5j, offset, prey_velocity]
    return np.array(vectors, np.complex64).view(np.float32)


def lead_angle(policy, phi, prey_speed=1.3, bearing=0.0, distance=0.5):
    """Degrees between the line of sight and the heading, counted toward the prey's motion."""
    line = cmath.rect(1, bearing)
    velocity = -line * cmath.rect(prey_speed, -math.radians(phi))
    heading = complex(*policy(sight(distance * line, velocity)))
    assert abs(heading) == pytest.approx(1, abs=1e-6)
    return math.degrees(cmath.phase(heading / line))


def paper_angle(phi, predator_speed, prey_speed):
    """Equations 1 to 3, in angles as the paper has them."""
    phi, ratio = math.radians(phi), predator_speed / prey_speed
    if ratio >= 1 or abs(phi) <= math.asin(ratio):
        return math.degrees(math.asin(math.sin(phi) / ratio))
    ahead = 1 / math.sqrt(1 - ratio**2)
    return math.degrees(math.atan2(ahead * math.sin(phi), 1 - ahead * math.cos(phi)))


def test_the_chaser_heads_straight_at_the_prey():
    assert_allclose(load_policy("chaser")(sight(0.3 - 0.4j, 1 + 0.5j)), [0.6, -0.8], atol=1e-6)


@pytest.mark.parametrize(
    ("phi", "theta"), [(0, 0), (30, 40.54), (90, 57.42), (135, 27.71), (180, 0)]
)
@pytest.mark.parametrize("side", [1, -1])
def test_the_interceptors_lead_angles(phi, theta, side):
    angle = lead_angle(load_policy("interceptor"), side * phi, bearing=2.0)
    assert angle == pytest.approx(side * theta, abs=0.005)


@pytest.mark.parametrize("nudge", [-1e-4, 0, 1e-4])
def test_both_branches_give_a_right_angle_where_they_meet(nudge):
    critical = math.degrees(math.asin(1 / 1.3))
    assert critical == pytest.approx(50.28, abs=0.005)
    assert lead_angle(load_policy("interceptor"), critical + nudge) == pytest.approx(90, abs=0.15)


def test_the_interceptor_follows_the_papers_equations_at_any_speeds():
    rng = np.random.default_rng(0)
    for predator_speed in 0.4, 1.0, 2.5:
        policy = load_policy("interceptor", predator_max_speed=predator_speed, damping=0.1)
        for phi, *scene in rng.uniform([-180, 0.01, 0, 0.01], [180, 3, 7, 2], (300, 4)):
            expected = paper_angle(phi, predator_speed, scene[0])
            assert lead_angle(policy, phi, *scene) == pytest.approx(expected, abs=0.01)


def test_against_a_still_prey_the_interceptor_is_a_chaser():
    assert_allclose(load_policy("interceptor")(sight(-0.3 + 0.4j)), [-0.6, 0.8], atol=1e-6)


def test_the_steering_interceptor_pushes_against_its_own_drift():
    policy = load_policy("steering_interceptor")
    assert_allclose(policy(sight(0.5)), [1, 0], atol=1e-6)
    # Wanted (1, 0), less the (0, 0.75) that is left of its velocity.
    assert_allclose(policy(sight(0.5, own_velocity=1j)), [0.8, -0.6], atol=1e-6)
    # At top speed it only makes up for damping: 0.25 of the 0.3 that a full push gives.
    assert_allclose(policy(sight(0.5, own_velocity=1)), [0.25 / 0.3, 0], atol=1e-6)


@pytest.mark.parametrize("name", PURSUERS)
@given(
    offset=st.sampled_from([0, 1e-40, 1e-20j, 1e6]), velocity=st.complex_numbers(max_magnitude=9)
)
def test_actions_are_finite_even_on_top_of_the_prey(name, offset, velocity):
    assert abs(complex(*load_policy(name)(sight(offset, velocity)))) <= 1 + 1e-6


def first_action(name, agent, start, **options):
    observations, _ = parallel_env(**options).reset(options=start)
    return load_policy(name, **options)(observations[agent])


@pytest.mark.parametrize("name", PURSUERS)
def test_the_nearest_of_several_prey_is_the_target(name):
    start = {
        "positions": [[0, 0], [0.05, 0.05], [0.8, 0], [0, -0.4], [-0.6, 0]],
        "velocities": [[0, 0], [0, 0], [0, 1], [0.6, 0], [0, -1]],
        "obstacles": [[-0.1, 0.1]],
    }
    action = first_action(name, "predator_0", start, num_predators=2, num_prey=3, num_obstacles=1)
    assert_allclose(action, [0, -1] if name == "chaser" else [0.6, -0.8], atol=1e-6)


@pytest.mark.parametrize("name", PURSUERS)
@pytest.mark.parametrize(("sensor_range", "expected"), [(0.5, [0, 1]), (0.3, [0, 0])])
def test_prey_out_of_sight_are_ignored(name, sensor_range, expected):
    start = {"positions": [[0, 0], [0.8, 0], [0, 0.4]]}
    options = {"num_predators": 1, "num_prey": 2, "sensor_range": sensor_range}
    assert_allclose(first_action(name, "predator_0", start, **options), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("offset", "action"), [(0, 0), (-0.5 + 0.4j, 1), (0.5 + 0.4j, 2), (0.4 - 0.5j, 3), (0.5j, 4)]
)
def test_a_discrete_chaser_takes_the_nearest_direction(offset, action):
    assert load_policy("chaser", continuous_actions=False)(sight(offset)) == action


@pytest.mark.parametrize(
    ("predator", "prey", "expected"),
    [([0.3, 0.4], [0, 0], [-0.6, -0.8]), ([0, 0], [0.9, 0], [-1, 0])],
)
def test_the_evader_flees_predators_and_walls(predator, prey, expected):
    action = first_action("evader", "prey_0", {"positions": [predator, prey]}, num_predators=1)
    assert_allclose(action, expected, atol=1e-6)


def test_random_fills_the_action_space_and_follows_its_seed():
    seen = np.zeros((20_000, 12))
    pushes = load_policy("random", seed=1)(seen)
    cells = np.histogram2d(*pushes.T, bins=4, range=[[-1, 1]] * 2)[0]
    assert cells.sum() == len(seen)
    assert_allclose(cells, len(seen) / 16, rtol=0.1)
    choices = load_policy("random", continuous_actions=False)(seen)
    assert_allclose(np.bincount(choices), [4000] * 5, rtol=0.05)
    again = load_policy("random", seed=1)
    assert np.array_equal([again(row) for row in seen[:3]], pushes[:3])
    assert not np.array_equal(load_policy("random", seed=2)(seen), pushes)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num_predators": 1, "num_prey": 3, "num_obstacles": 2},
        {"continuous_actions": False, "num_predators": 5, "edge_penalty": True},
        {"sensor_range": 0.9, "num_prey": 2, "terminate_on_capture": True},
        {"arena_size": 2, "predator_max_speed": 1.2, "predator_mass": 0.5, "dt": 0.05},
    ],
    ids=str,
)
def test_under_any_options_actions_are_valid_and_pursuers_beat_random_play(options):
    def hits(hunter, hunted):
        env = BatchEnv(64, max_cycles=40, **options)
        policies = [load_policy(name, **options) for name in (hunter, hunted)]
        observations, total = env.reset(seed=0)[0], 0
        while env.agents:
            actions = {a: policies[a.startswith("prey")](o) for a, o in observations.items()}
            observations, *_, infos = env.step(actions)
            total += infos["prey_0"]["hits"].sum()
        assert all(env.action_space(a).contains(actions[a][0]) for a in actions)
        return total

    scores = {name: hits(name, "still") for name, (role, _) in SCRIPTED.items() if role != "prey"}
    assert min(scores[name] for name in PURSUERS) > 2 * scores["random"]
    assert hits("chaser", "evader") < scores["chaser"]


@pytest.mark.parametrize("name", PURSUERS[1:])
@pytest.mark.filterwarnings("ignore:.*out of reach")
def test_an_interceptor_aims_with_the_speed_that_it_can_reach(name):
    seen = sight(0.5, 1j, own_velocity=0.3)
    capped, reached = (load_policy(name, predator_max_speed=speed)(seen) for speed in (2, 1.2))
    assert_allclose(capped, reached, atol=1e-6)
    assert not np.allclose(capped, load_policy(name)(seen), atol=0.01)


def test_an_interceptor_aims_with_its_own_seats_speed():
    bodies = {"predator_max_speed": [1, 0.5, 1.1]}
    for seat, speed in enumerate(bodies["predator_max_speed"]):
        policy = load_policy("interceptor", seat=f"predator_{seat}", **bodies)
        assert lead_angle(policy, 20) == pytest.approx(paper_angle(20, speed, 1.3), abs=0.01)
    with pytest.raises(InputError, match="name its seat"):
        load_policy("interceptor", **bodies)
    assert_allclose(load_policy("chaser", **bodies)(sight(0.3j)), [0, 1])
