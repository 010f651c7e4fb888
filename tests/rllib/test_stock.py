import numpy as np
import pytest
import torch
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.env_context import EnvContext

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.rllib import ENV_ID, MADDPG, fixed_modules
from predprey_env.rllib.multi_agent_env import PursuitMultiAgentEnv
from tests.rllib.configs import AGENTS, buffer, mapped, small, trained


def ppo(**training):
    """Two PPO predators with one policy, beside a Chaser, against a frozen shipped prey."""
    config = mapped(PPOConfig(), "ppo", "ppo", "chaser", "prey", policies_to_train=["ppo"])
    return (
        config.environment(ENV_ID)
        .rl_module(
            rl_module_spec=fixed_modules(
                {"chaser": "chaser", "prey": "model_1:prey_0"}, learning=["ppo"]
            ),
            model_config={"fcnet_hiddens": [64, 64]},
        )
        .env_runners(num_env_runners=0, num_envs_per_env_runner=20)
        .training(**training)
        .debugging(seed=0)
    )


def test_stock_ppo_trains_beside_fixed_seats_and_its_checkpoint_takes_a_seat(build, tmp_path):
    algorithm = build(ppo(train_batch_size_per_learner=500, num_epochs=1))
    assert "policy_loss" in algorithm.train()["learners"]["ppo"]
    (episode, *_) = algorithm.env_runner.sample(num_episodes=1)
    chased = episode.agent_episodes["predator_2"]
    expected = predprey_env.load_policy("chaser")(np.array(chased.get_observations())[:-1])
    np.testing.assert_allclose(chased.get_actions(), expected, atol=1e-6)

    checkpoint = algorithm.save_to_path(tmp_path / "a: checkpoint")
    seen = np.random.default_rng(0).normal(size=(4, 12)).astype(np.float32)
    module = algorithm.get_module("ppo")
    means = module.forward_inference({"obs": torch.tensor(seen)})["action_dist_inputs"][:, :2]
    loaded = predprey_env.load_policy(f"rllib:{checkpoint}:ppo")
    np.testing.assert_allclose(loaded(seen), means.detach().clamp(-1, 1), atol=1e-6)
    by_name = [f"rllib:{checkpoint}:{name}" for name in ("ppo", "ppo", "chaser", "prey")]
    from_checkpoint = predprey_env.evaluate(by_name[:3], by_name[3], 20, 50)
    assert from_checkpoint.equals(
        predprey_env.evaluate([module, module, "chaser"], "model_1:prey_0", 20, 50)
    )
    with pytest.raises(InputError, match="no module 'pop'; did you mean 'ppo'"):
        predprey_env.load_policy(f"rllib:{checkpoint}:pop")


class Counting:
    def reset(self):
        self.step = 0

    def __call__(self, observations):
        self.step += 1
        return np.full((len(observations), 2), self.step / 100)


def test_a_stateful_class_has_its_own_episode_on_each_seat_of_either_runner(build):
    counted = np.arange(1, 26, dtype=np.float32) / 100
    modules = fixed_modules({"counting": Counting}, learning=["prey"])
    stock = ppo(train_batch_size_per_learner=300, num_epochs=1).env_runners(
        num_envs_per_env_runner=3
    )
    for config in stock, small():
        mapped(config, *["counting"] * 3, "prey", policies_to_train=["prey"])
        algorithm = trained(build(config.rl_module(rl_module_spec=modules)), 2)
        if config is stock:
            episodes = algorithm.env_runner.sample(num_episodes=4)
            pushes = np.array(
                [e.agent_episodes[a].get_actions() for e in episodes for a in AGENTS[:3]]
            )
        else:
            pushes = buffer(algorithm)[:, 46:52].reshape(-1, 25, 6)
        np.testing.assert_allclose(
            pushes, np.broadcast_to(counted[:, None], pushes.shape), atol=1e-6
        )


def test_a_late_policy_begins_each_episode_afresh_under_either_runner(build):
    modules = fixed_modules({"late": "chaser+late=2"}, learning=["prey"])
    configs = ppo(train_batch_size_per_learner=300, num_epochs=1), small()
    for config in configs:
        mapped(config, *["late"] * 3, "prey", policies_to_train=["prey"])
    stock, ours = (trained(build(each.rl_module(rl_module_spec=modules)), 2) for each in configs)
    episodes = stock.env_runner.sample(num_episodes=4)
    for pushes in (
        np.array([episode.agent_episodes["predator_0"].get_actions() for episode in episodes]),
        buffer(ours)[:, 46:48].reshape(-1, 25, 2),
    ):
        assert (np.linalg.norm(pushes, axis=-1).round(5) == [0, 0] + [1] * 23).all()


@pytest.mark.slow
def test_stock_ppo_predators_improve(build):
    def score():
        team = [algorithm.get_module("ppo")] * 2 + ["chaser"]
        hits = predprey_env.evaluate(team, "model_1:prey_0", episodes=2000, steps=25)["hits"]
        print(f"hits per 25 steps: {hits.mean():.3f} ± {hits.sem():.3f}")
        return hits.mean()

    algorithm = build(
        ppo(train_batch_size_per_learner=4000, minibatch_size=500, num_epochs=5, lr=1e-3,
            gamma=0.95, lambda_=0.9, vf_clip_param=1000.0)
    )  # fmt: skip
    before = score()
    for _ in range(60):
        algorithm.train()
    assert score() > 1.5 * before


def test_stock_runners_share_no_start():
    def starts():
        return [
            PursuitMultiAgentEnv(EnvContext({}, runner)).reset(seed=runner + index)[0]["prey_0"]
            for runner in (1, 2)
            for index in range(4)
        ]

    assert len({start.tobytes() for start in starts()}) == 8
    assert np.array_equal(starts(), starts())


def test_the_registered_env_lists_agents_in_order_and_renders():
    env = PursuitMultiAgentEnv({"render_mode": "rgb_array"})
    assert env.possible_agents == AGENTS
    assert env.render().shape == (700, 700, 3)


@pytest.mark.usefixtures("private_ray")
def test_a_tune_sweep_writes_tensorboard_curves(tmp_path):
    config = small(seed=tune.grid_search([0, 1])).training(
        lr=tune.grid_search([0.003]), max_episodes=16, fixed_opponents_interval=1
    )
    results = tune.Tuner(
        MADDPG, param_space=config, run_config=tune.RunConfig(storage_path=tmp_path, verbose=0)
    ).fit()
    assert results.num_errors == 0
    assert sorted((r.config["seed"], r.metrics["training_iteration"]) for r in results) == [
        (0, 2),
        (1, 2),
    ]
    assert results[0].checkpoint is not None
    events = next(tmp_path.rglob("events.out.tfevents.*")).read_bytes()
    for tag in ("env_runners/hits_mean", "prey_0/critic_loss", "fixed_opponents/hits_on_evader"):
        assert tag.encode() in events
