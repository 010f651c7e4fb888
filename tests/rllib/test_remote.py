import os
import signal

import numpy as np
import pandas as pd
import pytest

import predprey_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.rllib import fixed_modules
from tests.rllib.configs import buffer, mapped, same, small, small_mappo, trained, weights


def kill_runners(algorithm, *ids):
    group = algorithm.env_runner_group
    pids = group.foreach_env_runner(
        lambda _: os.getpid(), local_env_runner=False, remote_worker_ids=list(ids)
    )
    for pid in pids:
        os.kill(pid, signal.SIGKILL)


def test_two_runners_do_what_one_would_even_as_they_die(build):
    local = build(small().env_runners(num_envs_per_env_runner=4).evaluation(evaluation_duration=7))
    remote = build(
        small()
        .env_runners(num_env_runners=2, num_envs_per_env_runner=2)
        .evaluation(evaluation_duration=7)
        .fault_tolerance(restart_failed_env_runners=False, ignore_env_runner_failures=True)
    )
    for algorithm in (local, remote) * 2:
        algorithm.train()
        algorithm.evaluate()
    assert len({row.tobytes() for row in buffer(remote)[:100:25, :46]}) == 4  # Four starts.
    assert same(weights(local), weights(remote))
    pd.testing.assert_frame_equal(local.evaluation_episodes, remote.evaluation_episodes)

    kill_runners(remote, 1)
    local.train()
    assert remote.train()["env_runners"]["num_episodes"] == 4
    assert same(weights(local), weights(remote))

    kill_runners(remote, 2)
    with pytest.raises(RunError, match="every env runner has died"):
        remote.train()


def test_mappo_gives_the_same_weights_whatever_the_threads_runners_and_learner(build):
    def config(runners, threads):
        config = small_mappo(terminate_on_capture=True).training(
            num_threads=threads, minibatch_size=2500
        )
        return config.env_runners(
            num_env_runners=runners, num_envs_per_env_runner=260 // (runners or 1)
        )

    ways = [config(0, 1), config(0, 2), config(2, 1).learners(num_learners=1)]
    first, *others = (weights(trained(build(way), 2)) for way in ways)
    assert all(same(first, other) for other in others)


def test_a_saved_predator_holds_three_seats_on_a_runner_that_restarts(build):
    def prey(observations):
        return np.full((len(observations), 2), np.nan if len(observations) == 3 else 0.5)

    config = mapped(small(), "saved", "saved", "saved", "prey")
    config.rl_module(rl_module_spec=fixed_modules({"saved": "model_1:predator_2", "prey": prey}))
    algorithm = build(config.env_runners(num_env_runners=1).evaluation(evaluation_duration=40))
    kill_runners(algorithm, 1)
    algorithm.evaluate()
    direct = predprey_env.evaluate(["model_1:predator_2"] * 3, prey, episodes=40, steps=25)
    assert direct["hits"].sum() > 0
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)

    algorithm.config._is_frozen = False
    algorithm.config.evaluation_duration = 3
    with pytest.raises(InputError, match="returned by prey is not finite"):
        algorithm.evaluate()
