"""The one interface through which anything takes a seat."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from predprey_env.base.errors import InputError
from predprey_env.env.actions import as_array, require_finite
from predprey_env.env.interface import checked_seed
from predprey_env.env.task import Task
from predprey_env.kernels.noise import episode_keys

Floats = NDArray[np.float32]
Keys = NDArray[np.uint64]
ActionSpace = Box | Discrete


def action_rows(space: ActionSpace) -> int:
    """How many numbers hold one action. A discrete action is its index."""
    return 1 if isinstance(space, Discrete) else int(np.prod(space.shape))


def to_space(actions: Floats, space: ActionSpace) -> NDArray[Any]:
    """Turn (row, world) actions into a new batch of the space's own elements."""
    return actions.T.astype(space.dtype, order="C").reshape(-1, *(space.shape or ()))


class Policy(ABC):
    """Call it with one observation or a batch. Rollouts use `act`, which fixes the randomness."""

    # False if the policy may keep state, so that it must play one batch at a time.
    thread_safe = True
    # The task that a trained policy learned on.
    trained_task: Task | None = None
    # Whether a trained policy draws its actions. None for any other.
    samples: bool | None = None
    # What the policy was made from, and with which wishes, so that it can be made anew for a match.
    source: Any = None
    options: Mapping[str, Any] = MappingProxyType({})
    deterministic: bool | None = None

    def __init__(self, name: str, observation_size: int | None, action_space: ActionSpace) -> None:
        """An `observation_size` of None takes observations of any size."""
        self.name = name
        self.observation_size = observation_size
        self.action_space = action_space
        self._action_rows = action_rows(action_space)
        self.seed(None)

    def __repr__(self) -> str:
        return f"<policy {self.name}>"

    def seed(self, seed: int | None) -> None:
        """Restart the random stream of direct calls. Without a seed it is like no other."""
        self._seed = seed if seed is None else checked_seed(seed)
        self._rows_seen = 0

    def reset(self) -> None:  # noqa: B027
        """Called before each batch of episodes."""

    def __call__(self, observation: Any) -> Any:
        what = f"the observation given to {self.name}"
        observation = as_array(observation, what)
        shape = observation.shape
        if len(shape) not in (1, 2):
            raise InputError(f"{what} must be one vector or a batch of them, got shape {shape}")
        if self.observation_size not in (None, shape[-1]):
            raise InputError(
                f"{what} must have {self.observation_size} numbers, got {shape[-1]}; "
                "load_policy(name, env=env) fits a policy to an env"
            )
        batch = np.atleast_2d(observation)
        require_finite(batch, what)
        observations = np.array(batch.T, np.float32, order="C")
        actions = np.empty((self._action_rows, len(batch)), np.float32)
        self.act(observations, self._next_keys(len(batch)), 0, actions)
        chosen = to_space(actions, self.action_space)
        return chosen if len(shape) == 2 else chosen[0]

    def _next_keys(self, count: int) -> Keys:
        if self._seed is None:
            # Drawn only now, so that copies of a new policy differ.
            self._seed = secrets.randbits(64)
        self._rows_seen += count
        return episode_keys(self._seed, self._rows_seen - count, count)

    def act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        """Write the (row, world) `actions` for (row, world) `observations`.

        Any randomness is a function of each world's key and of `turn`, which counts the decisions
        of all seats in the episode.
        """
        size = len(observations) if self.observation_size is None else self.observation_size
        worlds = keys.shape
        if observations.shape != (size, *worlds) or actions.shape != (self._action_rows, *worlds):
            raise InputError(
                f"{self.name} maps {size} numbers to {self._action_rows} in each of {len(keys)} "
                f"worlds, but got shapes {observations.shape} and {actions.shape}"
            )
        self._act(observations, keys, turn, actions)

    @abstractmethod
    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None: ...
