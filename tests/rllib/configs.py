import os

import numpy as np
import pytest
from ray.tune import register_env

from predprey_env.rllib import ENV_ID, MADDPGConfig, MAPPOConfig

AGENTS = ["predator_0", "predator_1", "predator_2", "prey_0"]
GPUS = int(os.environ.get("TEST_GPUS", "0"))


def small(env=ENV_ID, seed=0, **env_config):
    """A config whose every `train()` plays 8 episodes and makes 2 updates."""
    return (
        MADDPGConfig()
        .learners(num_gpus_per_learner=GPUS)
        .environment(env, env_config=env_config)
        .env_runners(num_envs_per_env_runner=8)
        .training(
            train_batch_size=64,
            replay_capacity=500,
            num_steps_sampled_before_learning_starts=0,
            fixed_opponents_interval=0,
        )
        .reporting(min_sample_timesteps_per_iteration=0)
        .debugging(seed=seed)
    )


def small_mappo(env=ENV_ID, seed=0, **env_config):
    """The same for MAPPO."""
    return (
        MAPPOConfig()
        .learners(num_gpus_per_learner=GPUS)
        .environment(env, env_config=env_config)
        .env_runners(num_envs_per_env_runner=8)
        .training(minibatch_size=100, fixed_opponents_interval=0)
        .reporting(min_sample_timesteps_per_iteration=0)
        .debugging(seed=seed)
    )


both = pytest.mark.parametrize("small", [small, small_mappo], ids=["maddpg", "mappo"])


def registered(make):
    register_env("custom", lambda _: make())
    return "custom"


def trained(algorithm, iterations=1):
    for _ in range(iterations):
        algorithm.train()
    return algorithm


def mapped(config, *policies, **options):
    seats = dict(zip(AGENTS, policies, strict=True))
    return config.multi_agent(
        policies=set(policies), policy_mapping_fn=lambda agent, _, **__: seats[agent], **options
    )


def weights(algorithm):
    """Every actor's weights, by policy."""
    modules = algorithm.env_runner.module.get_state()
    return {
        name: np.concatenate([part.ravel() for part in state.values()])
        for name, state in modules.items()
        if state
    }


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def buffer(algorithm):
    return algorithm.snapshot()["replay"]["rows"]
