"""On a command's first run, compile the physics and the networks side by side."""

import numpy as np

from predprey_env.env import physics
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.table import count_hits
from predprey_env.kernels.warmup import compile_elsewhere
from predprey_env.policies.lineup import Lineup


def warm_up(lineup: Lineup) -> None:
    networks = [policy for policy in lineup.policies if policy.trained_task and policy.thread_safe]
    if networks and (process := compile_elsewhere(physics.move, __name__)):
        with process:
            networks[0](np.zeros(networks[0].observation_size or 0))


if __name__ == "__main__":
    trial = Trial(episodes=1, steps=1)
    trial.play(trial.line_up(["still"] * 3, "still", {}), count_hits)
