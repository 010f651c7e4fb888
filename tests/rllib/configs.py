import numpy as np

from predprey_env.rllib import ENV_ID, MADDPGConfig

AGENTS = ["predator_0", "predator_1", "predator_2", "prey_0"]


def small(env=ENV_ID, seed=0, **env_config):
    """A config whose every `train()` plays 8 episodes and makes 2 updates."""
    return (
        MADDPGConfig()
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


def mapped(config, *policies, **options):
    seats = dict(zip(AGENTS, policies, strict=True))
    return config.multi_agent(
        policies=set(policies), policy_mapping_fn=lambda agent, _, **__: seats[agent], **options
    )


def weights(algorithm):
    """Every actor's weights, by policy."""
    modules = algorithm.env_runner.module.get_state()
    return {name: state["weights"] for name, state in modules.items() if state}


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def buffer(algorithm):
    return algorithm.snapshot()[1]
