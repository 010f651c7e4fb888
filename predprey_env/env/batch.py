"""Many worlds behind the ParallelEnv's own calls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.base.settings import Count, Settings
from predprey_env.env.interface import WorldsInterface
from predprey_env.env.task import Task

ByAgent = dict[str, NDArray[Any]]
Infos = dict[str, dict[str, NDArray[Any]]]


class _Size(Settings):
    num_envs: Count


class BatchEnv(WorldsInterface):
    """Like the ParallelEnv, with a leading `num_envs` axis on every value. Spaces are per world.

    A world that ends early stands still, flagged and without reward, until the next `reset()`.
    """

    def __init__(self, num_envs: int, **options: Any) -> None:
        self.num_envs = _Size.parse({"num_envs": num_envs}).num_envs
        super().__init__(Task.parse(options), batch=(self.num_envs,))
        self._none_ended = np.zeros(self.num_envs, np.bool_)

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, Infos]:
        """Begin the seed's next `num_envs` episodes."""
        seen = self._worlds.observations = np.empty_like(self._worlds.observations)
        self._start(seed, options)
        infos = {agent: {"hits": np.zeros(self.num_envs, np.int32)} for agent in self.agents}
        return {agent: seen[rows].T for _, agent, rows in self._seats}, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, Infos]:
        worlds = self._worlds
        # The physics fills a new array that the caller keeps, which saves a step's largest copy.
        seen = worlds.observations = np.empty(worlds.observations.shape, np.float32)
        if self._advance(actions) == self.num_envs:
            terminated, truncated = self._none_ended.copy(), self._none_ended.copy()
        else:
            terminated, truncated = worlds.ended
        earned, hits = worlds.rewards.copy(), worlds.hits.copy()
        observations, rewards, terminations, truncations, infos = {}, {}, {}, {}, {}
        for index, agent, rows in self._seats:
            observations[agent] = seen[rows].T
            rewards[agent] = earned[index]
            terminations[agent], truncations[agent] = terminated, truncated
            infos[agent] = {"hits": hits[index]}
        return observations, rewards, terminations, truncations, infos
