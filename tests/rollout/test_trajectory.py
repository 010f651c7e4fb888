import numpy as np

import predprey_env
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.noise import episode_keys
from predprey_env.rollout.loop import rollout
from predprey_env.rollout.trajectory import Recorder, join, seats_of

NAMES = ["chaser", "interceptor", "still", "evader"]


def recorded(first, count, **options):
    task = predprey_env.Task(**options)
    worlds, policies = Worlds(task, count), [predprey_env.load_policy(name) for name in NAMES]
    recorder = Recorder(worlds, seats_of(task), {"hits": worlds.hits})
    for _ in recorder.watch(rollout(worlds, policies, episode_keys(0, first, count))):
        pass
    return recorder.finish()


def test_a_step_leads_from_an_observation_by_its_actions_to_its_rewards():
    trajectory, env = recorded(0, 1, max_cycles=300), predprey_env.parallel_env(max_cycles=300)
    seen, _ = env.reset(seed=0)
    for step in range(300):
        assert np.array_equal(np.concatenate([*seen.values()]), trajectory.observations[step, :, 0])
        actions = dict(zip(env.agents, trajectory.actions[step, ..., 0], strict=True))
        seen, rewards, *_ = env.step(actions)
        assert list(rewards.values()) == trajectory.rewards[step, :, 0].tolist()
    assert trajectory.rewards.any()
    assert np.array_equal(trajectory.rewards[:, 3], -10 * trajectory.extras["hits"][1:, 3])
    assert trajectory.acting[:, 0, 0].tolist() == [True] * 300 + [False]


def test_joined_parts_of_uneven_length_equal_one_batch():
    options = {"max_cycles": 2000, "terminate_on_capture": True, "prey_max_speed": 1.2}
    whole = recorded(0, 30, **options)
    parts = join([recorded(0, 1, **options), recorded(1, 29, **options)])
    assert len(whole.rewards) > 128  # The recorder has had to grow.
    assert all(map(np.array_equal, whole.spans, parts.spans))
    acting = whole.acting[:, :1]
    assert np.array_equal(whole.observations * acting, parts.observations * acting)
    assert np.array_equal(whole.rewards, parts.rewards)
    assert np.array_equal(whole.extras["hits"], parts.extras["hits"])
