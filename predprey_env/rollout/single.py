"""The env with one free seat, as Gymnasium's Env and VectorEnv."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from predprey_env.base.errors import InputError
from predprey_env.env.interface import WorldsInterface, checked_seed
from predprey_env.rollout.fixed import BatchEnv, FixedPursuitEnv

Array = NDArray[Any]


def _only_agent(env: WorldsInterface) -> str:
    if len(env.possible_agents) > 1:
        raise InputError(
            f"a Gymnasium env has one agent, but {', '.join(env.possible_agents)} are free; give "
            "all but one a policy, as in fixed={'prey_0': 'evader', ...}, or use parallel_env"
        )
    return env.possible_agents[0]


class SingleEnv(gymnasium.Env[Array, Any]):
    """Takes the options of `parallel_env`."""

    metadata = {k: FixedPursuitEnv.metadata[k] for k in ("render_modes", "render_fps")}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.parallel = FixedPursuitEnv(render_mode, **options)
        self.agent, self.render_mode = _only_agent(self.parallel), render_mode
        self.observation_space = self.parallel.observation_space(self.agent)
        self.action_space = self.parallel.action_space(self.agent)

    @property
    def task(self) -> Any:
        return self.parallel.task

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, infos = self.parallel.reset(seed, options)
        super().reset(seed=seed and checked_seed(seed))
        return observations[self.agent], infos[self.agent]

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        agent = self.agent
        seen, rewards, terminated, truncated, infos = self.parallel.step({agent: action})
        return seen[agent], rewards[agent], terminated[agent], truncated[agent], infos[agent]

    def render(self) -> Any:
        return self.parallel.render()

    def close(self) -> None:
        self.parallel.close()


class _NextStepBatch(BatchEnv):
    """Gymnasium's default: an ended world spends the next step on beginning its new episode."""

    def _restart(self, ended: NDArray[np.bool_]) -> NDArray[np.intp] | None:
        self.agents = self._free_agents.copy()
        due = ended & (self._worlds.moved == 0)
        return super()._restart(due) if due.any() else None

    def step(self, actions: Any) -> Any:
        seen, rewards, terminated, truncated, infos = super().step(actions)
        for flags in (*terminated.values(), *truncated.values()):
            flags &= self._worlds.steps > 0
        return seen, rewards, terminated, truncated, infos


class SingleVectorEnv(VectorEnv[Array, Array, Array]):
    """Takes the options of `BatchEnv`, and steps all worlds in one call."""

    def __init__(self, num_envs: int, render_mode: None = None, **options: Any) -> None:
        if render_mode is not None:
            raise InputError('this vector env does not render; pass vectorization_mode="sync"')
        if "autoreset" in options:
            raise InputError("a vector env always resets its worlds; autoreset is for BatchEnv")
        self._batch = _NextStepBatch(num_envs, autoreset=True, **options)
        self.agent, self.num_envs = _only_agent(self._batch), self._batch.num_envs
        self.single_observation_space = self._batch.observation_space(self.agent)
        self.single_action_space = self._batch.action_space(self.agent)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        # Gymnasium 1.0 knows only this mode, and has no name for it.
        modes = getattr(gymnasium.vector, "AutoresetMode", None)
        self.metadata = {"autoreset_mode": modes.NEXT_STEP} if modes else {}

    @property
    def task(self) -> Any:
        return self._batch.task

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if options and "reset_mask" in options:
            raise InputError("reset_mask is not offered: worlds reset themselves, or all at once")
        observations, infos = self._batch.reset(seed, options)
        super().reset(seed=seed and checked_seed(seed))
        return observations[self.agent], self._masked(infos)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        agent = self.agent
        seen, rewards, terminated, truncated, infos = self._batch.step({agent: actions})
        return seen[agent], rewards[agent], terminated[agent], truncated[agent], self._masked(infos)

    def _masked(self, infos: dict[str, Any]) -> dict[str, Array]:
        return {"hits": infos[self.agent]["hits"], "_hits": np.ones(self.num_envs, np.bool_)}
