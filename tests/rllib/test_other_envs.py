import os

import numpy as np
import pytest
import supersuit
from gymnasium.spaces import Box, Discrete
from mpe2 import simple_speaker_listener_v4, simple_spread_v4
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.rllib import ENV_ID, MADDPGConfig, MAPPOConfig, fixed_modules
from tests.rllib.configs import both, buffer, registered, same, small, small_mappo, trained, weights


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


def test_mappo_learns_where_agents_leave_early_and_join_late(build):
    algorithm = build(small_mappo(registered(Relay)))
    before = weights(algorithm)
    assert algorithm.train()["learners"]["late"]["critic_loss"] > 0
    assert not any(np.array_equal(before[k], v) for k, v in weights(algorithm).items())


def test_an_env_that_takes_turns_is_refused(build):
    class Turns(Relay):
        def step(self, actions):
            return {"late": np.float32([1])}, {}, {}, {}, {}

    with pytest.raises(InputError, match="every agent acts on every step"):
        build(small(registered(lambda: PettingZooEnv(predprey_env.env()))))
    with pytest.raises(InputError, match="early got no observation though its episode goes on"):
        build(small(registered(Turns))).train()


def test_a_subclass_of_rllibs_wrapper_has_the_envs_own_order_on_every_runner(build):
    class Shuffled(ParallelPettingZooEnv):
        def __init__(self, env):
            super().__init__(env)
            self.possible_agents = sorted(
                self.possible_agents, key=lambda a: hash((a, os.getpid()))
            )

    name = registered(lambda: Shuffled(predprey_env.parallel_env()))
    algorithm = build(small(name).env_runners(num_env_runners=1))
    orders = algorithm.env_runner_group.foreach_env_runner(lambda runner: runner.envs.agents)
    assert orders == [["predator_0", "predator_1", "predator_2", "prey_0"]] * 2


def test_a_wrapper_that_changes_only_rewards_keeps_the_hits_and_the_export(build):
    config = small(registered(scaled_by_supersuit)).training(fixed_opponents_interval=1)
    algorithm = build(config.evaluation(evaluation_duration=20))
    assert algorithm.train()["fixed_opponents"]["hits_taken_from_interceptors"] > 10
    hits = algorithm.evaluate()["env_runners"]["hits_mean"]
    assert hits == pytest.approx(algorithm.evaluation_episodes["hits"].mean())
    assert algorithm.evaluation_episodes["steps"].tolist() == [25] * 20
    assert algorithm.export_model().task == predprey_env.Task()


class Twice(BaseParallelWrapper):
    def step(self, actions):
        first, (seen, rewards, *rest) = super().step(actions)[1], super().step(actions)
        return seen, {agent: first[agent] + rewards[agent] for agent in rewards}, *rest


def test_hits_are_counted_within_a_wrapper_that_merges_steps(build):
    name = registered(lambda: Twice(predprey_env.parallel_env(max_cycles=200)))
    sampled = build(small(name).training(steps_per_update=10**6)).train()["env_runners"]
    assert sampled["episode_len_mean"] == 100
    assert 0 < sampled["hits_mean"] == -sampled["agent_episode_returns_mean"]["prey_0"] / 10


@pytest.mark.parametrize(
    "wrap",
    [
        Twice,
        lambda env: supersuit.frame_stack_v2(env, 3),
        lambda env: supersuit.observation_lambda_v0(env, lambda seen, _: 2 * seen),
        lambda env: supersuit.action_lambda_v1(env, lambda push, _: -push, lambda space: space),
    ],
)
def test_actors_of_a_changed_task_are_not_passed_off_as_the_plain_ones(build, wrap):
    algorithm = build(small(registered(lambda: wrap(predprey_env.parallel_env(max_cycles=20)))))
    with pytest.raises(InputError, match="under a wrapper that changes"):
        algorithm.export_model()
    with pytest.raises(InputError, match="under a wrapper that changes"):
        predprey_env.evaluate("model_1", [algorithm.get_module("prey_0")], 1, 1)


@both
def test_an_env_that_plays_a_seat_itself(build, small):
    config = small(ENV_ID, fixed={"prey_0": "evader"}).training(fixed_opponents_interval=1)
    algorithm = build(config)
    assert algorithm.train()["fixed_opponents"].keys() == {"hits_on_evader"}
    assert list(trained(algorithm).export_model().actors) == predprey_env.Task().predators


@pytest.mark.slow
def test_mappo_does_as_well_as_stock_ppo_on_simple_spread(build):
    """Both have the same networks, rates, entropy bonus, rounds and minibatches: 200,000 steps."""
    name = registered(lambda: ParallelPettingZooEnv(simple_spread_v4.parallel_env()))
    agents, returns = simple_spread_v4.parallel_env().possible_agents, {}
    ours = MAPPOConfig().env_runners(num_envs_per_env_runner=160)
    ours.reporting(min_sample_timesteps_per_iteration=0).training(num_epochs=4, minibatch_size=500)
    ours.training(lr=1e-3, entropy_coeff=0.0)
    stock = PPOConfig().env_runners(num_env_runners=0, num_envs_per_env_runner=20)
    stock.multi_agent(policies=agents, policy_mapping_fn=lambda agent, *_, **__: agent)
    stock.training(num_epochs=4, minibatch_size=500, lr=1e-3, lambda_=0.9, vf_clip_param=1e4)
    stock.rl_module(model_config={"fcnet_hiddens": [64, 64]})
    for kind, config in ("MAPPO", ours), ("PPO", stock):
        algorithm = trained(build(config.environment(name).debugging(seed=0)), 45)
        last = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(5)]
        returns[kind] = np.mean(last)
    print(returns)
    assert returns["MAPPO"] >= returns["PPO"]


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
