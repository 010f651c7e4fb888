"""On a command's first run, compile the physics and the networks side by side.

Numba compiles on one thread at a time, so the physics goes to another process, and comes back
through the cache. If that process fails, this one compiles it as usual.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from predprey_env.base.machine import usable_cores
from predprey_env.env import physics
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.table import count_hits
from predprey_env.policies.lineup import Lineup


def _awaits_caching() -> bool:
    folder, name = physics.move.stats.cache_path, physics.move.py_func.__qualname__
    return bool(folder) and not any(Path(folder).glob(f"physics.{name}-*.nbi"))


def warm_up(lineup: Lineup) -> None:
    networks = [policy for policy in lineup.policies if policy.trained_task and policy.thread_safe]
    if networks and usable_cores() > 1 and _awaits_caching():
        # -P keeps the user's files, in the current folder, from hiding any library.
        with subprocess.Popen([sys.executable, "-P", "-m", __name__], stderr=subprocess.DEVNULL):
            networks[0](np.zeros(networks[0].observation_size or 0))


if __name__ == "__main__":
    trial = Trial(episodes=1, steps=1)
    trial.play(trial.line_up(["still"] * 3, "still", {}), count_hits)
