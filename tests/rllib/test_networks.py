"""Users' own networks, ids and scenarios, and that each learns."""

import numpy as np
import pandas as pd
import pytest
import torch
from ray.rllib.algorithms.ppo.ppo_catalog import PPOCatalog
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.rllib import actor_module
from tests.env.scenarios import SafeZone, Tiring, Whispers
from tests.rllib.configs import AGENTS, both, mapped, same, small, small_mappo, trained, weights


class Mine(TorchRLModule):
    def setup(self):
        size, extra = self.observation_space.shape[0], self.model_config.get("extra", nn.Identity())
        self.net = nn.Sequential(
            nn.Linear(size, 64),
            extra,
            nn.ReLU(),
            nn.Linear(64, 64),
            nn.ReLU(),
            nn.Linear(64, 2),
            nn.Tanh(),
        )

    def _forward(self, batch, **kwargs):
        return {"actions": self.net(batch["obs"])}


class Recurrent(Mine):
    def get_initial_state(self):
        return {"h": np.zeros(3)}


class Joined(nn.Module):
    def __init__(self, agent, observation_sizes, action_sizes):
        super().__init__()
        size = sum(observation_sizes.values()) + sum(action_sizes.values())
        self.net = nn.Sequential(
            nn.Linear(size, 64), nn.ReLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 1)
        )

    def forward(self, observations, actions):
        return self.net(torch.cat([*observations.values(), *actions.values()], dim=1))


def chase(small, spec=None, **env_config):
    """One policy for the team, against a prey that stands still."""
    config = mapped(small(arena_size=0.4, **env_config), "team", "team", "team", "still")
    config.env_runners(num_envs_per_env_runner=40).evaluation(evaluation_duration=200)
    config.rl_module(
        rl_module_spec=MultiRLModuleSpec(rl_module_specs={"team": spec or RLModuleSpec()})
    )
    if small is small_mappo:
        return config.training(minibatch_size=250, num_epochs=3)
    return config.training(
        replay_capacity=20_000, steps_per_update=50, train_batch_size=256, action_noise=0.5
    )


def gain(algorithm):
    """Its hits after 20,000 steps, over those of random predators."""
    random = predprey_env.evaluate(["random"] * 3, "still", 2000, 25, arena_size=0.4)["hits"].mean()
    return trained(algorithm, 20).evaluate()["env_runners"]["hits_mean"] / random


@both
def test_a_users_actor_and_critic_learn_and_the_actor_exports(build, small):
    algorithm = build(chase(small, RLModuleSpec(Mine)).training(critic=Joined))
    assert gain(algorithm) > 2.5
    module = algorithm.get_module("team")
    direct = predprey_env.evaluate([module] * 3, "still", 200, 25)
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)
    seen = torch.randn(20, 12, generator=torch.Generator().manual_seed(0))
    exported = algorithm.export_model().policy("predator_1")(seen.numpy())
    np.testing.assert_allclose(exported, module.net(seen).detach(), atol=1e-5)


@pytest.mark.parametrize(
    "config",
    [
        chase(small_mappo),
        chase(small_mappo, continuous_actions=False).training(centralized_critic=False),
        chase(
            small_mappo,
            RLModuleSpec(
                DefaultPPOTorchRLModule,
                model_config={"fcnet_hiddens": [64, 64], "fcnet_activation": "relu"},
                catalog_class=PPOCatalog,
            ),
        ),
        chase(small).training(twin_q=True, policy_delay=2, target_smoothing=0.2, action_noise=1),
    ],
    ids=["mappo", "discrete_ippo", "stock_module", "matd3"],
)
def test_it_learns(build, config):
    assert gain(build(config)) > 2.5


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (RLModuleSpec(Recurrent), "'team' is recurrent"),
        (RLModuleSpec(Mine, model_config={"extra": nn.Dropout()}), "has dropout"),
        (RLModuleSpec(Mine, model_config={"extra": nn.BatchNorm1d(64)}), "use LayerNorm"),
    ],
)
def test_a_module_that_cannot_learn_here_is_refused(build, spec, message):
    with pytest.raises(InputError, match=message):
        build(chase(small, spec))


