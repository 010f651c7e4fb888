"""Many worlds behind the ParallelEnv's own calls."""

from collections.abc import Mapping
from typing import Any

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

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, Infos]:
        """Begin the seed's next `num_envs` episodes."""
        self._start(seed, options)
        observations, _, infos = self._results()
        return observations, infos

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, Infos]:
        self._advance(actions)
        agents, ended = self._worlds.agents, self._worlds.ended
        observations, rewards, infos = self._results()
        terminated, truncated = dict.fromkeys(agents, ended[0]), dict.fromkeys(agents, ended[1])
        return observations, rewards, terminated, truncated, infos

    def _results(self) -> tuple[ByAgent, ByAgent, Infos]:
        worlds = self._worlds
        seen, earned, hits = worlds.observations.copy(), worlds.rewards.copy(), worlds.hits.copy()
        observations, rewards, infos = {}, {}, {}
        for index, (agent, rows) in enumerate(self._rows):
            observations[agent] = seen[rows].T
            rewards[agent] = earned[index]
            infos[agent] = {"hits": hits[index]}
        return observations, rewards, infos
