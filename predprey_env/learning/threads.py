"""Choosing how many threads the learner uses. The choice never changes a result."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numba
import torch

_ROUNDS_BETWEEN_TRIALS = 40


class ThreadGovernor:
    """Uses all its threads while that is faster than one, and one while it is not.

    Threads wait for each other several times per update. On cores that other programs also want,
    they would be far slower than one thread, and would slow those programs too.
    """

    def __init__(self, most: int) -> None:
        most = min(most, numba.config.NUMBA_NUM_THREADS)
        self._seconds = dict.fromkeys([most, 1], 0.0)
        self._rounds = 0

    @contextmanager
    def round(self, updates: int) -> Iterator[None]:
        self._rounds += 1
        # The third round is a trial as well, because the first includes compiling.
        is_trial = self._rounds % _ROUNDS_BETWEEN_TRIALS == 3
        threads = (max if is_trial else min)(self._seconds, key=self._seconds.__getitem__)
        # torch first, since starting numba's threads changes the OpenMP count that they share.
        torch_before, numba_before = torch.get_num_threads(), numba.get_num_threads()
        numba.set_num_threads(threads)
        torch.set_num_threads(1)  # Its tensors here are too small to share out.
        start = time.perf_counter()
        try:
            yield
        finally:
            numba.set_num_threads(numba_before)
            torch.set_num_threads(torch_before)
        seconds = (time.perf_counter() - start) / updates
        # A single slow round may be chance, so it only takes a regular round halfway there.
        previous = self._seconds[threads]
        self._seconds[threads] = seconds if is_trial or not previous else (seconds + previous) / 2
