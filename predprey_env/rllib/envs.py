"""The envs that a config describes, as batches of worlds that the rollout loop can step."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv

from predprey_env.base.errors import InputError
from predprey_env.env.parallel import PursuitEnv
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.rllib.multi_agent_env import PursuitMultiAgentEnv
from predprey_env.rllib.switching_env import SwitchingEnv
from predprey_env.rollout.env_list import EnvList
from predprey_env.rollout.fixed import FixedPursuitEnv
from predprey_env.rollout.trajectory import Seat

# How many random steps a wrapper must leave unchanged to count as changing nothing.
_COMPARED_STEPS = 500
_OUR_OWN = (PursuitEnv, FixedPursuitEnv, SwitchingEnv)


class Envs:
    def __init__(self, config: Any, worker_index: int = 0, count: int = 1) -> None:
        if config.env is None:
            raise InputError("the config names no env; call config.environment(...)")
        self._config = config
        _, self._create = Algorithm._get_env_id_and_creator(config.env, config)
        self.contexts, self.copies = [], []
        for index in range(count):
            runners = config.num_env_runners
            context = EnvContext(config.env_config, worker_index, index, num_workers=runners)
            self.contexts.append(context)
            self.copies.append(_without_rllib_wrapper(self._create(context)))
            if self._create is PursuitMultiAgentEnv and _is_bare(self.copies[0]):
                break  # All would be alike, and our worlds play in their place.
        first = self.copies[0]
        if isinstance(first, AECEnv | PettingZooEnv) or not getattr(first, "possible_agents", None):
            raise InputError(
                "training needs a PettingZoo ParallelEnv with possible_agents, in which every "
                f"agent acts on every step, got {first!r}"
            )
        # RLlib's wrappers list agents in a set's order, which differs from process to process.
        order = config.agent_order or getattr(first, "par_env", first).possible_agents
        order = order if set(order) == set(first.possible_agents) else first.possible_agents
        self.agents = list(order)
        self._spaces = {agent: _spaces(first, agent) for agent in self.agents}
        self.seats = [
            Seat(agent, seen.shape[0], action) for agent, (seen, action) in self._spaces.items()
        ]
        # Our own env within each copy, if there is one.
        inner = [getattr(env, "par_env", env).unwrapped for env in self.copies]
        self.inner: list[PursuitEnv] = inner if isinstance(inner[0], PursuitEnv) else []
        self._alike: list[Task] = []

    @property
    def task(self) -> Task | None:
        return self.inner[0].task if self.inner else None

    @property
    def is_batched(self) -> bool:
        """Whether our worlds would do exactly what these envs do. Any wrapper says no."""
        task, is_bare = self.task, all(map(_is_bare, self.copies))
        if is_bare and (tasks := [env.task for env in self.inner]) != self._alike:
            if any(other != task for other in tasks):
                return False
            self._alike = tasks  # These compare by identity next time, which is quick.
        return is_bare

    @cached_property
    def plain_task(self) -> Task | None:
        """The task, if the agents see and do what they would in it. Rewards may differ."""
        first = self.copies[0]
        if not self.inner or (type(first) in _OUR_OWN and not _is_patched(first)):
            return self.task
        env = _without_rllib_wrapper(self._create(self.contexts[0]))
        try:
            return self.task if _is_transparent(env) else None
        finally:
            env.close()

    @property
    def choices(self) -> tuple[str, ...]:
        """The scripted policies that learners choose between, if they are Switchers."""
        return self.copies[0].choices if isinstance(self.copies[0], SwitchingEnv) else ()

    def spaces(self, agent: str) -> tuple[Box, Any]:
        """The observation space tells a module, and so its checkpoint, what it was made for."""
        seen, action = self._spaces[agent]
        if self.inner:
            seen = copy.copy(seen)
            seen.task, seen.agent, seen.is_altered = self.plain_task, agent, not self.plain_task
        return seen, action

    def worlds(self, size: int, is_batched: bool) -> Worlds | EnvList:
        if is_batched and self.task:
            return Worlds(self.task, size)
        return EnvList(self.copies[:size], self.seats, self._config.max_episode_steps)

    def close(self) -> None:
        for env in self.copies:
            env.close()


def _is_patched(env: Any) -> bool:
    return "step" in vars(env) or "reset" in vars(env)


def _is_bare(env: Any) -> bool:
    return type(env) is PursuitEnv and env.render_mode is None and not _is_patched(env)


def _without_rllib_wrapper(env: Any) -> Any:
    """These two only adapt the interface. A subclass of either may do more, so it stays on."""
    is_plain = type(env) in (ParallelPettingZooEnv, PursuitMultiAgentEnv)
    return env.par_env if is_plain and not _is_patched(env) else env


def _is_transparent(env: Any) -> bool:
    """Whether random play shows the wrapped env's observations to be those of the env within."""
    inner = getattr(env, "par_env", env).unwrapped
    bare, generator = PursuitEnv(**dict(inner.task)), np.random.default_rng(0)
    if sorted(env.possible_agents) != sorted(bare.possible_agents):
        return False
    for agent in bare.possible_agents:
        seen, action = _spaces(env, agent)
        if (seen.shape, action) != (bare.observation_space(agent).shape, bare.action_space(agent)):
            return False
        bare.action_space(agent).seed(int(generator.integers(2**31)))
    for step in range(_COMPARED_STEPS):
        if bare.agents:
            actions = {agent: bare.action_space(agent).sample() for agent in bare.agents}
            expected, found = bare.step(actions)[0], env.step(actions)[0]
        else:
            expected, found = bare.reset(seed=step)[0], env.reset(seed=step)[0]
        if not all(np.array_equal(seen, found.get(agent)) for agent, seen in expected.items()):
            return False
    return True


def _spaces(env: Any, agent: str) -> tuple[Any, Any]:
    if hasattr(env, "get_observation_space"):
        seen, action = env.get_observation_space(agent), env.get_action_space(agent)
    else:
        seen, action = env.observation_space(agent), env.action_space(agent)
    if not isinstance(seen, Box) or len(seen.shape) != 1:
        raise InputError(f"training needs flat Box observations, but {agent} has {seen}")
    if not (isinstance(action, Discrete) or (isinstance(action, Box) and action.is_bounded())):
        raise InputError(
            f"training needs Discrete or bounded Box actions, but {agent} has {action}"
        )
    return seen, action
