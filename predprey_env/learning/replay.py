"""The replay buffer: a ring of joint steps."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from predprey_env.base.errors import InputError
from predprey_env.kernels.jit import threaded_kernel
from predprey_env.policies.policy import Floats, Keys

# Rows are fetched whole, so that their cache misses overlap, and this many are turned in cache.
_FETCH = 64


@threaded_kernel
def _gather(rows: Floats, keys: Keys, batch: Floats) -> None:
    for group in prange((len(keys) + _FETCH - 1) // _FETCH):
        first = int(np.int64(group)) * _FETCH
        fetched = np.empty((min(_FETCH, len(keys) - first), len(batch)), np.float32)
        for sample in range(len(fetched)):
            row = rows[keys[first + sample] % np.uint64(len(rows))]
            for feature in range(len(row)):
                fetched[sample, feature] = row[feature]
        for feature in range(len(batch)):
            target = batch[feature, first:]
            for sample in range(len(fetched)):
                target[sample] = fetched[sample, feature]


class Replay:
    """Minibatches come from a copy on the learner's device, and checkpoints from the host's."""

    def __init__(self, capacity: int, width: int, device: torch.device | str = "cpu") -> None:
        self._rows = np.empty((capacity, width), np.float32)
        is_far = torch.device(device).type != "cpu"
        self._far_rows = torch.empty((capacity, width), device=device) if is_far else None
        self.added = 0

    @property
    def rows(self) -> Floats:
        """A view of the part that is filled."""
        return self._rows[: self.added]

    def add(self, rows: Floats) -> None:
        capacity = len(self._rows)
        while len(rows):
            start = self.added % capacity
            part, rows = rows[: capacity - start], rows[capacity - start :]
            self._rows[start : start + len(part)] = part
            if self._far_rows is not None:
                self._far_rows[start : start + len(part)] = torch.tensor(part)
            self.added += len(part)

    def sample(self, keys: Keys) -> Tensor:
        """One uniformly drawn row per key, as (feature, sample)."""
        if not len(self.rows):
            raise InputError("cannot sample from an empty replay buffer")
        if self._far_rows is not None:
            picks = torch.from_numpy((keys % np.uint64(len(self.rows))).view(np.int64))
            return self._far_rows[picks.to(self._far_rows.device, non_blocking=True)].T.contiguous()
        batch = np.empty((self._rows.shape[1], len(keys)), np.float32)
        _gather(self.rows, keys, batch)
        return torch.from_numpy(batch)

    def restore(self, rows: Floats, added: int) -> None:
        """Take over another buffer's `rows`. Its capacity may have been another."""
        capacity, width = self._rows.shape
        if rows.shape[1] != width:
            raise InputError(f"a saved buffer's steps are {rows.shape[1]} numbers, not {width}")
        # The count starts again in a larger buffer, whose rows must be filled from the first.
        self.added = added - len(rows) if len(rows) >= capacity else 0
        oldest = added % len(rows) if len(rows) else 0
        self.add(rows[oldest:])
        self.add(rows[:oldest])
