import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from scipy import stats

from predprey_env.learning.heads import ActionHead
from predprey_env.learning.initial import glorot
from predprey_env.learning.samples import Noise
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec
from tests.learning.parts import CPU, PUSH

LOPSIDED = Box(0, 3, (3,), np.float32)
HEADS = [
    ("gumbel", PUSH, 5), ("gumbel", LOPSIDED, 7), ("tanh", LOPSIDED, 3), ("disc", PUSH, 2),
    ("wide_disc", PUSH, 4), ("linear", LOPSIDED, 6), ("raw", PUSH, 2), ("choice", Discrete(4), 4),
]  # fmt: skip


@pytest.mark.parametrize("noise", [0.0, 0.7])
@pytest.mark.parametrize(("kind", "space", "outputs"), HEADS)
def test_the_learners_heads_agree_with_the_acting_ones(kind, space, outputs, noise):
    learned_noise = kind in ("wide_disc", "linear")
    spec = ActorSpec(widths=(3, 8, outputs), head=kind, noise=noise, learned_noise=learned_noise)
    rng, head = np.random.default_rng(0), ActionHead(spec, space, CPU)
    policy = ActorPolicy("actor", Actor(spec, 2 * glorot(spec.widths, rng)), space).traced(5000)
    policy.seed(0)
    acted = policy(rng.normal(size=(5000, 3)).astype(np.float32))
    z, draws = torch.tensor(policy.trace)[None].split(head.widths, dim=1)
    centres, log_scales = (z, torch.zeros(())) if head.has_logits else head._normal(z)
    standard = (draws - centres) / (noise * log_scales.exp()) if noise else None
    learned = head.action(z, standard)[0].T
    np.testing.assert_allclose(learned, np.eye(4)[acted] if kind == "choice" else acted, atol=1e-4)
    if noise and kind != "choice":
        law = stats.gumbel_r if kind == "gumbel" else stats.norm
        assert stats.kstest(standard.ravel(), law.cdf).pvalue > 0.001
        expected = (torch.tensor(law.logpdf(standard)) - np.log(noise) - log_scales).sum(dim=1)
        np.testing.assert_allclose(head.odds(z, draws)[0], expected, atol=1e-3)


def test_literal_odds():
    def odds(outputs, draws, space, **spec):
        head = ActionHead(ActorSpec(widths=(len(outputs),), **spec), space, CPU)
        found = head.odds(*(torch.tensor([rows])[..., None] for rows in (outputs, draws)))
        return [value.item() for value in found]

    logits = np.log([0.5, 0.25, 0.25]).tolist()
    choice = odds(logits, [0.0, 2.0, 1.0], Discrete(3), head="choice")
    assert choice == pytest.approx([np.log(0.25), 1.5 * np.log(2)])
    # Deviations of 0.25 and 1, of which the entropy counts only 0.5. Each draw is one away.
    outputs = [0.1, 0.0, float(np.log(0.5)), float(np.log(2))]
    normal = odds(outputs, [0.35, -1.0], PUSH, head="linear", noise=0.5, learned_noise=True)
    assert normal == pytest.approx([-1 - np.log(2 * np.pi * 0.25), 1 + np.log(2 * np.pi * 0.125)])


def test_blurred_actions_stay_in_their_space():
    head = ActionHead(ActorSpec(widths=(1, 1), head="tanh"), Box(0, 4, (1,), np.float32), CPU)
    actions = torch.full((1, 1, 10_000), 2.0)
    blurred = head.blur(actions, Noise(0, 0, 10_000).normal_like(actions, 0), 1.0)
    assert (blurred.min().item(), blurred.max().item()) == (0, 4)
    assert (blurred == 4).float().mean().item() == pytest.approx(0.159, abs=0.01)


def test_the_learners_noise_samples_the_softmax():
    head = ActionHead(ActorSpec(widths=(1, 3), head="choice"), Discrete(3), CPU)
    logits = torch.tensor([0.6, 0.3, 0.1]).log()[None, :, None].expand(2, 3, 20_000)
    chosen, again = (
        head.action(logits, Noise(0, 0, 20_000).gumbel_like(logits, d)) for d in (0, 1)
    )
    assert chosen[0].mean(dim=1).tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.01)
    for other in (chosen[1], again[0]):  # Independent draws agree 46% of the time.
        assert (chosen[0] * other).sum(dim=0).mean().item() == pytest.approx(0.46, abs=0.015)
