"""No shape reaches a policy's kernel unchecked."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from predprey_env import load_policy
from predprey_env.base.errors import InputError
from predprey_env.policies.names import ModelAgent
from predprey_env.policies.scripted import SCRIPTED
from tests.env.test_interface import as_ray_passes
from tests.policies.models import random_model

POLICIES = [*map(load_policy, SCRIPTED), random_model().policy("predator_0")]
any_policy = st.sampled_from(POLICIES)
lengths = st.sampled_from([0, 1, 2, 10, 12, 129])


@given(policy=any_policy, shape=st.lists(lengths, max_size=3).map(tuple))
def test_a_call_takes_only_observations_of_the_right_size(policy, shape):
    observation = np.ones(shape)
    if len(shape) in (1, 2) and policy.observation_size in (None, shape[-1]):
        action = policy(observation)
        assert (action.shape, action.dtype) == ((*shape[:-1], 2), np.float32)
        assert (np.abs(action) <= 1).all()
    else:
        with pytest.raises(InputError, match="the observation given to"):
            policy(observation)


@given(policy=any_policy, worlds=lengths, wrong=st.integers(0, 4), length=lengths)
def test_act_takes_only_arrays_that_agree(policy, worlds, wrong, length):
    right = [policy.observation_size or length, worlds, worlds, 2, worlds]
    sizes = [*right[:wrong], length, *right[wrong + 1 :]]
    actions = np.full(sizes[3:], np.nan, np.float32)
    arguments = np.ones(sizes[:2], np.float32), np.zeros(sizes[2], np.uint64), 0, actions
    if sizes == right:
        policy.act(*arguments)
        assert np.isfinite(actions).all()
    else:
        with pytest.raises(InputError, match="got shapes"):
            policy.act(*arguments)


@pytest.mark.parametrize("continuous", [True, False])
def test_single_calls_batches_and_copies_follow_one_stream(continuous):
    name = ModelAgent(random_model(continuous_actions=continuous), "predator_0")
    seen = np.random.default_rng(0).normal(size=(150, 12)).astype(np.float32)
    expected, policy = load_policy(name, seed=1)(seen), load_policy(name, seed=1)
    actions = [*map(policy, seen[:70]), *policy(seen[70:80]), *map(policy, seen[80:90])]
    actions += map(copy.deepcopy(policy), np.asfortranarray(seen)[90:])
    assert np.array_equal(actions, expected)
    assert {(type(a), a.dtype) for a in actions} == {(type(expected[0]), expected.dtype)}
    with pytest.raises(InputError, match="is not finite"):
        policy(np.full(12, np.inf, np.float32))


@pytest.mark.parametrize(
    "name", ["model_1:predator_0", "switcher:predator_0", "interceptor", "random"]
)
def test_a_policy_passed_to_a_ray_task_goes_on_as_it_would_have(name):
    policy, seen = load_policy(name, seed=0), np.linspace(-1, 1, 12, dtype=np.float32)
    policy(seen)
    passed = as_ray_passes(policy)
    assert [passed(seen).tolist() for _ in range(3)] == [policy(seen).tolist() for _ in range(3)]


def test_loaded_policies_that_release_0_1_0_pickled_act_as_they_did():
    """Its checkpoints hold those given to `fixed_modules`: a Switcher, an actor and a script."""
    policies = pickle.loads(Path(__file__).with_name("loaded_by_0_1_0.pickle").read_bytes())
    actions = [policy(np.linspace(-1, 1, policy.observation_size)) for policy in policies]
    expected = [[0.61339, 0.78978], [0.7595, 0.59482], [0.732, -0.68131]]
    np.testing.assert_allclose(actions, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ([np.nan] * 12, "is not finite"),
        ([1e300] * 12, "is not finite"),
        (["a"] * 12, "must be numbers"),
        ([[0] * 12, [0]], "must be an array"),
        ({"predator_0": [0] * 12}, "must be numbers"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_unusable_observation_is_refused(observation, message):
    with pytest.raises(InputError, match=f"given to chaser {message}"):
        load_policy("chaser")(observation)
