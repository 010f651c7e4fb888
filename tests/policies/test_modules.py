"""Torch and RLlib modules on a seat, and as model files."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from ray.rllib.algorithms.ppo.torch.default_ppo_torch_rl_module import DefaultPPOTorchRLModule
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from torch import nn

from predprey_env import Task, evaluate, load_policy, to_model
from predprey_env.base.errors import InputError
from predprey_env.policies.model import load_model

SEEN = np.random.default_rng(1).uniform(-2, 2, (500, 12)).astype(np.float32)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def mlp(between=nn.ReLU, *after, outputs=2):
    layers = nn.Linear(12, 16), between(), nn.Linear(16, 8), between(), nn.Linear(8, outputs)
    nn.init.normal_(layers[-1].weight, std=3)
    return nn.Sequential(*layers, *after)


class ActorCritic(nn.Module):
    """As single-file trainers write them."""

    def __init__(self):
        super().__init__()
        self.out, self.value = nn.Linear(9, 4, bias=False), nn.Linear(9, 1)
        self.trunk = nn.Linear(12, 9)

    def forward(self, seen):
        hidden = self.trunk(seen).relu_()
        mean, log_std = self.out(hidden).chunk(2, dim=1)
        self.last_value = self.value(hidden)
        return torch.distributions.Normal(mean, log_std.exp())


def stock_ppo(task, **model):
    spaces = {"observation_space": task.observation_space("predator")}
    spaces["action_space"] = task.action_space("predator")
    config = DefaultModelConfig(fcnet_hiddens=[16, 16], **model)
    return RLModuleSpec(DefaultPPOTorchRLModule, **spaces, model_config=config).build()


def saved(path, *teams, **options):
    to_model(*teams, **options).save(path / "m")
    return f"{path}/m:predator_2"


def test_a_bare_module_plays_as_its_function_does_and_is_left_as_it_was():
    network = mlp(nn.ReLU, nn.Dropout(), nn.BatchNorm1d(2)).double()
    table = evaluate([network, "chaser", network], "random", 30, 50)
    assert network.training
    assert network[-1].num_batches_tracked == 0

    def function(seen):
        return network.eval()(torch.tensor(seen).double()).detach().numpy()

    assert table.hits_predator_0.sum() > 0
    assert_frame_equal(table, evaluate([function, "chaser", function], "random", 30, 50))


@pytest.mark.parametrize(
    ("build", "head", "activation"),
    [
        (mlp, "raw", "relu"),
        (lambda: mlp(nn.Tanh, nn.Tanh()), "tanh", "tanh"),
        (lambda: mlp(nn.ReLU, nn.Hardtanh()), "linear", "relu"),
        (ActorCritic, "raw", "relu"),
    ],
)
def test_a_saved_network_acts_as_it_did(tmp_path, build, head, activation):
    network = build()
    name = saved(tmp_path, network, "model_1")
    result = network(torch.from_numpy(SEEN))
    expected = getattr(result, "loc", result).detach().numpy()
    assert_allclose(load_policy(name)(SEEN), expected, atol=1e-5)
    model = load_model(tmp_path / "m")
    spec = model.actors["predator_0"].spec
    assert (spec.head, spec.activation) == (head, activation)
    assert model.actors["prey_0"].spec == load_model("model_1").actors["prey_0"].spec


def test_logits_choose_a_discrete_action(tmp_path):
    network = mlp(outputs=5)
    expected = network(torch.from_numpy(SEEN)).argmax(1).tolist()
    assert len(set(expected)) > 1
    assert load_policy(network, continuous_actions=False)(SEEN).tolist() == expected
    assert (
        load_policy(saved(tmp_path, network, continuous_actions=False))(SEEN).tolist() == expected
    )


@pytest.mark.parametrize(
    ("continuous", "model"),
    [(True, {}), (True, {"free_log_std": True, "fcnet_activation": "relu"}), (False, {})],
)
def test_stock_ppo_is_saved_with_its_mode_and_its_noise(tmp_path, continuous, model):
    module = stock_ppo(Task(continuous_actions=continuous), **model)
    name = saved(tmp_path, module, continuous_actions=continuous)
    for deterministic in None, False:
        live, loaded = (
            load_policy(source, 3, deterministic=deterministic, continuous_actions=continuous)(SEEN)
            for source in (module, name)
        )
        assert_allclose(loaded, live, atol=1e-5)


def test_a_stock_module_that_is_told_to_sample_draws_from_its_own_distribution():
    module, seen = stock_ppo(Task()), np.tile(SEEN[0], (20_000, 1))
    inputs = module.forward_inference({"obs": torch.from_numpy(seen)})["action_dist_inputs"]
    theirs = module.get_inference_action_dist_cls().from_logits(inputs).sample().clip(-1, 1)
    ours = load_policy(module, 0, deterministic=False)(seen)
    assert_allclose([ours.mean(0), ours.std(0)], [theirs.mean(0), theirs.std(0)], atol=0.02)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: mlp(nn.GELU), "Sequential does not convert"),
        (lambda: mlp(nn.ReLU, nn.Sigmoid()), "does not convert"),
        (lambda: nn.Sequential(nn.LayerNorm(12), mlp()), "does not convert"),
        (lambda: nn.Sequential(mlp(outputs=12), nn.Tanh(), mlp()), "does not convert"),
        (lambda: "chaser", "chaser is no torch module"),
        (lambda: [mlp(), mlp()], "3 predator seats, but the team has 2"),
        (lambda: None, "name the predators"),
    ],
)
def test_what_no_model_can_hold_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        to_model(build())
