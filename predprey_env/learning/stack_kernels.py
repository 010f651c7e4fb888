"""The CPU form of the stacked MLP.

A thread takes one part of one member's samples, and the parts do not depend on the threads. So
threads never change a result.
"""

import numpy as np
from numba import prange

from predprey_env.kernels import mlp
from predprey_env.kernels.jit import inlined, routine, threaded_kernel
from predprey_env.kernels.mlp import TILE, Floats, Indices

# Sources that are constants. As indices, they pick the last two rows.
ONES, ZEROS = -2, -1
_TILES_IN_A_PART, _MOST_PARTS = 8, 8


def part_count(samples: int) -> int:
    return min(-(-samples // (TILE * _TILES_IN_A_PART)), _MOST_PARTS)


@inlined
def _tiles_of(part: int, parts: int, samples: int) -> tuple[int, int]:
    count = (samples + TILE - 1) // TILE
    return part * count // parts, (part + 1) * count // parts


@routine
def _member_forward(
    parameters: Floats,
    widths: Indices,
    sources: Indices,
    own_first: int,
    batch: Floats,
    own: Floats,
    part: int,
    parts: int,
    tiles: Floats,
    outputs: Floats,
) -> None:
    for index in range(*_tiles_of(part, parts, batch.shape[1])):
        first, stop = index * TILE, min((index + 1) * TILE, batch.shape[1])
        tile = tiles[index if len(tiles) > parts else part]
        for row in range(len(sources)):
            if own_first <= row < own_first + len(own):
                mlp.load_row(own[row - own_first, first:stop], tile[row])
            elif sources[row] < 0:
                tile[row] = sources[row] == ONES
            else:
                mlp.load_row(batch[sources[row], first:stop], tile[row])
        mlp.forward(parameters, widths, tile, mlp.padded(stop - first), False)
        mlp.copy_out(tile[len(tile) - len(outputs) :], outputs, first, stop - first)


@routine
def _member_backward(
    parameters: Floats,
    widths: Indices,
    own_first: int,
    part: int,
    parts: int,
    tiles: Floats,
    slopes: Floats,
    output_slopes: Floats,
    gradient: Floats,
    own_slopes: Floats,
) -> None:
    samples = output_slopes.shape[1]
    for index in range(*_tiles_of(part, parts, samples)):
        first, stop = index * TILE, min((index + 1) * TILE, samples)
        for row in range(len(output_slopes)):
            mlp.load_row(output_slopes[row, first:stop], slopes[row - len(output_slopes)])
        mlp.backward(
            parameters, widths, tiles[index], slopes, stop - first, gradient, own_first,
            len(own_slopes),
        )  # fmt: skip
        mlp.copy_out(slopes[own_first:], own_slopes, first, stop - first)


@threaded_kernel
def forward(
    parameters: Floats,
    widths: Indices,
    sources: Indices,
    own_first: Indices,
    batch: Floats,
    own: Floats,
    parts: int,
    tiles: Floats,
    outputs: Floats,
) -> None:
    """With one tile for each part it is reused; with enough for the batch, all are kept."""
    for job in prange(len(parameters) * parts):
        m, part = divmod(np.int64(job), parts)
        _member_forward(
            parameters[m], widths, sources[m], own_first[m], batch, own[m], part, parts, tiles[m],
            outputs[m],
        )  # fmt: skip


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
    """Add to each part's `gradient` and fill `own_slopes`. Either is skipped if it is empty."""
    parts = slopes.shape[1]
    for job in prange(len(parameters) * parts):
        m, part = divmod(np.int64(job), parts)
        _member_backward(
            parameters[m], widths, own_first[m], part, parts, tiles[m], slopes[m, part],
            output_slopes[m], gradient[m, part], own_slopes[m],
        )  # fmt: skip
