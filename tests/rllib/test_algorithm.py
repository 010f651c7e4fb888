import numpy as np
import pandas as pd
import pytest
import torch
from ray.rllib.algorithms.algorithm import Algorithm

import predprey_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.rllib import ENV_ID, MADDPGConfig, actor_module, fixed_modules
from tests.rllib.configs import AGENTS, both, buffer, mapped, same, small, weights


def test_train_reports_the_standard_metrics(build):
    algorithm = build(small().training(fixed_opponents_interval=1, max_episodes=20))
    first, second, last = (algorithm.train() for _ in range(3))
    sampled = second["env_runners"]
    assert (sampled["num_episodes"], sampled["num_env_steps_sampled"]) == (8, 200)
    assert (sampled["episode_len_mean"], second["num_env_steps_sampled_lifetime"]) == (25, 400)
    assert sampled["num_agent_steps_sampled_lifetime"] == dict.fromkeys(AGENTS, 400)
    prey_return = buffer(algorithm)[200:400, 111].sum() / 8
    assert sampled["agent_episode_returns_mean"]["prey_0"] == pytest.approx(prey_return)
    assert sampled["hits_mean"] == pytest.approx(-prey_return / 10)
    assert second["learners"]["__all_modules__"]["num_updates_lifetime"] == 4
    assert second["learners"]["prey_0"]["critic_loss"] > 0
    assert first["fixed_opponents"]["hits_taken_from_interceptors"] > 10
    assert (second["done"], last["done"], last["env_runners"]["num_episodes"]) == (False, True, 4)


def test_the_last_iteration_may_be_short(build):
    config = small().training(max_episodes=12).reporting(min_sample_timesteps_per_iteration=1000)
    result = build(config).train()
    assert (result["done"], result["num_env_steps_sampled_lifetime"]) == (True, 300)


@both
def test_one_seed_gives_identical_weights_and_another_does_not(build, small):
    runs = [build(small(seed=seed)) for seed in (0, 0, 1)]
    for run in runs * 2:
        run.train()
    assert same(weights(runs[0]), weights(runs[1]))
    assert not same(weights(runs[0]), weights(runs[2]))
    assert not np.array_equal(weights(runs[0])["predator_0"], weights(runs[0])["predator_1"])


def test_a_buffer_row_is_one_step_of_one_episode(build):
    algorithm = build(mapped(small(), "chaser", "predator_1", "predator_2", "prey_0"))
    algorithm.train()
    env, chaser = predprey_env.parallel_env(), predprey_env.load_policy("chaser")
    for row in buffer(algorithm)[:50]:
        bodies = [row[start : start + 4] for start in (0, 12, 24, 36)]
        placement = {"velocities": [b[:2] for b in bodies], "positions": [b[2:] for b in bodies]}
        seen, _ = env.reset(options=placement)
        np.testing.assert_allclose(np.concatenate(list(seen.values())), row[:46], atol=1e-6)
        seen, rewards, *_ = env.step(dict(zip(AGENTS, row[46:54].reshape(4, 2), strict=True)))
        # This includes each episode's last step, whose next observation is not a new start.
        np.testing.assert_allclose(np.concatenate(list(seen.values())), row[54:100], atol=1e-4)
        np.testing.assert_allclose(row[100:102], chaser(row[54:66]), atol=1e-6)
        assert row[108:].tolist() == [*rewards.values(), 0, 1, 1, 1, 0, 1, 1, 1]


def test_n_step_reaches_the_buffer(build):
    rows = []
    for n_step in (1, 2):
        algorithm = build(small().training(n_step=n_step, gamma=0.5))
        algorithm.train()
        rows.append(buffer(algorithm).reshape(8, 25, -1).copy())
    one, two = rows
    assert np.array_equal(two[:, :-1, 54:108], one[:, 1:, 54:108])
    assert np.array_equal(two[:, :-1, 108], one[:, :-1, 108] + 0.5 * one[:, 1:, 108])
    assert two[..., 108].any()
    assert two[0, :, -1].tolist() == [0.5] * 24 + [1]


