"""On a command's first run, compile the physics and the networks side by side."""

from typing import TYPE_CHECKING

import numpy as np

from predprey_env.env import physics
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import count_hits
from predprey_env.kernels.warmup import compile_elsewhere

if TYPE_CHECKING:
    from predprey_env.policies.lineup import Lineup


def warm_up(lineup: "Lineup") -> None:
    networks = [policy for policy in lineup.policies if policy.trained_task and policy.thread_safe]
    if networks and (process := compile_elsewhere(physics.move, __name__)):
        with process:
            networks[0](np.zeros(networks[0].observation_size or 0))
            worlds = Worlds(Task(), 1)
            worlds.start(worlds.keys)
            count_hits(worlds, iter([0]))


if __name__ == "__main__":
    Worlds(Task(), 1).advance()
