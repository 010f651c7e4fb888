from functools import partial
from itertools import product

import numpy as np
import pytest
import torch

from predprey_env.base.errors import InputError, RunError
from predprey_env.kernels.mlp import split_layers
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning import adam
from predprey_env.learning.actors import Place
from predprey_env.learning.critics import critic_loss
from predprey_env.learning.maddpg import MADDPGCore, actor_loss, td_target
from predprey_env.learning.recipe import MADDPGRecipe, rate_at
from predprey_env.learning.samples import Noise
from predprey_env.learning.transitions import Layout
from tests.learning.parts import (
    CPU,
    PLACES,
    SEATS,
    flat_parameters,
    learning_actors,
    random_trajectory,
)

LAYOUT = Layout(SEATS)


def random_rows(count):
    rows = np.random.default_rng(0).normal(size=(count, LAYOUT.width)).astype(np.float32)
    rows[:, LAYOUT.learning] = rows[:, LAYOUT.continues] = 1
    return rows


def make_core(threads=1, noise=1.0, device=CPU, is_mlp=True, head="gumbel", **options):
    recipe = MADDPGRecipe(
        hidden_widths=(16, 16), num_steps_sampled_before_learning_starts=0, steps_per_update=1,
        replay_capacity=100, **{"train_batch_size": 200} | options,
    )  # fmt: skip
    core, actors = (
        MADDPGCore(SEATS, recipe, 0, threads, device),
        learning_actors(head, noise, is_mlp),
    )
    core.seat(PLACES, actors)
    return core, actors


def update(core, rows):
    """Store the rows, and make an update for each."""
    core.replay.add(rows)
    for cohort in core.cohorts:
        cohort.actors.read_modules()
    for _ in rows:
        core.update_once()
    for cohort in core.cohorts:
        cohort.actors.write_modules()


def flat(actors):
    return torch.cat([flat_parameters(actor.network) for actor in actors.values()])


def learn(core, actors, **changes):
    return core.learn(random_trajectory(**changes), dict.fromkeys(PLACES, np.ones(4, bool)), actors)


def test_the_target_bootstraps_unless_terminated():
    target = td_target(
        torch.tensor([10.0, 10.0]), torch.tensor([1.0, 0.0]), torch.tensor([2.0, 2.0]), 0.95
    )
    assert target.tolist() == pytest.approx([11.9, 10.0])


def test_losses_have_their_literal_values():
    values, weights = torch.tensor([[1.0, 3.0]]), torch.tensor([[1.0, 1.0]])
    assert critic_loss(values, torch.tensor([[0.0, 0.0]]), weights).item() == 5
    assert critic_loss(values, torch.zeros(1, 2), torch.tensor([[1.0, 0.0]])).item() == 0.5
    logits = torch.full((1, 5, 2), 10.0)
    assert actor_loss(values, logits, weights, 0.001).item() == pytest.approx(-2 + 0.1)


def test_the_papers_schedule():
    due = MADDPGRecipe().updates_in
    assert [due(1, steps) for steps in (25_000, 25_699, 25_700, 27_000)] == [0, 0, 1, 14]
    assert due(2500, 1000) == 24_744


def test_a_rate_follows_its_schedule():
    rate = MADDPGRecipe.parse({"lr": [[0, 0.01], [1e3, 0.0]]}).lr
    assert [rate_at(rate, steps) for steps in (0, 250, 5000)] == pytest.approx([0.01, 0.0075, 0])


@pytest.mark.parametrize("rate", [-1, "fast", [], [[5, 0.1]], [[0, 0.1], [9, 0.1], [3, 0.1]]])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(InputError, match="lr: should be a positive number"):
        MADDPGRecipe.parse({"lr": rate})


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


