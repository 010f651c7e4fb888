from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from predprey_env.base.errors import InputError, RunError
from predprey_env.kernels.mlp import split_layers
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning import losses
from predprey_env.learning.cohort import Cohort
from predprey_env.learning.heads import ActionHead
from predprey_env.learning.recipe import Recipe, rate_at
from predprey_env.learning.stack import Stack, glorot
from predprey_env.learning.transitions import Layout, Seat
from predprey_env.learning.updater import Updater
from predprey_env.learning.weights import Weights
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec

CPU = torch.device("cpu")
PUSH = Box(-1, 1, (2,), np.float32)
LAYOUT = Layout([Seat("a", 4, PUSH), Seat("b", 3, PUSH)])


def spec(inputs, noise=1.0):
    return ActorSpec(widths=(inputs, 16, 16, 5), head="gumbel", noise=noise)


def random_rows(count):
    rows = np.random.default_rng(0).normal(size=(count, LAYOUT.width)).astype(np.float32)
    rows[:, LAYOUT.learning] = rows[:, LAYOUT.continues] = 1
    return rows


def make_updater(threads=1, noise=1.0, **options):
    recipe = Recipe(
        hidden_widths=(16, 16), num_steps_sampled_before_learning_starts=0, steps_per_update=1,
        replay_capacity=100, **{"train_batch_size": 200} | options,
    )  # fmt: skip
    specs = {"a": spec(4, noise), "b": spec(3, noise)}
    rng = np.random.default_rng(1)
    actors = {name: torch.tensor(glorot(each.widths, rng)) for name, each in specs.items()}
    return Updater(LAYOUT, {0: "a", 1: "b"}, specs, recipe, 0, threads, CPU), actors


def test_the_target_bootstraps_unless_terminated():
    target = losses.td_target(
        torch.tensor([10.0, 10.0]), torch.tensor([1.0, 0.0]), torch.tensor([2.0, 2.0]), 0.95
    )
    assert target.tolist() == pytest.approx([11.9, 10.0])


def test_losses_have_their_literal_values():
    values, weights = torch.tensor([[1.0, 3.0]]), torch.tensor([[1.0, 1.0]])
    assert losses.critic_loss(values, torch.tensor([[0.0, 0.0]]), weights).item() == 5
    assert losses.critic_loss(values, torch.zeros(1, 2), torch.tensor([[1.0, 0.0]])).item() == 0.5
    logits = torch.full((1, 5, 2), 10.0)
    assert losses.actor_loss(values, logits, weights, 0.001).item() == pytest.approx(-2 + 0.1)


def test_the_papers_schedule():
    due = Recipe().updates_due
    assert [due(25_000), due(25_699), due(25_700), due(27_000)] == [0, 0, 1, 14]
    assert due(2_500_000) == 24_744


def test_a_rate_follows_its_schedule():
    rate = Recipe.parse({"lr": [[0, 0.01], [1e3, 0.0]]}).lr
    assert [rate_at(rate, steps) for steps in (0, 250, 5000)] == pytest.approx([0.01, 0.0075, 0])


@pytest.mark.parametrize("rate", [-1, "fast", [], [[5, 0.1]], [[0, 0.1], [9, 0.1], [3, 0.1]]])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(InputError, match="lr: should be a positive number"):
        Recipe.parse({"lr": rate})


class Network(torch.nn.Module):
    def __init__(self, flat, widths):
        super().__init__()
        pairs = split_layers(flat.detach().clone(), widths)
        self.tensors = torch.nn.ParameterList([part for pair in pairs for part in pair])

    def forward(self, x):
        for index in range(0, len(self.tensors), 2):
            x = (x.relu() if index else x) @ self.tensors[index].T + self.tensors[index + 1]
        return x

    def flat(self):
        return torch.cat([tensor.detach().ravel() for tensor in self.tensors])


def descend(network, optimizer, loss, target):
    optimizer.zero_grad()
    loss.backward()
    for tensor in network.parameters():
        torch.nn.utils.clip_grad_norm_(tensor, 0.5)
    optimizer.step()
    for slow, fast in zip(target.parameters(), network.parameters(), strict=True):
        slow.data = 0.99 * slow.data + 0.01 * fast.data


