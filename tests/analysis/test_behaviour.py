from dataclasses import replace

import numpy as np
import pytest

from predprey_env.analysis.behaviour import (
    BINS,
    coarse_map,
    gait,
    likeness,
    neural_diversity,
    occupancy,
    opening_share,
    separation,
)
from predprey_env.analysis.recording import record
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task

# The prey is 0.5 to the right and moves up at 0.5, so an Interceptor leads it by 30°.
SEEN = np.array([[0, 0, 0, 0, 1, 1, -1, 1, 0.5, 0, 0, 0.5]] * 4)


def pushing(x, y):
    return lambda observations: np.tile([x, y], (len(observations), 1))


def standing(places, prey_velocity):
    """A recording of one moment."""
    velocities = np.array([[0, 0]] * 3 + [prey_velocity])
    return replace(
        record(["still"] * 3, "still", episodes=1, steps=1), positions=np.array([[places]]),
        velocities=velocities[None, None], played=np.ones((1, 1), bool),
    )  # fmt: skip


def test_opening_share():
    assert opening_share(np.ones(1000)) == 0.025
    assert opening_share([3] + [0] * 24 + [1]) == 0.75
    assert np.isnan(opening_share(np.zeros(50)))


def test_occupancy_of_the_arena():
    recording = standing([[0.51, -0.99], [1.05, 0.01], [0, 0], [0, 0]], [0, 0])
    assert occupancy(recording, "predator_0")[0, 18] == 1
    assert occupancy(recording, "predator_1")[12, BINS - 1] == 1
    with pytest.raises(InputError, match="did you mean 'arena'"):
        occupancy(recording, "predator_0", "arnea")


def test_occupancy_around_the_prey_turns_with_it():
    # The prey heads along +x: predator 0 is ahead of it, 1 is on its left, and 2 is far behind.
    recording = standing([[0.91, -0.01], [0.41, 0.49], [-0.9, 0], [0.4, 0]], [1, 0])
    assert occupancy(recording, "predator_0", "prey")[18, 12] == 1
    assert occupancy(recording, "predator_1", "prey")[12, 6] == 1
    assert occupancy(recording, "predator_2", "prey").sum() == 0


def test_the_coarse_map_and_the_gait():
    recording = standing([[0.51, -0.99], [0.3, 0.4], [0, 0], [0, 0]], [0.6, -0.8])
    assert coarse_map(recording, "predator_0")[0, 6] == 1
    assert gait(recording, "predator_1") == pytest.approx((0, 0.5))
    assert gait(recording, "prey_0") == pytest.approx((1, 0))


def test_separation():
    left, right, both, outside = map(np.array, ([1, 0], [0, 1], [0.5, 0.5], [0, 0]))
    assert separation([left, left]) == 0
    assert separation([left, right]) == separation([left, outside]) == 1
    assert separation([left, right, both]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("policy", "chaser", "interceptor"),
    [
        ("chaser", 1, 0.866),
        ("interceptor", 0.866, 1),
        (pushing(0, 0.2), 0, 0.5),
        (pushing(-1, 0), -1, -0.866),
        ("still", 0, 0),
    ],
)
def test_likeness(policy, chaser, interceptor):
    expected = {"chaser": chaser, "interceptor": interceptor}
    assert likeness(policy, SEEN) == pytest.approx(expected, abs=1e-3)


def test_neural_diversity():
    assert neural_diversity(["random"] * 3, SEEN) == 0
    # A push longer than 1 acts as one of length 1.
    team = [pushing(5, 0), pushing(-1, 0), pushing(0, 0)]
    assert neural_diversity(team, SEEN) == pytest.approx((2 + 1 + 1) / 3)
    assert neural_diversity(["chaser", "interceptor"], SEEN) == pytest.approx(0.5176, abs=1e-4)


def test_discrete_actions_count_as_their_pushes():
    def up(observations):
        return np.full(len(observations), 4)

    task = Task(continuous_actions=False)
    assert neural_diversity(["chaser", up], SEEN, task) == pytest.approx(2**0.5)


def test_observations_of_another_task_are_refused():
    with pytest.raises(InputError, match=r"must have shape \(4, 12\)"):
        likeness("chaser", SEEN[:, :10])
