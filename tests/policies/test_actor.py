"""Each head against its formula."""

from itertools import combinations, product

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from predprey_env.base.errors import InputError
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec
from predprey_env.policies.policy import action_rows
from predprey_env.policies.scripted import Random
from tests.policies.models import plain_forward, random_actor

PLANE = Box(-1, 1, (2,))
LOPSIDED = Box(np.float32([0, -3, 2]), np.float32([1, 1, 8]))
LOGITS = [0.3, 1.0, -0.5, 0.0, 0.8]
MANY = np.zeros((20_000, 1))


def constant(head, logits, space, **spec):
    """A policy whose network gives these logits for an input of zero."""
    spec = ActorSpec(widths=(1, len(logits)), head=head, **spec)
    return ActorPolicy("constant", Actor(spec, np.float32([*logits, *logits])), space)


def opposed(logits):
    p = softmax(logits, axis=1)
    return p[:, 1::2] - p[:, 2::2]


def wide_disc(z):
    mean = 1.5 * z / np.sqrt(1 + np.square(z).sum(axis=1, keepdims=True))
    return mean / np.abs(mean).max(axis=1, keepdims=True).clip(min=1)


def test_a_raw_head_leaves_the_bounds_to_the_env():
    assert constant("raw", [3.0, -0.5], PLANE, noise=0)([0]).tolist() == [3, -0.5]


def test_tanh_layers():
    spec = ActorSpec(widths=(1, 1, 1), head="linear", activation="tanh", noise=0)
    policy = ActorPolicy("tanh", Actor(spec, np.float32([2, -1, 0.5, 0.1])), Box(-1, 1, (1,)))
    assert_allclose(policy([[0], [1]]).ravel(), [-0.280797, 0.480797], atol=1e-5)


def test_a_trace_holds_the_outputs_and_the_draw_with_its_learned_noise():
    outputs = [0.9, 0.0, np.log(2), -30]
    policy = constant("linear", outputs, PLANE, noise=0.1, learned_noise=True).traced(len(MANY))
    actions = policy(MANY)
    assert_allclose(policy.trace[:4, 7], outputs, rtol=1e-6)
    assert_allclose(policy.trace[4:].std(axis=1), [0.2, 0.1 * np.exp(-5)], rtol=0.02)
    assert policy.trace[4].max() > 1
    assert np.array_equal(actions.T, policy.trace[4:].clip(-1, 1))
    with pytest.raises(InputError, match="traces 20000 worlds, not 3"):
        policy(MANY[:3])


@pytest.mark.parametrize("samples", [1, 17, 129, 300])
@pytest.mark.parametrize(
    ("head", "outputs", "space", "formula"),
    [
        ("gumbel", 5, PLANE, opposed),
        ("gumbel", 7, LOPSIDED, lambda z: [0.5, -1, 5] + [0.5, 2, 3] * opposed(z)),
        ("tanh", 2, PLANE, np.tanh),
        ("tanh", 3, LOPSIDED, lambda z: [0.5, -1, 5] + [0.5, 2, 3] * np.tanh(z)),
        ("disc", 2, PLANE, lambda z: z / np.sqrt(1 + np.square(z).sum(axis=1, keepdims=True))),
        ("linear", 3, LOPSIDED, lambda z: [0.5, -1, 5] + [0.5, 2, 3] * z.clip(-1, 1)),
        ("wide_disc", 2, PLANE, wide_disc),
        ("choice", 4, Discrete(4, start=-1), lambda z: z.argmax(axis=1) - 1),
    ],
)
def test_deterministic_actions(head, outputs, space, formula, samples):
    actor = random_actor((11, 13, 7, outputs), head)
    observations = np.random.default_rng(0).normal(0, 2, (samples, 11)).astype(np.float32)
    actions = ActorPolicy("actor", actor, space, deterministic=True)(observations)
    expected = formula(plain_forward(actor.parameters, actor.spec.widths, observations))
    assert_allclose(actions, expected, atol=2e-5)
    assert all(map(space.contains, actions))


@pytest.mark.parametrize("noise", [1.0, 0.3])
def test_the_gumbel_head_samples_a_soft_gumbel_softmax(noise):
    actions = constant("gumbel", LOGITS, PLANE, noise=noise)(MANY)
    expected = opposed(LOGITS + noise * np.random.default_rng(0).gumbel(size=(len(MANY), 5)))
    for direction in [1, 0], [0, 1], [1, 1], [1, -1]:
        assert stats.ks_2samp(actions @ direction, expected @ direction).pvalue > 1e-4


def test_the_choice_head_samples_the_softmax():
    counts = np.bincount(constant("choice", LOGITS, Discrete(5))(MANY))
    assert stats.chisquare(counts, len(MANY) * softmax(LOGITS)).pvalue > 1e-4


def test_the_tanh_head_adds_normal_noise_and_clips():
    middle, edge = constant("tanh", [0.2, 50], PLANE, noise=0.1)(MANY).T
    assert stats.kstest(middle, stats.norm(np.tanh(0.2), 0.1).cdf).pvalue > 1e-4
    assert edge.max() == 1
    assert (edge == 1).mean() == pytest.approx(0.5, abs=0.02)


def test_huge_logits_saturate():
    assert_allclose(constant("gumbel", [0, -1e30, 1e30, 0, 0], PLANE)([0]), [-1, 0], atol=1e-6)


def test_no_two_turns_share_noise_whatever_policies_take_them():
    policies = [
        constant("gumbel", [0] * 5, PLANE),
        constant("tanh", [0] * 2, PLANE, noise=0.2),
        constant("choice", [0] * 3, Discrete(3)),
        Random("random", PLANE),
    ]
    keys, draws = episode_keys(0, 0, 4000), []
    for turn, policy in product(range(8), policies):
        actions = np.empty((action_rows(policy.action_space), len(keys)), np.float32)
        policy.act(np.zeros((1, len(keys)), np.float32), keys, turn, actions)
        draws += [(turn, stats.zscore(row)) for row in actions]
    pairs = combinations(draws, 2)
    # Five standard errors.
    assert max(abs(np.mean(a * b)) for (i, a), (j, b) in pairs if i != j) < 0.08


def test_the_policy_follows_parameters_that_are_written_in_place():
    actor = random_actor((3, 2), "tanh", deterministic=True)
    policy = ActorPolicy("actor", actor, PLANE)
    actor.parameters[:] = [0, 0, 0, 0, 0, 0, 0.5, -1]
    assert_allclose(policy([1, 2, 3]), [0.462117, -0.761594], atol=1e-5)


@pytest.mark.parametrize(
    ("actor", "space", "message"),
    [
        (random_actor((3, 4), "gumbel"), PLANE, "4 outputs"),
        (random_actor((3, 5), "gumbel"), Discrete(5), "cannot act in"),
        (random_actor((3, 2), "choice"), PLANE, "cannot act in"),
        (Actor(ActorSpec(widths=(3, 2), head="tanh"), np.zeros(7, np.float32)), PLANE, "widths"),
        (Actor(ActorSpec(widths=(3, 2), head="tanh"), np.zeros(8)), PLANE, "float32"),
        (Actor(ActorSpec(widths=(3, 2), head="tanh"), np.zeros(16, "f")[::2]), PLANE, "contiguous"),
    ],
)
def test_an_actor_that_does_not_fit_is_refused(actor, space, message):
    with pytest.raises(InputError, match=message):
        ActorPolicy("actor", actor, space)
