from collections import Counter

import numpy as np
import pytest
from ray.rllib.callbacks.callbacks import RLlibCallback

from tests.rllib.configs import buffer, registered, same, small, trained, weights
from tests.rllib.test_other_envs import Relay

EPISODES = []


@pytest.fixture(autouse=True)
def forget():
    EPISODES.clear()


class Watcher(RLlibCallback):
    def on_episode_created(self, *, episode, **_):
        episode.custom_data["calls"] = Counter(created=1)

    def on_episode_start(self, *, episode, **_):
        episode.custom_data["calls"]["start"] += 1

    def on_episode_step(self, *, episode, **_):
        episode.custom_data["calls"]["step"] += 1

    def on_episode_end(self, *, episode, metrics_logger, **_):
        metrics_logger.log_value("own_return", episode.get_return(), reduce="mean", window=8)
        EPISODES.append(episode)

    def on_sample_end(self, *, samples, metrics_logger, **_):
        metrics_logger.log_value("samples", len(samples), reduce="sum")


def test_an_episode_has_its_returns_rewards_observations_and_actions(build):
    algorithm = build(small(arena_size=0.4).callbacks(Watcher))
    sampled = algorithm.train()["env_runners"]
    assert sampled["own_return"] == pytest.approx(sampled["episode_return_mean"])
    assert (sampled["samples"], sampled["episode_return_mean"] > 0) == (8, True)
    for episode, rows in zip(EPISODES, buffer(algorithm).reshape(8, 25, -1), strict=True):
        assert episode.custom_data["calls"] == {"created": 1, "start": 1, "step": 25}
        assert (episode.is_truncated, episode.module_for("prey_0")) == (True, "prey_0")
        assert np.array_equal(episode.get_observations()["prey_0"][:-1], rows[:, 36:46])
        assert np.array_equal(episode.get_actions()["prey_0"], rows[:, 52:54])
        assert episode.get_rewards()["prey_0"] == rows[:, 111].tolist()
        hits = sum(info["hits"] for info in episode.get_infos()["prey_0"])
        assert -10 * hits == rows[:, 111].sum()


def test_callbacks_change_no_result_and_report_from_a_remote_runner(build):
    def log(*, episode, metrics_logger, **_):
        metrics_logger.log_value("captures", episode.is_terminated, reduce="sum")

    config = small(terminate_on_capture=True, arena_size=0.5)
    plain = build(config)
    watched = build(config.callbacks(on_episode_end=log).env_runners(num_env_runners=1))
    sampled = watched.train()["env_runners"]
    assert 0 < sampled["captures"] <= 8 * sampled["hits_mean"]
    assert same(weights(trained(plain)), weights(watched))


def test_episodes_of_agents_that_leave_early_and_join_late(build):
    trained(build(small(registered(Relay)).callbacks(Watcher)))
    assert EPISODES[0].get_rewards() == {"early": [1, 1], "late": [1, 1, 1]}
    assert (len(EPISODES), EPISODES[0].is_done) == (8, True)


def test_a_change_to_the_envs_as_they_are_created_is_played(build):
    def shorten(*, env, **_):
        env.max_cycles = 7

    result = build(small().callbacks(on_environment_created=shorten)).train()
    assert result["env_runners"]["episode_len_mean"] == 7
