"""On a first training, compile the networks' kernels while Ray starts and the rollout compiles."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from predprey_env.kernels.mlp import empty_tiles
from predprey_env.kernels.warmup import compile_elsewhere
from predprey_env.learning import stack_kernels


@contextmanager
def warming_up() -> Iterator[None]:
    process = compile_elsewhere(stack_kernels.backward, __name__)
    try:
        yield
    finally:
        if process:
            process.kill()
            process.wait()


if __name__ == "__main__":
    # A stack of no members, in arrays of the types that `Stack` passes.
    flat, by_member = np.empty((0, 1), np.float32), np.empty((0, 1, 1), np.float32)
    indices, sources = np.empty(0, np.int64), np.empty((0, 1), np.int64)
    tiles = empty_tiles(0, 1, 1)
    stack_kernels.forward(flat, indices, sources, indices, flat, by_member, 1, tiles, by_member)
    stack_kernels.backward(flat, indices, indices, tiles, tiles, by_member, by_member, by_member)
