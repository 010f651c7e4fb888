import numpy as np
import pytest
import supersuit
from gymnasium.spaces import Box, Discrete
from mpe2 import simple_speaker_listener_v4, simple_spread_v4
from pettingzoo import ParallelEnv
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune import register_env

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.rllib import MADDPGConfig, fixed_modules
from tests.rllib.configs import buffer, same, small, weights


def registered(make):
    register_env("custom", lambda _: make())
    return "custom"


class ScaledByRLlibWrapper(ParallelPettingZooEnv):
    def step(self, actions):
        seen, rewards, *rest = super().step(actions)
        return seen, dict.fromkeys(rewards, 7.0), *rest


def scaled_by_supersuit():
    # SuperSuit changes the reward at each of the four agents' turns, and adds the results up.
    return supersuit.reward_lambda_v0(predprey_env.parallel_env(), lambda _: 7.0 / 4)


@pytest.mark.parametrize(
    "make",
    [
        scaled_by_supersuit,
        lambda: ParallelPettingZooEnv(scaled_by_supersuit()),
        lambda: ScaledByRLlibWrapper(predprey_env.parallel_env()),
    ],
)
def test_wrappers_are_never_bypassed(build, make):
    result = build(small(registered(make))).train()["env_runners"]
    assert result["agent_episode_returns_mean"]["prey_0"] == 7 * 25


def test_an_unwrapped_env_takes_the_batched_path_however_it_is_registered(build):
    name = registered(lambda: ParallelPettingZooEnv(predprey_env.parallel_env()))
    ours, theirs = build(small()), build(small(name))
    ours.train()
    theirs.train()
    assert same(weights(ours), weights(theirs))


def test_stacked_frames_reach_the_actors(build):
    name = registered(lambda: supersuit.frame_stack_v2(predprey_env.parallel_env(), 3))
    algorithm = build(small(name))
    algorithm.train()
    assert algorithm.get_module("prey_0").spec.widths == (30, 64, 64, 5)


def test_discrete_actions_are_stored_one_hot(build):
    algorithm = build(small(continuous_actions=False))
    algorithm.train()
    actions = buffer(algorithm)[:, 46:66].reshape(-1, 4, 5)
    assert (actions.sum(axis=2) == 1).all()
    assert actions.any(axis=0).all()


class Relay(ParallelEnv):
    """`early` terminates after 2 steps, `late` joins after 1, and time runs out after 4."""

    possible_agents = ("early", "late")

    def observation_space(self, agent):
        return Box(0, 9, (1,))

    def action_space(self, agent):
        return Discrete(2, start=3) if agent == "early" else Box(5, 6, (1,))

    def reset(self, seed=None, options=None):
        self.agents, self.time = ["early"], 1
        return {"early": np.float32([1])}, {}

    def step(self, actions):
        assert sorted(actions) == self.agents
        assert all(self.action_space(agent).contains(a) for agent, a in actions.items())
        self.time += 1
        present = sorted({*self.agents, "late"})
        ended = {agent: agent == "early" and self.time == 3 for agent in present}
        self.agents = [agent for agent in present if not ended[agent] and self.time < 5]
        seen = dict.fromkeys(present, np.float32([self.time]))
        return seen, dict.fromkeys(actions, 1.0), ended, dict.fromkeys(present, self.time == 5), {}


def test_agents_may_leave_early_and_join_late(build):
    algorithm = build(small(registered(Relay)).training(steps_per_update=8))
    result = algorithm.train()
    assert result["env_runners"]["agent_episode_returns_mean"] == {"early": 2, "late": 3}
    assert result["learners"]["early"]["critic_loss"] > 0
    episode = buffer(algorithm)[:4]
    assert episode[:, :2].tolist() == [[1, 0], [2, 2], [0, 3], [0, 4]]
    assert episode[:, 5:7].tolist() == [[2, 2], [0, 3], [0, 4], [0, 5]]
    learning, continues = episode[:, -4:-2], episode[:, -2:]
    assert learning.tolist() == [[1, 0], [1, 1], [0, 1], [0, 1]]
    assert continues.tolist() == [[1, 1], [0, 1], [0, 1], [0, 1]]


def test_an_env_that_does_not_fit_is_refused(build):
    class Pictures(Relay):
        def observation_space(self, agent):
            return Box(0, 1, (8, 8))

    with pytest.raises(InputError, match="needs flat Box observations, but early has"):
        build(small(registered(Pictures)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        simple_spread_v4.parallel_env,
        simple_speaker_listener_v4.parallel_env,
        lambda: simple_speaker_listener_v4.parallel_env(continuous_actions=True),
    ],
    ids=["spread", "speaker_listener", "continuous_speaker_listener"],
)
def test_maddpg_beats_random_play_on_mpe2(build, make):
    config = MADDPGConfig().environment(registered(make)).debugging(seed=0)
    config.evaluation(evaluation_duration=200).training(
        train_batch_size=256, steps_per_update=20, num_steps_sampled_before_learning_starts=2000
    )
    agents = make().possible_agents
    random = config.copy().multi_agent(policies=agents)
    random.rl_module(rl_module_spec=fixed_modules(dict.fromkeys(agents, "random")))
    baseline = build(random).evaluate()["env_runners"]["episode_return_mean"]
    algorithm = build(config)
    for _ in range(6):
        algorithm.train()
    learned = algorithm.evaluate()["env_runners"]["episode_return_mean"]
    print(f"mean return: random {baseline:.1f}, learned {learned:.1f}")
    assert learned > 0.85 * baseline  # Returns are negative.
