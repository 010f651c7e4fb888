"""A ReLU network on one tile of samples. Rollouts and the learner both run on this.

Parameters are one flat vector: each layer's (outputs, inputs) weights, then its biases. A tile has
one row per unit, inputs first and outputs last, and is small enough to stay in cache.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from predprey_env.kernels.elementary import exp, f32
from predprey_env.kernels.jit import inlined, routine
from predprey_env.kernels.matmul import BLOCK, add_row_products, affine, any_nonzero, gated

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

TILE = 128
# One cache line longer than the data, so that a column does not crowd into a few cache sets.
TILE_ROW = TILE + 16

# A ReLU, and none.
_FLOORS = np.array([0, -np.inf], np.float32)
_ONES = np.ones((1, TILE), np.float32)


def parameter_count(widths: Sequence[int]) -> int:
    return sum(outputs * (inputs + 1) for inputs, outputs in pairwise(widths))


def split_layers(parameters: Any, widths: Sequence[int]) -> list[tuple[Any, Any]]:
    """Views of each layer's weights and biases along the last axis of an array or a tensor."""
    layers, start = [], 0
    for inputs, outputs in pairwise(widths):
        middle = start + outputs * inputs
        weights = parameters[..., start:middle].reshape(*parameters.shape[:-1], outputs, inputs)
        layers.append((weights, parameters[..., middle : middle + outputs]))
        start = middle + outputs
    return layers


def empty_tiles(*shape: int) -> Floats:
    """Room for tiles of `shape[-1]` rows, each row starting on a cache line."""
    size = TILE_ROW * int(np.prod(shape))
    memory = np.empty(size + 16, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    return memory[skip : skip + size].reshape(*shape, TILE_ROW)


@inlined
def padded(samples: int) -> int:
    return (samples + BLOCK - 1) // BLOCK * BLOCK


@inlined
def load_row(source: Floats, row: Floats) -> None:
    """Copy samples into a tile's row, with zeros up to the end of the last block."""
    for sample in range(len(source)):
        row[sample] = source[sample]
    for sample in range(len(source), padded(len(source))):
        row[sample] = 0


@inlined
def copy_out(rows: Floats, target: Floats, first: int, count: int) -> None:
    """Copy `count` samples from a tile into as many rows as `target` has, from `first` on."""
    for row in range(min(len(rows), len(target))):
        source, part = rows[row], target[row, first:]
        for sample in range(count):
            part[sample] = source[sample]


@routine
def _matrix(parameters: Floats, start: int, rows: int, columns: int) -> Floats:
    return as_strided(parameters[start:], (rows, columns), (4 * columns, 4))


@inlined
def squash_each(rows: Floats, samples: int) -> None:
    """tanh, in place."""
    for row in range(len(rows)):
        for sample in range(samples):
            fading = exp(f32(-2) * abs(rows[row, sample]))
            rows[row, sample] = np.copysign(
                (f32(1) - fading) / (f32(1) + fading), rows[row, sample]
            )


@routine
def forward(parameters: Floats, widths: Indices, tile: Floats, samples: int, is_tanh: bool) -> None:
    """Fill the tile's hidden and output rows from its input rows.

    `backward` is for ReLUs only, and needs this to have run on `padded(samples)`.
    """
    start = row = 0
    for layer in range(len(widths) - 1):
        inputs, outputs = widths[layer], widths[layer + 1]
        weights = _matrix(parameters, start, outputs, inputs)
        start += weights.size
        is_last = layer == len(widths) - 2
        floor = _FLOORS[int(is_last or is_tanh) :]
        affine(weights, parameters[start:], tile[row:], tile[row + inputs :], samples, floor)
        start += outputs
        row += inputs
        if is_tanh and not is_last:
            squash_each(tile[row : row + outputs], samples)


@inlined
def _list_nonzero_rows(rows: Floats, samples: int, found: Indices) -> int:
    count = 0
    for row in range(len(rows)):
        found[count] = row
        count += any_nonzero(rows, row, samples)
    return count


@routine
def backward(
    parameters: Floats,
    widths: Indices,
    tile: Floats,
    slopes: Floats,
    samples: int,
    gradient: Floats,
    first_input: int,
    input_count: int,
) -> None:
    """From the output rows of `slopes`, fill its hidden rows and `input_count` of its input rows.

    The parameters' gradient is added to `gradient`, unless that is empty.
    """
    samples = padded(samples)
    start, row = len(parameters), len(tile)
    found = np.empty(widths.max(), np.int64)
    for layer in range(len(widths) - 2, -1, -1):
        inputs, outputs = widths[layer], widths[layer + 1]
        start -= outputs * (inputs + 1)
        row -= outputs
        below, above = row - inputs, slopes[row : row + outputs]
        # In a trained network half of the last hidden units are off for a whole tile. They would
        # only add zeros.
        used = found[: _list_nonzero_rows(above, samples, found)]
        if len(gradient):
            weight_gradient = _matrix(gradient, start, outputs, inputs)
            add_row_products(above, used, tile[below:], weight_gradient, samples)
            bias_gradient = _matrix(gradient, start + outputs * inputs, outputs, 1)
            add_row_products(above, used, _ONES, bias_gradient, samples)
        weights = _matrix(parameters, start, outputs, inputs).T
        if layer == 0:
            weights, below = weights[first_input : first_input + input_count], first_input
        floor = _FLOORS[int(layer == 0) :]
        gated(weights, above, used, slopes[below:], samples, tile[below:], floor, len(tile))
