"""An update's randomness. It follows from the seed and the update's number, and has no state."""

from collections.abc import Callable

import numpy as np
import torch
from numba import prange
from torch import Tensor

from predprey_env.kernels.jit import threaded_kernel
from predprey_env.kernels.mlp import Indices
from predprey_env.kernels.noise import episode_keys, gumbel, normal
from predprey_env.policies.policy import Floats, Keys

# Minibatches draw their keys from here on, far above any episode's number.
_FIRST_SAMPLE = 2**60


@threaded_kernel
def _fill_gumbel(keys: Keys, first_counter: int, noise: Floats) -> None:
    for row in prange(len(noise)):
        for sample in range(len(keys)):
            noise[row, sample] = gumbel(keys[sample], first_counter + np.int64(row))


@threaded_kernel
def _fill_normal(keys: Keys, first_counter: int, noise: Floats) -> None:
    for row in prange(len(noise)):
        for sample in range(len(keys)):
            noise[row, sample] = normal(keys[sample], first_counter + np.int64(row))


class Noise:
    """A key for each sample of a minibatch. Each `draw` gives other noise for the same keys.

    Off the CPU it is made on the device, by torch's generator, and so is not the CPU's noise.
    """

    def __init__(self, seed: int, update: int, samples: int) -> None:
        self.keys = episode_keys(seed, _FIRST_SAMPLE + update * samples, samples)

    def gumbel_like(self, like: Tensor, draw: int) -> Tensor:
        if like.is_cpu:
            return self._filled(like, _fill_gumbel, draw)
        return -torch.empty_like(like).exponential_(generator=self._generator(like, draw)).log()

    def normal_like(self, like: Tensor, draw: int) -> Tensor:
        if like.is_cpu:
            return self._filled(like, _fill_normal, draw)
        return torch.empty_like(like).normal_(generator=self._generator(like, draw))

    def _generator(self, like: Tensor, draw: int) -> torch.Generator:
        return torch.Generator(like.device).manual_seed(int(self.keys[0]) ^ draw)

    def _filled(self, like: Tensor, fill: Callable[..., None], draw: int) -> Tensor:
        members, rows, _ = like.shape
        noise = np.empty((members * rows, len(self.keys)), np.float32)
        fill(self.keys, draw << 20, noise)
        return torch.from_numpy(noise.reshape(members, rows, -1))


@threaded_kernel
def _deal(table: Floats, order: Indices, batches: Floats) -> None:
    for feature in prange(len(table)):
        source = table[feature]
        for batch in range(len(order)):
            picks, target = order[batch], batches[batch, feature]
            for sample in range(len(picks)):
                target[sample] = source[np.uint64(picks[sample])]


class Dealer:
    """Shuffles a table into minibatches. It keeps their memory, which is slow to page in."""

    def __init__(self) -> None:
        self._memory = np.empty(0, np.float32)

    def deal(self, table: Floats, usable: Indices, most: int, seed: int, update: int) -> Tensor:
        """The `usable` samples of (feature, sample) as equal (minibatch, feature, sample).

        Each comes once, and up to one for each minibatch comes twice to fill the last.
        """
        count = -(-len(usable) // most)
        shuffled = np.random.default_rng([seed, update]).permutation(usable)
        order = np.resize(shuffled, (count, -(-len(usable) // count)))
        if len(self._memory) < order.size * len(table):
            self._memory = np.empty(order.size * len(table), np.float32)
        batches = self._memory[: order.size * len(table)].reshape(count, len(table), -1)
        _deal(table, order, batches)
        return torch.from_numpy(batches)