def descend(network, optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    for tensor in network.parameters():
        torch.nn.utils.clip_grad_norm_(tensor, 0.5)
    optimizer.step()


@pytest.mark.parametrize(("twins", "delay"), [(1, 1), (2, 2)], ids=["maddpg", "matd3"])
def test_updates_match_the_algorithm_written_out_agent_by_agent(twins, delay):
    core, actors = make_core(noise=0.0, twin_q=twins == 2, policy_delay=delay)
    rows = torch.tensor(random_rows(4))
    rows[:, LAYOUT.rewards] *= 10
    (cohort,) = core.cohorts
    pi, slow_pi = (
        [Network(flat_parameters(a.network), a.spec.widths) for a in actors.values()] for _ in "12"
    )
    q, slow_q = (
        [[Network(c.state[0, i], [11, 16, 16, 1]) for c in cohort.critics] for i in range(2)]
        for _ in "12"
    )
    adams = {net: torch.optim.Adam(net.parameters(), lr=0.01) for net in [*pi, *q[0], *q[1]]}

    def action(logits):
        p = logits.softmax(dim=1)
        return torch.stack([p[:, 1] - p[:, 2], p[:, 3] - p[:, 4]], dim=1)

    for number in range(4):
        batch = rows[(episode_keys(0, 2**60 + 200 * number, 200) % 4).astype(int)]
        seen, acted = batch[:, :7].split([4, 3], dim=1), batch[:, 7:11].split(2, dim=1)
        seen_next = batch[:, 11:18].split([4, 3], dim=1)
        then = torch.cat([*seen_next, *(action(slow_pi[i](seen_next[i])) for i in range(2))], dim=1)
        for i in range(2):
            future = torch.stack([twin(then) for twin in slow_q[i]]).amin(dim=0).detach()
            for twin in q[i]:
                error = twin(batch[:, :11]) - (batch[:, 22 + i, None] + 0.95 * future)
                descend(twin, adams[twin], error.square().mean())
            if (number + 1) % delay:
                continue
            logits = pi[i](seen[i])
            joint = [action(logits) if j == i else acted[j] for j in range(2)]
            value = q[i][0](torch.cat([*seen, *joint], dim=1))
            descend(pi[i], adams[pi[i]], -value.mean() + 1e-3 * logits.square().mean())
            for slow_net, net in zip([slow_pi[i], *slow_q[i]], [pi[i], *q[i]], strict=True):
                for slow, fast in zip(slow_net.parameters(), net.parameters(), strict=True):
                    slow.data = 0.99 * slow.data + 0.01 * fast.data

    update(core, rows.numpy())
    torch.testing.assert_close(flat(actors), torch.cat([n.flat() for n in pi]), atol=2e-4, rtol=0)
    for i, (twin, critics) in product(range(2), enumerate(cohort.critics)):
        torch.testing.assert_close(critics.state[0, i], q[i][twin].flat(), atol=2e-4, rtol=0)
        torch.testing.assert_close(critics.state[3, i], slow_q[i][twin].flat(), atol=1e-5, rtol=0)


def test_any_torch_module_learns_as_the_stacked_mlp_does():
    (stacked, ours), (plain, theirs) = (
        make_core(is_mlp=form, head="disc") for form in (True, False)
    )
    for cohort in plain.cohorts:
        cohort.critics[0].set_state(stacked.get_state()["networks"])
    before = flat(ours)
    update(stacked, random_rows(3))
    update(plain, random_rows(3))
    assert (flat(ours) - before).abs().max() > 0.02
    torch.testing.assert_close(flat(ours), flat(theirs), atol=2e-4, rtol=0)


def test_the_optimizer_is_the_same_on_any_device():
    generator = torch.Generator().manual_seed(0)
    start, sizes = torch.randn(1, 2, 30, generator=generator), np.array([[20, 10], [5, 25]])
    fused, plain = (torch.cat([start, 0 * start, 0 * start]) for _ in range(2))
    for step, scale in enumerate([5.0, 0.01, 1.0], start=1):
        gradient = scale * torch.randn(2, 30, generator=generator)
        rest = sizes, np.array([step, step + 5]), np.array([0.01, 0.003]), 0.5
        adam.step(fused, gradient, *rest)
        adam.step_in_plain_torch(plain, gradient, *rest)
    torch.testing.assert_close(fused, plain)


def test_an_update_stays_on_the_learners_device(monkeypatch):
    # The meta device refuses CPU tensors as CUDA does, and needs no GPU. It has no generator.
    monkeypatch.setattr(Noise, "_generator", lambda *_: None)
    meta = torch.device("meta")
    core, _ = make_core(device=meta, target_noise=0.1, target_smoothing=0.1, twin_q=True)
    core.replay.add(random_rows(5))
    core.update_once()
    assert [(n.state.device, n.steps.tolist()) for n in core.networks] == [(meta, [1, 1])] * 3


def next_actions(**options):
    """Those of actors whose weights are zero, where only the first seat's are taken."""
    core, _ = make_core(noise=0.0, **options)
    batch = torch.tensor(random_rows(5000).T.copy())
    actions, where = batch[LAYOUT.next][7:], torch.tensor([[1.0], [0.0]])
    stored = actions.clone()
    sharp = core.write_next_actions(core.cohorts[0], batch, where, Noise(0, 0, 5000))
    assert torch.equal(actions[2:], stored[2:])
    return actions[:2], sharp


def test_target_noise_blurs_the_next_actions_of_learners_only():
    actions, sharp = next_actions(target_noise=0.2)
    assert not sharp.any()
    assert actions.mean(dim=1).tolist() == pytest.approx([0, 0], abs=0.01)
    assert actions.std(dim=1).tolist() == pytest.approx([0.2, 0.2], abs=0.01)


def test_target_smoothing_is_clipped_and_reaches_a_critics_own_action():
    actions, sharp = next_actions(target_smoothing=0.2, target_smoothing_clip=0.2)
    assert sharp is None
    assert actions.abs().max().item() == pytest.approx(0.2)
    assert (actions.abs() > 0.19999).float().mean().item() == pytest.approx(0.317, abs=0.015)


@pytest.mark.parametrize("centralized", [True, False])
def test_target_noise_spares_a_critics_own_action(centralized):
    results = []
    for target_noise in (0.0, 0.5):
        core, actors = make_core(centralized_critic=centralized, target_noise=target_noise)
        update(core, random_rows(5))
        results.append(flat(actors))
    assert torch.equal(*results) != centralized


def test_threads_do_not_change_the_result():
    results = []
    for threads in (1, 2):
        core, actors = make_core(threads, train_batch_size=3000)
        learn(core, actors)
        results.append(flat(actors))
    assert torch.equal(*results)


def test_torch_keeps_to_one_thread_during_a_round_and_gets_its_count_back(request):
    counts = set()
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(3)
    core, actors = make_core(threads=2, is_mlp=False)
    actors["a"].network.register_forward_hook(lambda *_: counts.add(torch.get_num_threads()))
    learn(core, actors)
    assert counts == {1}
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("centralized", [True, False])
def test_only_a_centralized_critic_sees_the_other_agent(centralized):
    results = []
    for shift in (0, 1):
        core, actors = make_core(centralized_critic=centralized)
        rows = random_rows(5)
        rows[:, LAYOUT.observation[1]] += shift
        update(core, rows)
        results.append(flat_parameters(actors["a"].network))
    assert torch.equal(*results) != centralized


def test_of_two_learners_on_one_seat_each_learns_from_its_own_steps():
    results = []
    for bonus in 0, 5:
        core, actors = make_core(centralized_critic=False)
        actors["rival"] = learning_actors()["b"]
        core.seat([Place(1, "rival")], actors)
        rows = random_rows(6)
        rows[3:, LAYOUT.learning.start + 1] = 2
        rows[3:, LAYOUT.rewards] += bonus
        update(core, rows)
        results.append({name: flat_parameters(actor.network) for name, actor in actors.items()})
    assert [name for name in actors if torch.equal(results[0][name], results[1][name])] == ["b"]


def test_a_loss_that_turns_nan_stops_training_and_spares_the_actors():
    core, actors = make_core()
    before = flat(actors)
    with pytest.raises(RunError, match="a loss turned NaN"):
        learn(core, actors, rewards=np.full((5, 2, 4), np.nan, np.float32))
    assert torch.equal(flat(actors), before)
