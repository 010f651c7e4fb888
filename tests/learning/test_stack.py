import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from predprey_env.base.errors import InputError
from predprey_env.kernels.mlp import split_layers
from predprey_env.learning.initial import glorot
from predprey_env.learning.stack import Stack


def reference(parameters, sources, widths, batch, own, own_first):
    """One member, written with torch's own layers."""
    inputs = torch.cat([batch, batch[:1] * 0 + 1, batch[:1] * 0])[sources]
    inputs = torch.cat([inputs[:own_first], own, inputs[own_first + len(own) :]]).T
    for index, (weight, bias) in enumerate(split_layers(parameters, [len(sources), *widths])):
        inputs = torch.nn.functional.linear(inputs.relu() if index else inputs, weight, bias)
    return inputs.T


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    input_sizes=st.lists(st.integers(3, 30), min_size=1, max_size=4),
    widths=st.lists(st.integers(1, 70), min_size=2, max_size=4),
    samples=st.integers(1, 300) | st.just(2200),
    own_rows=st.integers(0, 2),
    seed=st.integers(0, 1000),
)
def test_both_forms_match_torch_layers_in_value_and_gradient(
    input_sizes, widths, samples, own_rows, seed
):
    rng = np.random.default_rng(seed)
    sources = [rng.permutation(np.arange(-2, 40))[:size] for size in input_sizes]
    own_first = [int(rng.integers(size - 1)) for size in input_sizes]
    stack = Stack(sources, widths, own_first)
    parameters = stack.initial_parameters(rng)
    for member in range(len(sources)):  # Biases too, which switches some units off for good.
        places = stack.unpadded(member)
        parameters[member, places] += torch.tensor(rng.normal(0, 0.2, len(places))).float()
    parameters.requires_grad_()
    batch = torch.tensor(rng.normal(size=(40, samples))).float()
    own = torch.tensor(rng.normal(size=(len(sources), own_rows, samples))).float().requires_grad_()
    expected = torch.stack(
        [
            reference(parameters[m, stack.unpadded(m)], rows, widths, batch, own[m], own_first[m])
            for m, rows in enumerate(sources)
        ]
    )
    slopes = torch.tensor(rng.normal(size=expected.shape)).float() * min(1, 300 / samples)
    wanted = torch.autograd.grad(expected, [parameters, own], slopes)
    for form in (stack, stack.in_plain_torch):
        outputs = form(parameters, batch, own)
        torch.testing.assert_close(outputs, expected, atol=1e-4, rtol=1e-4)
        found = torch.autograd.grad(outputs, [parameters, own], slopes, materialize_grads=True)
        torch.testing.assert_close(found, wanted, atol=2e-3, rtol=1e-3)


def test_two_forward_passes_keep_their_own_activations():
    stack = Stack([np.arange(3)], [8, 1])
    parameters = stack.initial_parameters(np.random.default_rng(0)).requires_grad_()
    one, other = torch.randn(2, 3, 50, generator=torch.Generator().manual_seed(0))
    (alone,) = torch.autograd.grad(stack(parameters, one).sum(), parameters)
    first, _second = stack(parameters, one), stack(parameters, other)
    assert torch.equal(torch.autograd.grad(first.sum(), parameters)[0], alone)


@pytest.mark.parametrize(
    ("parameters", "batch", "own"),
    [
        ((2, 40), (5, 7), (2, 1, 7)),
        ((1, 41), (5, 7), (2, 1, 7)),
        ((2, 41), (4, 7), (2, 1, 7)),
        ((2, 41), (5, 7), (2, 1, 8)),
        ((2, 41), (5, 7), (2, 3, 7)),
        ((2, 41), (5, 7), (1, 1, 7)),
    ],
)
def test_shapes_that_do_not_fit_never_reach_the_kernel(parameters, batch, own):
    stack = Stack([np.arange(3), np.arange(2, 5)], [8, 1], [1, 1])
    assert stack(torch.zeros(2, 41), torch.zeros(5, 7), torch.zeros(2, 1, 7)).shape == (2, 1, 7)
    with pytest.raises(InputError, match="do not fit"):
        stack(torch.zeros(parameters), torch.zeros(batch), torch.zeros(own))


@pytest.mark.slow
def test_the_warm_up_compiles_the_very_kernels_that_a_stack_calls(tmp_path):
    code = """
import numpy, torch
from predprey_env.learning import stack, stack_kernels
parameters = torch.zeros(1, 41, requires_grad=True)
stack.Stack([numpy.arange(3)], [8, 1])(parameters, torch.zeros(3, 5)).sum().backward()
print([len(k.stats.cache_misses) for k in (stack_kernels.forward, stack_kernels.backward)])
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.check_call([sys.executable, "-m", "predprey_env.learning.warmup"], env=environment)
    assert subprocess.check_output([sys.executable, "-c", code], env=environment) == b"[0, 0]\n"


def test_glorot_fills_its_range_and_leaves_biases_zero():
    (first, first_bias), (_, last_bias) = split_layers(
        glorot([12, 64, 5], np.random.default_rng(0)), [12, 64, 5]
    )
    assert 0.275 < np.abs(first).max() <= 0.28098  # sqrt(6 / 76)
    assert not first_bias.any()
    assert not last_bias.any()
