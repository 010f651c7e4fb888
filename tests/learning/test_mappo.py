import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal

from predprey_env.kernels.mlp import split_layers
from predprey_env.learning.mappo import MAPPOCore, advantages, clipped_loss
from predprey_env.learning.recipe import MAPPORecipe
from predprey_env.learning.samples import Dealer
from tests.learning.parts import (
    CPU,
    PLACES,
    SEATS,
    flat_parameters,
    learning_actors,
    random_trajectory,
)


def test_advantages_worked_by_hand():
    # γ = λ = 1/2. The first agent is truncated after three steps, the second terminates then, the
    # third is truncated after two, and the fourth terminates after two.
    rewards = np.float32([1, 0, 2]).repeat(4).reshape(3, 4)
    values = np.float32([1, 2, 4, 8]).repeat(4).reshape(4, 4)
    acting = np.arange(4)[:, None] < [3, 3, 2, 2]
    found = advantages(rewards, values, acting, np.array([False, True, False, True]), 0.5, 0.5)
    # The errors r + V′/2 − V are (1, 0, 2), (1, 0, −2), (1, 0) and (1, −2).
    assert found.T.tolist() == [[1.125, 0.5, 2], [0.875, -0.5, -2], [1, 0, 0], [0.5, -2, 0]]


def test_the_clipped_loss_worked_by_hand():
    ratios = torch.tensor([[1.5, 1.5, 0.5, 0.5, 1.1]], requires_grad=True)
    loss = clipped_loss(ratios, torch.tensor([[1.0, -1, 1, -1, 2]]), 0.2)
    assert loss.item() == pytest.approx(-(1.2 - 1.5 + 0.5 - 0.8 + 2.2) / 5)
    assert (5 * torch.autograd.grad(loss, ratios)[0][0]).tolist() == pytest.approx(
        [0, 1, -1, 0, -2]
    )


@given(st.integers(1, 60), st.integers(1, 70))
def test_an_epoch_deals_every_usable_sample_into_equal_minibatches(count, most):
    table = np.float32([np.arange(200), -np.arange(200)])
    dealt = Dealer().deal(table, 3 * np.arange(count), most, 0, 0).numpy()
    assert set(dealt[:, 0].ravel()) == set(range(0, 3 * count, 3))
    assert np.array_equal(dealt[:, 1], -dealt[:, 0])
    assert dealt.shape[2] <= most
    assert dealt[:, 0].size < count + len(dealt)


def played(actors):
    """A random trajectory, with the traces that these actors would have left."""
    trajectory, traces = random_trajectory(), {}
    seen = torch.tensor(trajectory.observations[:-1]).permute(0, 2, 1).split([4, 3], dim=-1)
    for place, own in zip(PLACES, seen, strict=True):
        outputs = actors[place.policy].network(own).detach().permute(0, 2, 1).numpy()
        draws = outputs[:, :2] + 0.5 * trajectory.actions[:-1, place.seat]
        traces[place.name] = np.pad(
            np.concatenate([outputs, draws], axis=1), [(1, 0), (0, 0), (0, 0)]
        )
    return random_trajectory(extras=traces), seen


@pytest.mark.parametrize("is_mlp", [True, False])
def test_a_round_matches_ppo_written_out_in_plain_torch(is_mlp):
    recipe = MAPPORecipe(
        hidden_widths=(8,), num_epochs=3, lr=0.02, gamma=0.9, lambda_=0.8, entropy_coeff=0.1
    )
    core, actors = MAPPOCore(SEATS, recipe, 0, 1, CPU), learning_actors("linear", 0.5, is_mlp, True)
    core.seat(PLACES, actors)
    trajectory, seen = played(actors)
    critic = split_layers(core.networks[-1].state[0, 0], [7, 8, 2])
    joint = torch.tensor(trajectory.observations).permute(0, 2, 1)
    values = (joint @ critic[0][0].T).relu() @ critic[1][0].T
    expected = []
    for (seat, name), own in zip(PLACES, seen, strict=True):
        gains, running = torch.zeros(5, 4), 0
        for t in reversed(range(5)):
            reward = torch.tensor(trajectory.rewards[t, seat])
            running = reward + 0.9 * values[t + 1, :, seat] - values[t, :, seat] + 0.72 * running
            gains[t] = running
        gains = (gains - gains.mean()) / gains.std(correction=0)
        network = copy.deepcopy(actors[name].network)
        optimizer = torch.optim.Adam(network.parameters(), lr=0.02 * 0.75)
        draws = torch.tensor(trajectory.extras[f"{seat}:{name}"][1:, 4:]).permute(0, 2, 1)
        for epoch in range(3):
            mean, log_scale = network(own).chunk(2, dim=-1)
            log_p = Normal(mean, 0.5 * log_scale.exp()).log_prob(draws).sum(-1)
            old = old if epoch else log_p.detach()  # noqa: F821
            ratio = (log_p - old).exp()
            gain = torch.min(ratio * gains, ratio.clamp(0.8, 1.2) * gains)
            entropy = Normal(mean, 0.5 * log_scale.clamp(max=0).exp()).entropy().sum(-1)
            optimizer.zero_grad()
            (-(gain + 0.1 * entropy).mean()).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
        assert (ratio - 1).abs().max() > 0.2
        expected.append(flat_parameters(network))

    core.learn(trajectory, dict.fromkeys(PLACES, np.ones(4, bool)), actors, progress=0.25)
    for actor, wanted in zip(actors.values(), expected, strict=True):
        torch.testing.assert_close(flat_parameters(actor.network), wanted, atol=3e-4, rtol=0)


@pytest.mark.parametrize("centralized", [True, False])
def test_a_critic_learns_returns_of_any_scale_and_only_where_its_policy_sat(centralized):
    recipe = MAPPORecipe(gamma=0.0, num_epochs=10, centralized_critic=centralized, actor_lr=1e-9)
    core, actors = MAPPOCore(SEATS, recipe, 0, 1, CPU), learning_actors("linear", 0.5, True, True)
    trajectory, _ = played(actors)
    trajectory.rewards[:] = 1000 * trajectory.observations[:-1, [0, 4]] + 5000
    trajectory.rewards[:, 1, 2:] = -1e6
    held = {PLACES[0]: np.ones(4, bool), PLACES[1]: np.arange(4) < 2}
    reports = [core.learn(trajectory, held, actors) for _ in range(15)]
    for policy in "ab":
        assert reports[-1][policy]["critic_loss"] < 0.01 < reports[0][policy]["critic_loss"]
    assert core._return_scale()[0].ravel().tolist() == pytest.approx([5000, 5000], abs=600)
