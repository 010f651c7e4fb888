"""The CPU form of the stacked MLP. Each member has one thread, so threads never change a result."""

import numpy as np
from numba import prange

from predprey_env.kernels import mlp
from predprey_env.kernels.jit import routine, threaded_kernel
from predprey_env.kernels.mlp import TILE, Floats, Indices


@routine
def _member_forward(
    parameters: Floats,
    widths: Indices,
    sources: Indices,
    own_first: int,
    batch: Floats,
    own: Floats,
    tiles: Floats,
    outputs: Floats,
) -> None:
    for first in range(0, batch.shape[1], TILE):
        stop = min(first + TILE, batch.shape[1])
        tile = tiles[first // TILE % len(tiles)]
        for row in range(len(sources)):
            if own_first <= row < own_first + len(own):
                mlp.load_row(own[row - own_first, first:stop], tile[row])
            elif sources[row] < 0:
                tile[row] = 0
            else:
                mlp.load_row(batch[sources[row], first:stop], tile[row])
        mlp.forward(parameters, widths, tile, stop - first, False)
        for row in range(len(outputs)):
            result, target = tile[len(tile) - len(outputs) + row], outputs[row, first:stop]
            for sample in range(stop - first):
                target[sample] = result[sample]


@routine
def _member_backward(
    parameters: Floats,
    widths: Indices,
    own_first: int,
    tiles: Floats,
    slopes: Floats,
    output_slopes: Floats,
    gradient: Floats,
    own_slopes: Floats,
) -> None:
    samples = output_slopes.shape[1]
    for first in range(0, samples, TILE):
        stop = min(first + TILE, samples)
        for row in range(len(output_slopes)):
            mlp.load_row(output_slopes[row, first:stop], slopes[row - len(output_slopes)])
        mlp.backward(
            parameters, widths, tiles[first // TILE], slopes, stop - first, gradient, own_first,
            len(own_slopes),
        )  # fmt: skip
        for row in range(len(own_slopes)):
            result, target = slopes[own_first + row], own_slopes[row, first:stop]
            for sample in range(stop - first):
                target[sample] = result[sample]


@threaded_kernel
def forward(
    parameters: Floats,
    widths: Indices,
    sources: Indices,
    own_first: Indices,
    batch: Floats,
    own: Floats,
    tiles: Floats,
    outputs: Floats,
) -> None:
    """With one tile per member it is reused; with enough for the batch, all are kept."""
    for unsigned in prange(len(parameters)):
        m = np.int64(unsigned)
        _member_forward(
            parameters[m], widths, sources[m], own_first[m], batch, own[m], tiles[m], outputs[m]
        )


@threaded_kernel
def backward(
    parameters: Floats,
    widths: Indices,
    own_first: Indices,
    tiles: Floats,
    slopes: Floats,
    output_slopes: Floats,
    gradient: Floats,
    own_slopes: Floats,
) -> None:
    """Add to `gradient` and fill `own_slopes`. Either is skipped if it is empty."""
    for unsigned in prange(len(parameters)):
        m = np.int64(unsigned)
        _member_backward(
            parameters[m], widths, own_first[m], tiles[m], slopes[m], output_slopes[m],
            gradient[m], own_slopes[m],
        )  # fmt: skip