def test_modules_that_share_a_layer_are_refused(build):
    layer = nn.Linear(64, 64)

    class Sharing(Mine):
        def setup(self):
            super().setup()
            self.net[1] = layer

    with pytest.raises(InputError, match="'predator_1' and 'predator_0' share parameters"):
        build(small().rl_module(rl_module_spec=RLModuleSpec(Sharing)))


@both
@pytest.mark.parametrize("spec", [None, RLModuleSpec(Mine)], ids=["ours", "mine"])
def test_a_restored_run_with_ids_and_a_users_critic_goes_on_exactly(build, small, spec):
    config = chase(small, spec).training(agent_id=True, critic=Joined)
    original = trained(build(config.env_runners(num_envs_per_env_runner=8)))
    restored = build(config)
    restored.set_state(original.get_state())
    assert same(weights(trained(original)), weights(trained(restored)))


@both
def test_a_team_with_ids_exports_as_plain_actors_that_differ_in_one_bias(build, small):
    algorithm = trained(build(chase(small).training(agent_id=True, deterministic_inference=True)))
    algorithm.evaluate()
    model, module = algorithm.export_model(), algorithm.get_module("team")
    pd.testing.assert_frame_equal(
        algorithm.evaluation_episodes, predprey_env.evaluate(model, "still", 200, 25)
    )
    first, second = (model.actors[agent].parameters for agent in AGENTS[:2])
    assert set(np.flatnonzero(first != second)) <= set(range(12 * 64, 13 * 64))
    seen = torch.randn(20, 12, generator=torch.Generator().manual_seed(0))
    with_id = torch.cat([seen, torch.tensor([[0.0, 1, 0]] * 20)], dim=1)
    plain = model.policy("predator_1", deterministic=True)(seen.numpy())
    np.testing.assert_allclose(plain, module(with_id).detach(), atol=1e-5)


@both
@pytest.mark.parametrize("scenario", [Tiring, SafeZone, Whispers])
def test_the_docs_scenarios_train_on_the_batched_path(build, small, scenario):
    algorithm = build(small(scenario=scenario).training(fixed_opponents_interval=1))
    before = weights(algorithm)
    assert "hits_on_evader" in algorithm.train()["fixed_opponents"]
    assert algorithm.env_runner.envs.is_batched
    assert not any(np.array_equal(before[k], v) for k, v in weights(algorithm).items())
    algorithm.evaluate()
    model = algorithm.export_model()
    direct = predprey_env.evaluate(model, model, 10, 25, scenario=scenario)
    pd.testing.assert_frame_equal(algorithm.evaluation_episodes, direct)


@pytest.mark.slow
@both
@pytest.mark.parametrize("parent", ["strong", "model_1"])
def test_going_on_from_a_model_with_default_settings_does_not_wreck_it(build, small, parent):
    def scores(model):
        matches = (model, "model_2"), ("model_2", model)
        return [predprey_env.evaluate(*match, 200, 500)["hits"].mean() for match in matches]

    config = type(small())().environment(predprey_env.ENV_ID).debugging(seed=0)
    specs = {agent: actor_module(f"{parent}:{agent}") for agent in AGENTS}
    algorithm = build(config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs)))
    made, taken = scores(parent)
    for iterations in 14, 3, 3, 10:
        model = trained(algorithm, iterations).export_model()
        print(parent, (made, taken), now := scores(model))
        assert now[0] > 0.7 * made
        assert now[1] < 1.5 * taken
    original = predprey_env.load_policy(f"{parent}:prey_0").source.model.actors["prey_0"]
    assert model.actors["prey_0"].parameters[0] != original.parameters[0]
    assert model.provenance["parents"]["prey_0"]["model"] == parent
    assert model.provenance["recipe"]["action_head"] == original.spec.head