def test_updates_match_maddpg_written_out_agent_by_agent():
    updater, actors = make_updater(noise=0.0)
    rows = torch.tensor(random_rows(3))
    rows[:, LAYOUT.rewards] *= 10
    updater.replay.add(rows.numpy())
    starts = updater.cohorts[0].critics.online
    pi, slow_pi = (
        [Network(actors[name], [size, 16, 16, 5]) for name, size in (("a", 4), ("b", 3))]
        for _ in range(2)
    )
    q, slow_q = ([Network(start, [11, 16, 16, 1]) for start in starts] for _ in range(2))
    adams = {net: torch.optim.Adam(net.parameters(), lr=0.01) for net in pi + q}

    def action(logits):
        p = logits.softmax(dim=1)
        return torch.stack([p[:, 1] - p[:, 2], p[:, 3] - p[:, 4]], dim=1)

    for update in range(3):
        batch = rows[(episode_keys(0, 2**60 + 200 * update, 200) % 3).astype(int)]
        seen, acted = batch[:, :7].split([4, 3], dim=1), batch[:, 7:11].split(2, dim=1)
        seen_next = batch[:, 11:18].split([4, 3], dim=1)
        acted_next = [action(slow_pi[i](seen_next[i])).detach() for i in range(2)]
        for i in range(2):
            future = slow_q[i](torch.cat([*seen_next, *acted_next], dim=1)).detach()
            error = q[i](batch[:, :11]) - (batch[:, 22 + i, None] + 0.95 * future)
            descend(q[i], adams[q[i]], error.square().mean(), slow_q[i])
            logits = pi[i](seen[i])
            joint = [action(logits) if j == i else acted[j] for j in range(2)]
            loss = -q[i](torch.cat([*seen, *joint], dim=1)).mean() + 1e-3 * logits.square().mean()
            descend(pi[i], adams[pi[i]], loss, slow_pi[i])

    updater.catch_up(actors)
    critics = updater.cohorts[0].critics
    for i, name in enumerate("ab"):
        torch.testing.assert_close(actors[name], pi[i].flat(), atol=2e-4, rtol=0)
        torch.testing.assert_close(critics.online[i], q[i].flat(), atol=2e-4, rtol=0)
        torch.testing.assert_close(critics.target[i], slow_q[i].flat(), atol=1e-5, rtol=0)


def test_the_optimizer_is_the_same_on_any_device():
    stack = Stack([np.arange(3)] * 2, [8, 1])
    start = stack.initial_parameters(np.random.default_rng(0))
    fused, plain = (Weights(start, [3, 8, 1], Recipe()) for _ in range(2))
    for step, scale in enumerate([5.0, 0.01, 1.0], start=1):
        gradient = scale * torch.randn(stack.shape, generator=torch.Generator().manual_seed(step))
        fused.descend((fused.online * gradient).sum(dim=1), 0.01)
        plain.step_in_plain_torch(gradient, step, 0.01)
    torch.testing.assert_close(fused.online, plain.online)
    torch.testing.assert_close(fused.target, plain.target)


def test_an_update_stays_on_the_learners_device():
    # The meta device refuses CPU tensors as CUDA does, and needs no GPU.
    meta = torch.device("meta")
    recipe, rng = Recipe(target_noise=0.1), np.random.default_rng(0)
    cohort = Cohort(LAYOUT, {0: "a", 1: "a"}, spec(4), recipe, rng, meta)
    batch, keys = torch.empty(LAYOUT.width, 32, device=meta), episode_keys(0, 0, 32)
    found = cohort.update(batch, cohort.write_next_actions(batch, keys), keys, 0)
    assert (found.device, found.shape) == (meta, (2, 2))


def test_target_noise_blurs_the_next_actions_of_learners_only():
    updater, _ = make_updater(noise=0.0, target_noise=0.2)
    batch = torch.tensor(random_rows(5000).T.copy())
    batch[LAYOUT.continues] = torch.tensor([[0.9], [0.0]])
    actions = batch[LAYOUT.next][7:]
    stored = actions.clone()
    sharp = updater.cohorts[0].write_next_actions(batch, episode_keys(0, 0, 5000))
    assert not sharp.any()  # The actors' weights are still zero.
    assert actions[:2].mean(dim=1).tolist() == pytest.approx([0, 0], abs=0.01)
    assert actions[:2].std(dim=1).tolist() == pytest.approx([0.2, 0.2], abs=0.01)
    assert torch.equal(actions[2:], stored[2:])


