"""Many worlds behind the ParallelEnv's own calls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.base.settings import Count, Flag, Settings
from predprey_env.env.interface import WorldsInterface

ByAgent = dict[str, NDArray[Any]]
Infos = dict[str, dict[str, NDArray[Any]]]


class _Batching(Settings):
    num_envs: Count
    autoreset: Flag


class PursuitBatch(WorldsInterface):
    """Like the ParallelEnv, with a leading `num_envs` axis on every value. Spaces are per world."""

    def __init__(self, num_envs: int, *, autoreset: bool = False, **options: Any) -> None:
        batching = _Batching.parse({"num_envs": num_envs, "autoreset": autoreset})
        self.num_envs, self.autoreset = batching.num_envs, batching.autoreset
        super().__init__(options, batch=(self.num_envs,))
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
        last = worlds.observations = np.empty(worlds.observations.shape, np.float32)
        running = self._advance(actions)
        earned, hits = worlds.rewards.copy(), worlds.hits.copy()
        if running == self.num_envs:
            terminated, truncated, begun = self._none_ended.copy(), self._none_ended.copy(), None
        else:
            terminated, truncated = worlds.ended
            begun = self._restart(terminated | truncated)
        if self._fixed and self.agents:
            self._fixed.decide(worlds, begun)
        observations, rewards, terminations, truncations, infos = {}, {}, {}, {}, {}
        for index, agent, rows in self._seats:
            observations[agent] = worlds.observations[rows].T
            rewards[agent] = earned[index]
            terminations[agent], truncations[agent] = terminated, truncated
            infos[agent] = {"hits": hits[index]}
            if self.autoreset:
                infos[agent]["final_obs"] = last[rows].T
        return observations, rewards, terminations, truncations, infos

    def _restart(self, ended: NDArray[np.bool_]) -> NDArray[np.intp] | None:
        """Give the seed's next episodes to the ended worlds that are due one, and return those."""
        if not self.autoreset:
            return None
        worlds, begun = self._worlds, ended.nonzero()[0]
        worlds.observations = worlds.observations.copy()
        worlds.restart(begun, self._next_keys(len(begun)))
        self.agents = self._free_agents.copy()
        return begun