def test_a_capture_ends_the_bootstrapping(build):
    config = mapped(small(terminate_on_capture=True), "chaser", "chaser", "chaser", "prey_0")
    algorithm = build(config)
    assert algorithm.train()["env_runners"]["episode_len_mean"] < 25
    rows = buffer(algorithm)
    assert np.array_equal(rows[:, -1] == 0, rows[:, 111] < 0)


@both
def test_only_the_prey_learns_against_fixed_predators(build, small):
    config = mapped(small(), "chaser", "interceptor", "frozen", "prey", policies_to_train=["prey"])
    algorithm = build(config)
    before = weights(algorithm)
    assert algorithm.train()["learners"].keys() == {"prey", "__all_modules__"}
    assert np.array_equal(weights(algorithm)["frozen"], before["frozen"])
    assert not np.array_equal(weights(algorithm)["prey"], before["prey"])


def test_nothing_need_be_trainable(build):
    config = mapped(small(), "chaser", "chaser", "chaser", "prey", policies_to_train=[])
    config.rl_module(rl_module_spec=fixed_modules({"prey": "model_1:prey_0"}))
    algorithm = build(config.evaluation(evaluation_duration=30))
    assert algorithm.train()["env_runners"]["num_episodes"] == 8
    algorithm.evaluate()
    direct = predprey_env.evaluate(["chaser"] * 3, "model_1:prey_0", episodes=30, steps=25)
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)


def test_one_policy_learns_on_three_seats(build):
    config = mapped(small(), "team", "team", "team", "still").training(
        replay_capacity=20_000, steps_per_update=25, num_steps_sampled_before_learning_starts=2000
    )
    config.env_runners(num_envs_per_env_runner=40).training(train_batch_size=256)
    algorithm = build(config.evaluation(evaluation_duration=200))
    untrained = algorithm.evaluate()["env_runners"]["hits_mean"]
    for _ in range(20):
        algorithm.train()
    assert algorithm.evaluate()["env_runners"]["hits_mean"] > 5 * untrained
    actors = algorithm.export_model().actors
    assert list(actors) == AGENTS[:3]
    assert np.array_equal(actors["predator_0"].parameters, actors["predator_2"].parameters)


@both
def test_rllib_and_the_exported_model_play_the_same_episodes(build, small, tmp_path):
    config = small(seed=3).evaluation(
        evaluation_interval=1,
        evaluation_duration=300,
        evaluation_config={"env_config": {"max_cycles": 60}},
    )
    algorithm = build(config)
    result = algorithm.train()["evaluation"]["env_runners"]
    algorithm.export_model().save(path := tmp_path / "model.safetensors")
    direct = predprey_env.evaluate(path, path, episodes=300, steps=60, seed=3)
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)
    assert result["hits_mean"] == pytest.approx(direct["hits"].mean())
    assert result["episode_len_mean"] == 60


def test_evaluation_may_seat_another_team(build):
    def team(agent, episode, **_):
        return "prey_0" if agent == "prey_0" else "interceptor"

    config = small().multi_agent(policies={*AGENTS, "interceptor"})
    config.evaluation(evaluation_interval=1, evaluation_config={"policy_mapping_fn": team})
    algorithm = build(config)
    returns = algorithm.train()["evaluation"]["env_runners"]["module_episode_returns_mean"]
    assert returns.keys() == {"interceptor", "prey_0"}
    direct = predprey_env.evaluate(["interceptor"] * 3, algorithm.export_model(), 10, 25)
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)


def test_the_mapping_may_change_by_episode(build):
    def mapping(agent, episode, **_):
        return "still" if agent == "prey_0" and episode.index % 4 == 0 else agent

    algorithm = build(small().multi_agent(policies={*AGENTS, "still"}, policy_mapping_fn=mapping))
    steps = algorithm.train()["env_runners"]["num_module_steps_sampled"]
    assert (steps["still"], steps["prey_0"], steps["predator_0"]) == (50, 150, 200)
    rows = buffer(algorithm)
    assert np.array_equal(rows[:, 115] == 1, rows[:, 52:54].any(axis=1))


