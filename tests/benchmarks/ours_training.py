"""Training under RLlib, timed through `Algorithm.train()`. Results are seconds."""

import statistics
import time

from predprey_env import rllib
from tests.benchmarks.ours_env import with_scenario
from tests.benchmarks.timing import serve


def seconds_per_step(config, idle_steps=0, warm_up_steps=0):
    """The median over iterations, once learning has run for `warm_up_steps` or ten seconds."""
    algorithm, steps = config.debugging(seed=0).build_algo(), 0

    def iteration():
        nonlocal steps
        before, start = steps, time.perf_counter()
        steps = algorithm.train()["num_env_steps_sampled_lifetime"]
        return (time.perf_counter() - start) / (steps - before)

    while steps <= idle_steps:  # Through the first update, which may compile.
        iteration()
    end = time.perf_counter() + 10
    while steps < idle_steps + warm_up_steps and time.perf_counter() < end:
        iteration()
    samples, end = [], time.perf_counter() + 3
    while len(samples) < 2 or time.perf_counter() < end:
        samples.append(iteration())
    algorithm.stop()
    return statistics.median(samples)


def maddpg(task=None, runners=0, own_module=False, gpus=0, **training):
    """Per update with its 100 env steps, after 1000 updates."""
    config = (
        rllib.MADDPGConfig()
        .environment(rllib.ENV_ID, env_config=task or {})
        .env_runners(num_env_runners=runners, num_envs_per_env_runner=40 // max(1, runners))
        .learners(num_gpus_per_learner=gpus)
        .training(**training)
    )
    if own_module:
        from ray.rllib.core.rl_module.rl_module import RLModuleSpec

        from tests.rllib.test_networks import Mine

        config.rl_module(rl_module_spec=RLModuleSpec(Mine))
    return 100 * seconds_per_step(config, config.num_steps_sampled_before_learning_starts, 100_000)


def update(width=64, batch=1024):
    """Per update, on a full buffer and after 1000 updates. Each still has 10 env steps."""
    config = (
        rllib.MADDPGConfig()
        .environment(rllib.ENV_ID)
        .reporting(min_sample_timesteps_per_iteration=1000)
        .training(
            hidden_widths=(width, width), train_batch_size=batch, steps_per_update=10,
            num_steps_sampled_before_learning_starts=1_000_000,
        )
    )  # fmt: skip
    return 10 * seconds_per_step(config, config.num_steps_sampled_before_learning_starts, 10_000)


def as_ippo(config, epochs):
    """The shape of the JAX peer. The prey sees less, so here each side has a policy."""
    return (
        config.environment(
            rllib.ENV_ID, env_config={"max_cycles": 100, "continuous_actions": False}
        )
        .multi_agent(
            policies={"predator", "prey"},
            policy_mapping_fn=lambda agent, *_, **__: agent.partition("_")[0],
        )
        .training(num_epochs=epochs, minibatch_size=3200, entropy_coeff=0.01, grad_clip=0.5)
    )


def ippo(epochs):
    config = rllib.MAPPOConfig().training(centralized_critic=False, hidden_widths=(64, 64))
    return seconds_per_step(as_ippo(config.env_runners(num_envs_per_env_runner=256), epochs))


def stock_ppo(epochs):
    """With a runner on each core. Its rounds are a quarter as long, to keep this short."""
    from ray.rllib.algorithms.ppo import PPOConfig

    rllib.start_ray(num_cpus=3)
    config = (
        PPOConfig()
        .env_runners(num_env_runners=2, num_envs_per_env_runner=32)
        .training(train_batch_size_per_learner=6400)
        .rl_module(model_config={"fcnet_hiddens": [64, 64], "fcnet_activation": "relu"})
    )
    return seconds_per_step(as_ippo(config, epochs))


def mappo(gpus=0, training=None, **task):
    """Per agent step, with the default recipe."""
    options = with_scenario({"max_cycles": 100, **task})
    config = rllib.MAPPOConfig().environment(rllib.ENV_ID, env_config=options)
    config.learners(num_gpus_per_learner=gpus).training(**training or {})
    return seconds_per_step(config) / (task.get("num_predators", 3) + 1)


serve(maddpg, update, ippo, stock_ppo, mappo)
