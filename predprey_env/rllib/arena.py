"""The envs that a config describes, as batches of worlds that the rollout loop can step."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv

from predprey_env.base.errors import InputError
from predprey_env.env.parallel import PursuitEnv
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import Counts, count_hits
from predprey_env.learning.transitions import Seat
from predprey_env.policies.policy import Keys
from predprey_env.rllib.env_list import EnvList, Spans
from predprey_env.rllib.multi_agent_env import PursuitMultiAgentEnv


class NativeWorlds(Worlds):
    """Our own worlds, with the few things that an EnvList also tells a runner."""

    def start(self, keys: Keys) -> None:
        super().start(keys)
        self.keys = keys

    def play_out(self, steps: Iterator[int]) -> Counts | None:
        return count_hits(self, steps)

    def spans(self) -> Spans:
        end = np.broadcast_to(self.steps.astype(np.int64), self.rewards.shape)
        return np.zeros_like(end), end, np.broadcast_to(self.ended[0], end.shape)


class Arena:
    def __init__(self, config: Any, worker_index: int = 0, count: int = 1) -> None:
        if config.env is None:
            raise InputError("the config names no env; call config.environment(...)")
        _, create = Algorithm._get_env_id_and_creator(config.env, config)
        self.envs = [
            _without_rllib_wrapper(
                create(
                    EnvContext(
                        config.env_config, worker_index, index, num_workers=config.num_env_runners
                    )
                )
            )
            for index in range(count)
        ]
        first = self.envs[0]
        if isinstance(first, AECEnv) or not getattr(first, "possible_agents", None):
            raise InputError(
                f"MADDPG needs a PettingZoo ParallelEnv with possible_agents, got {first!r}"
            )
        self.agents = list(first.possible_agents)
        self.spaces = {agent: _spaces(first, agent) for agent in self.agents}
        self.seats = [
            Seat(agent, int(np.prod(seen.shape)), action)
            for agent, (seen, action) in self.spaces.items()
        ]
        inner = getattr(first, "par_env", first).unwrapped
        self.task: Task | None = inner.task if isinstance(inner, PursuitEnv) else None
        self._step_limit = config.max_episode_steps

    @property
    def is_native(self) -> bool:
        """Whether the batched kernel would do exactly what these envs do. Any wrapper says no."""
        return all(
            type(env) is PursuitEnv
            and env.task == self.task
            and env.render_mode is None
            and not {"step", "reset"} & vars(env).keys()
            for env in self.envs
        )

    def native_worlds(self, size: int) -> NativeWorlds:
        assert self.task is not None
        return NativeWorlds(self.task, size)

    def env_list(self, size: int) -> EnvList:
        return EnvList(self.envs[:size], self.seats, self._step_limit)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _without_rllib_wrapper(env: Any) -> Any:
    """These two only adapt the interface. A subclass of either may do more, so it stays on."""
    is_plain = type(env) in (ParallelPettingZooEnv, PursuitMultiAgentEnv)
    return env.par_env if is_plain and not {"step", "reset"} & vars(env).keys() else env


def _spaces(env: Any, agent: str) -> tuple[Any, Any]:
    if hasattr(env, "get_observation_space"):
        seen, action = env.get_observation_space(agent), env.get_action_space(agent)
    else:
        seen, action = env.observation_space(agent), env.action_space(agent)
    if not isinstance(seen, Box) or len(seen.shape) != 1:
        raise InputError(f"MADDPG needs flat Box observations, but {agent} has {seen}")
    if not (isinstance(action, Discrete) or (isinstance(action, Box) and action.is_bounded())):
        raise InputError(f"MADDPG needs Discrete or bounded Box actions, but {agent} has {action}")
    return seen, action
