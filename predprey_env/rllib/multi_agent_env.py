"""The env as RLlib's stock runners want it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv

from predprey_env import parallel_env


class PursuitMultiAgentEnv(ParallelPettingZooEnv):
    """The stock wrapper, with agents in order, a working `render` and no shared starts."""

    def __init__(self, env_config: Mapping[str, Any] | None = None) -> None:
        super().__init__(parallel_env(**(env_config or {})))
        self.possible_agents = list(self.par_env.possible_agents)
        self.agents = list(self.possible_agents)
        self.observation_spaces = self.par_env.observation_spaces
        for space in self.observation_spaces.values():
            # A module keeps its space, and so knows the task that it was made for.
            space.task = self.par_env.task
        self.action_spaces = self.par_env.action_spaces
        self.render_mode = self.par_env.render_mode
        self._runner = getattr(env_config, "worker_index", 0)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        # RLlib seeds env i of runner r with seed + r + i, which neighbouring runners share.
        if seed is not None and self._runner:
            seed = int(np.random.SeedSequence([seed, self._runner]).generate_state(1, np.uint64)[0])
        return super().reset(seed=seed, options=options)

    def render(self) -> Any:
        return self.par_env.render()
