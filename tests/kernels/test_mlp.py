import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose

from predprey_env.kernels import mlp
from tests.policies.models import plain_forward, random_actor


@njit
def run_tile(parameters, widths, inputs, tile):
    for row in range(len(inputs)):
        mlp.load_row(inputs[row], tile[row])
    mlp.forward(parameters, widths, tile, mlp.padded(inputs.shape[1]), False)


def forward(parameters, widths, inputs):
    """The outputs, from a tile full of NaN that lies between two guard rows."""
    memory = mlp.empty_tiles(sum(widths) + 2)
    memory.fill(np.nan)
    run_tile(parameters, np.array(widths), inputs.T.copy(), memory[1:-1])
    assert np.isnan(memory[[0, -1]]).all()
    assert np.isnan(memory[:, mlp.TILE :]).all()
    return memory[-1 - widths[-1] : -1, : len(inputs)].T


@settings(max_examples=60)
@given(
    widths=st.lists(st.integers(1, 23), min_size=2, max_size=5), samples=st.integers(1, mlp.TILE)
)
@example(widths=[12, 64, 64, 5], samples=mlp.TILE)
@example(widths=[1, 1], samples=1)
def test_forward_equals_numpy_and_ignores_the_other_samples(widths, samples):
    parameters = random_actor(widths, "tanh").parameters
    inputs = np.random.default_rng(samples).normal(size=(samples, widths[0])).astype(np.float32)
    outputs = forward(parameters, widths, inputs)
    assert_allclose(outputs, plain_forward(parameters, widths, inputs), rtol=1e-5, atol=5e-5)
    assert np.array_equal(forward(parameters, widths, inputs[-1:]), outputs[-1:])


def test_nan_passes_through_the_relu():
    parameters = np.float32([np.nan, 0, 1, 0])
    assert np.isnan(forward(parameters, [1, 1, 1], np.float32([[1]]))).all()


def test_layers_are_weights_then_biases():
    assert mlp.parameter_count([2, 3, 1]) == 13
    layers = mlp.split_layers(np.arange(13), [2, 3, 1])
    assert [[part.tolist() for part in layer] for layer in layers] == [
        [[[0, 1], [2, 3], [4, 5]], [6, 7, 8]],
        [[[9, 10, 11]], [12]],
    ]


def test_tiles_start_on_a_cache_line():
    assert all(mlp.empty_tiles(2, rows).ctypes.data % 64 == 0 for rows in range(1, 9))


@pytest.mark.slow
@pytest.mark.parametrize(
    "numba_settings",
    [{"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}, {"NUMBA_BOUNDSCHECK": "1"}],
    ids=["a processor without vector extensions", "bounds checked"],
)
def test_every_kernel_passes_its_tests_when_compiled_otherwise(numba_settings, tmp_path, request):
    folders = [f"tests/{name}" for name in ("kernels", "env", "policies", "evaluation")]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--ignore=tests/env/test_rendering.py", *folders],
        env=os.environ | numba_settings | {"NUMBA_CACHE_DIR": str(tmp_path)},
        cwd=request.config.rootpath,
        check=True,
    )