class Leftward:
    def __call__(self, observations):
        return np.tile([-1.0, 0.0], (len(observations), 1))


def test_a_users_class_and_function_take_seats_in_training(build):
    specs = fixed_modules({"class": Leftward, "function": lambda seen: seen[:, 2:4] / 4})
    config = mapped(small(), "class", "function", "predator_2", "prey_0")
    algorithm = build(config.rl_module(rl_module_spec=specs))
    algorithm.train()
    rows = buffer(algorithm)
    assert (rows[:, 46:48] == [-1, 0]).all()
    assert np.array_equal(rows[:, 48:50], rows[:, 14:16] / 4)


def test_a_saved_actor_goes_on_learning(build):
    specs = fixed_modules({})
    specs.add_modules({"team": actor_module("model_1:predator_1")})
    config = mapped(small(), *["team"] * 3, "prey_0").rl_module(rl_module_spec=specs)
    algorithm = build(config.training(critic_warmup=2, start_lr_scale=0.1))
    seen = np.random.default_rng(0).normal(size=(5, 12)).astype(np.float32)
    saved = predprey_env.load_policy("model_1:predator_1", deterministic=True)
    assert np.array_equal(
        algorithm.get_module("team").policy("predator_0", True)(seen), saved(seen)
    )
    before = weights(algorithm)["team"]
    algorithm.train()
    assert np.array_equal(weights(algorithm)["team"], before)
    algorithm.train()
    assert 0 < np.abs(weights(algorithm)["team"] - before).max() <= 0.00205  # Two Adam steps.
    acted = algorithm.get_module("team").forward_inference({"obs": torch.tensor(seen)})["actions"]
    assert acted.shape == (5, 2)


@pytest.mark.parametrize("way", ["from_checkpoint", "restore_from_path", "set_state"])
def test_a_restored_run_goes_on_as_the_original(build, tmp_path, way):
    original = build(small())
    for _ in range(3):  # The buffer wraps round.
        original.train()
    state, path = original.get_state(), original.save_to_path(tmp_path)
    original.train()
    expected = weights(original), buffer(original).copy()
    restored = Algorithm.from_checkpoint(path) if way == "from_checkpoint" else original
    if way != "from_checkpoint":
        getattr(restored, way)(state if way == "set_state" else path)
    result = restored.train()
    assert same(weights(restored), expected[0])
    assert np.array_equal(buffer(restored), expected[1])
    assert result["training_iteration"] == 4
    assert result["num_env_steps_sampled_lifetime"] == 800


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (small().learners(num_learners=2), "num_learners > 1"),
        (small().training(tau=2), "tau: should be less than or equal to 1"),
        (small().training(replay_capacity=10**12), "would need about 480,000.0 GB"),
        (small(num_predator=4), "did you mean 'num_predators'"),
        (small().multi_agent(policies={"a", "b"}), "gives predator_0 the policy 'predator_0'"),
        (
            mapped(small(), *["chaser"] * 3, "p", policies_to_train=["chaser"]),
            "has nothing to learn",
        ),
        (mapped(small(), *["all"] * 4), "'all' maps 12 numbers"),
        (MADDPGConfig(), "names no env"),
    ],
)
def test_what_cannot_work_is_refused(build, config, message):
    with pytest.raises(InputError, match=message):
        build(config).train()


@pytest.mark.parametrize(
    "config",
    [
        MADDPGConfig().environment(ENV_ID).env_runners(num_env_runners=50),
        MADDPGConfig().environment(ENV_ID).learners(num_gpus_per_learner=64),
    ],
)
def test_more_than_the_cluster_has_is_refused(build, config):
    with pytest.raises(RunError, match="more than this Ray's nodes can ever give"):
        build(config)
