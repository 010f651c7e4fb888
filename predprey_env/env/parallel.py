"""The PettingZoo ParallelEnv: a batch of one world."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from predprey_env.base.errors import InputError, RunError, require_extra, suggest
from predprey_env.env.interface import WorldsInterface

if TYPE_CHECKING:
    from predprey_env.env.drawing.renderer import Renderer

Observations = dict[str, NDArray[np.float32]]
Infos = dict[str, dict[str, Any]]


class PursuitEnv(WorldsInterface, ParallelEnv):
    """Predators chase prey in a square arena. docs/env.md is the specification."""

    metadata: dict[str, Any] = {  # noqa: RUF012
        "name": "pursuit_v0",
        "render_modes": ["human", "rgb_array"],
        "render_fps": 10,
        "is_parallelizable": True,
    }

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        modes = self.metadata["render_modes"]
        if render_mode is not None and render_mode not in modes:
            raise InputError(f"unknown render_mode {render_mode!r}; {suggest(render_mode, modes)}")
        super().__init__(options, batch=())
        self.render_mode = render_mode
        self._renderer: Renderer | None = None

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        """Begin an episode. `options` may place the bodies or change the task's constants."""
        self._start(seed, options)
        if self.render_mode:
            self._follow()
        seen = self._worlds.observations.flatten()
        observations = {agent: seen[rows] for _, agent, rows in self._seats}
        return observations, {agent: {"hits": 0} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        worlds = self._worlds
        terminated = truncated = False
        if not self._advance(actions):
            terminated, truncated = worlds.ended[:, 0].tolist()
        elif self._fixed:
            self._fixed.decide(worlds, None)
        if self.render_mode:
            self._follow()
        seen = worlds.observations.flatten()
        earned, hits = worlds.rewards.ravel().tolist(), worlds.hits.ravel().tolist()
        observations, rewards, terminations, truncations, infos = {}, {}, {}, {}, {}
        for index, agent, rows in self._seats:
            observations[agent] = seen[rows]
            rewards[agent] = earned[index]
            terminations[agent], truncations[agent] = terminated, truncated
            infos[agent] = {"hits": hits[index]}
        return observations, rewards, terminations, truncations, infos

    def _follow(self) -> None:
        """Show the renderer each state, for its trails and score, whether or not it is drawn."""
        if self._renderer is None:
            require_extra("render", "Rendering")
            from predprey_env.env.drawing.renderer import Renderer

            self._renderer = Renderer(self.render_mode, self.metadata["render_fps"])
        self._renderer.follow(self._worlds)
        if self.render_mode == "human":
            self._renderer.render()

    def render(self) -> NDArray[np.uint8] | None:
        """The picture as (height, width, 3) for "rgb_array"; "human" draws in its window."""
        if self.render_mode is None:
            raise RunError('render() needs an env made with render_mode="rgb_array" or "human"')
        if not self._next_episode:
            raise RunError("call reset() before render()")
        if self._renderer is None:
            self._follow()
        assert self._renderer is not None
        return self._renderer.render()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
