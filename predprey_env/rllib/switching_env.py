"""The env on which Switchers train: their action is which scripted policy to follow."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo.utils.wrappers import BaseParallelWrapper

from predprey_env import parallel_env
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.policy import ActionSpace, action_rows, to_space
from predprey_env.policies.scripted import scripted_policy
from predprey_env.policies.switcher import follow_choices


class SwitchingEnv(BaseParallelWrapper):
    """The config is the task's options, `switchers` (predators) and `options` (scripted names)."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        task_options = dict(config)
        self._switchers, names = task_options.pop("switchers"), task_options.pop("options")
        super().__init__(parallel_env(**task_options))
        self.choices, task = tuple(names), self.env.task
        # Equal bodies steer alike, so they are served in one call.
        groups: dict[Any, list[str]] = {}
        for agent in self._switchers:
            groups.setdefault(task.body(agent), []).append(agent)
        self._groups = [
            (agents, [scripted_policy(name, task, agents[0]) for name in names])
            for agents in groups.values()
        ]
        self._choice: ActionSpace = Discrete(len(names))
        self._push = self.env.task.action_space("predator")

    def action_space(self, agent: str) -> Any:
        return self._choice if agent in self._switchers else self.env.action_space(agent)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self._keys, self._turn = episode_keys(seed or 0, 0, len(self._switchers)), 0
        self._observations, infos = super().reset(seed, options)
        return self._observations, infos

    def step(self, actions: Mapping[str, Any]) -> Any:
        followed: dict[str, Any] = {}
        for agents, options in self._groups:
            seen = np.stack([self._observations[agent] for agent in agents], axis=1)
            choices = np.array([actions[agent] for agent in agents], np.float32)
            pushes = np.empty((action_rows(self._push), len(agents)), np.float32)
            keys = self._keys[len(followed) :][: len(agents)]
            follow_choices(options, choices, seen, keys, self._turn, pushes)
            followed |= zip(agents, to_space(pushes, self._push), strict=True)
        self._turn += 1
        self._observations, *rest = super().step({**actions, **followed})
        return self._observations, *rest