@pytest.mark.parametrize("centralized", [True, False])
def test_target_noise_spares_a_critics_own_action(centralized):
    results = []
    for target_noise in (0.0, 0.5):
        updater, actors = make_updater(centralized_critic=centralized, target_noise=target_noise)
        updater.replay.add(random_rows(5))
        updater.catch_up(actors)
        results.append(actors["a"])
    assert torch.equal(*results) != centralized


def test_blurred_actions_stay_in_their_space():
    head = ActionHead(ActorSpec(widths=(1, 1), head="tanh"), Box(0, 4, (1,), np.float32), CPU)
    blurred = head.blur(torch.full((1, 1, 10_000), 2.0), 1.0, episode_keys(0, 0, 10_000), 0)
    assert (blurred.min().item(), blurred.max().item()) == (0, 4)
    assert (blurred == 4).float().mean().item() == pytest.approx(0.159, abs=0.01)


def test_threads_do_not_change_the_result():
    results = []
    for threads in (1, 2):
        updater, actors = make_updater(threads)
        updater.replay.add(random_rows(20))
        updater.catch_up(actors)
        results.append(torch.cat(list(actors.values())))
    assert torch.equal(*results)


def test_torch_keeps_to_one_thread_while_actors_are_copied_and_gets_its_count_back(request):
    counts = set()

    class WatchedActors(dict):
        def __getitem__(self, policy):
            counts.add(torch.get_num_threads())
            return super().__getitem__(policy)

    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    updater, actors = make_updater(threads=2)
    updater.replay.add(random_rows(2))
    updater.catch_up(WatchedActors(actors))
    assert counts == {1}
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("centralized", [True, False])
def test_only_a_centralized_critic_sees_the_other_agent(centralized):
    results = []
    for shift in (0, 1):
        updater, actors = make_updater(centralized_critic=centralized)
        rows = random_rows(5)
        rows[:, LAYOUT.observation[1]] += shift
        updater.replay.add(rows)
        updater.catch_up(actors)
        results.append(actors["a"])
    assert torch.equal(*results) != centralized


def test_a_loss_that_turns_nan_stops_training_and_spares_the_actors():
    updater, actors = make_updater()
    before = actors["a"].clone()
    rows = random_rows(2)
    rows[:, LAYOUT.rewards] = np.nan
    updater.replay.add(rows)
    with pytest.raises(RunError, match="a loss turned NaN"):
        updater.catch_up(actors)
    assert torch.equal(actors["a"], before)


@pytest.mark.parametrize(
    ("head", "space", "outputs"),
    [
        ("gumbel", PUSH, 5),
        ("gumbel", Box(0, 3, (3,), np.float32), 7),
        ("tanh", Box(0, 3, (3,), np.float32), 3),
        ("disc", PUSH, 2),
        ("choice", Discrete(4), 4),
    ],
)
def test_the_learners_heads_agree_with_the_acting_ones(head, space, outputs):
    actor_spec = ActorSpec(widths=(3, 8, outputs), head=head, noise=0.0)
    rng = np.random.default_rng(0)
    parameters = 3 * glorot(actor_spec.widths, rng)
    seen = rng.normal(size=(50, 3)).astype(np.float32)
    acted = ActorPolicy("actor", Actor(actor_spec, parameters), space)(seen)
    logits = Stack([np.arange(3)], [8, outputs])(
        torch.tensor(parameters)[None], torch.tensor(seen.T)
    )
    learned = ActionHead(actor_spec, space, CPU)(logits, episode_keys(0, 0, 50), 0)[0].T
    np.testing.assert_allclose(learned, np.eye(4)[acted] if head == "choice" else acted, atol=1e-5)


def test_the_learners_noise_samples_the_softmax():
    head = ActionHead(ActorSpec(widths=(1, 3), head="choice"), Discrete(3), CPU)
    logits = torch.tensor([0.6, 0.3, 0.1]).log()[None, :, None].expand(2, 3, 20_000)
    keys = episode_keys(0, 0, 20_000)
    chosen = head(logits, keys, 0)
    assert chosen[0].mean(dim=1).tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    for other in (chosen[1], head(logits, keys, 1)[0]):  # Independent draws agree 46% of the time.
        assert (chosen[0] * other).sum(dim=0).mean().item() == pytest.approx(0.46, abs=0.015)
