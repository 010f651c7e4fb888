"""Choosing how many threads the learner uses. The choice never changes a result."""

import time
from collections.abc import Callable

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

    def run(self, work: Callable[[], int]) -> int:
        """Do a round's work, which returns how many updates it made."""
        # The third round is a trial as well, because the first includes compiling.
        is_trial = self._rounds % _ROUNDS_BETWEEN_TRIALS == 2
        threads = (max if is_trial else min)(self._seconds, key=self._seconds.__getitem__)
        # torch first, since starting numba's threads changes the OpenMP count that they share.
        torch_before, numba_before = torch.get_num_threads(), numba.get_num_threads()
        numba.set_num_threads(threads)
        torch.set_num_threads(1)  # Its tensors here are too small to share out.
        start = time.perf_counter()
        try:
            updates = work()
        finally:
            numba.set_num_threads(numba_before)
            torch.set_num_threads(torch_before)
        if updates:
            self._rounds += 1
            seconds, previous = (time.perf_counter() - start) / updates, self._seconds[threads]
            # A single slow round may be chance, so it only takes a regular round halfway there.
            is_fresh = is_trial or not previous
            self._seconds[threads] = seconds if is_fresh else (seconds + previous) / 2
        return updates
