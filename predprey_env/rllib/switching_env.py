"""The env on which Switchers train: their action is which scripted policy to follow."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo.utils.wrappers import BaseParallelWrapper

from predprey_env.env import parallel_env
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
        self._options = [scripted_policy(name, self.env.task) for name in names]
        self._choice: ActionSpace = Discrete(len(names))
        self._push = self.env.task.action_space()

    def action_space(self, agent: str) -> Any:
        return self._choice if agent in self._switchers else self._push

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self._keys, self._turn = episode_keys(seed or 0, 0, len(self._switchers)), 0
        self._observations, infos = super().reset(seed, options)
        return self._observations, infos

    def step(self, actions: Mapping[str, Any]) -> Any:
        seen = np.stack([self._observations[agent] for agent in self._switchers], axis=1)
        choices = np.array([actions[agent] for agent in self._switchers], np.float32)
        pushes = np.empty((action_rows(self._push), len(choices)), np.float32)
        follow_choices(self._options, choices, seen, self._keys, self._turn, pushes)
        self._turn += 1
        followed = dict(zip(self._switchers, to_space(pushes, self._push), strict=True))
        self._observations, *rest = super().step({**actions, **followed})
        return self._observations, *rest
