"""What docs/simple_tag.md says, against mpe2 itself."""

import numpy as np
import pytest
from mpe2 import simple_tag_v4
from numpy.testing import assert_allclose

from predprey_env import parallel_env


@pytest.mark.parametrize("sensor_range", [None, 0.6])
def test_only_the_order_of_a_step_differs(sensor_range):
    theirs = simple_tag_v4.parallel_env(num_good=2, radius=sensor_range, knn_mode="masked")
    ours = parallel_env(
        num_prey=2, num_obstacles=2, continuous_actions=False, edge_penalty=True, wall_stiffness=0,
        sensor_range=sensor_range,
    )  # fmt: skip
    world, rng = theirs.unwrapped.world, np.random.default_rng(0)
    for seed in range(40):
        their_observations, _ = theirs.reset(seed=seed)
        start = {
            "positions": [agent.state.p_pos for agent in world.agents],
            "obstacles": [landmark.state.p_pos for landmark in world.landmarks],
        }
        observations, _ = ours.reset(options=start)
        assert_allclose(
            np.hstack([*observations.values()]),
            np.hstack([*their_observations.values()]),
            atol=1e-6,
        )

        actions = rng.integers(5, size=5)
        _, rewards, *_ = ours.step(dict(zip(ours.agents, actions, strict=True)))
        theirs.step(dict(zip(theirs.agents, actions, strict=True)))
        # Their bodies have our velocities, but move by them only on the next step.
        for agent in world.agents:
            agent.state.p_pos += 0.1 * agent.state.p_vel
        state = [[*agent.state.p_pos, *agent.state.p_vel] for agent in world.agents]
        assert_allclose(ours.state()[:20].reshape(5, 4), state, atol=1e-6)
        their_rewards = [theirs.unwrapped.scenario.reward(agent, world) for agent in world.agents]
        assert list(rewards.values()) == pytest.approx(their_rewards, abs=1e-5)
