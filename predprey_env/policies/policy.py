"""The one interface through which anything takes a seat."""

import math
import secrets
import threading
from collections.abc import Callable, Mapping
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
# Makes the decision of a given turn.
Decide = Callable[[int], None]

_FLOAT32 = np.dtype(np.float32)


def action_rows(space: ActionSpace) -> int:
    """How many numbers hold one action. A discrete action is its index."""
    return 1 if isinstance(space, Discrete) else int(np.prod(space.shape))


def to_space(actions: Floats, space: ActionSpace) -> NDArray[Any]:
    """Turn (row, world) actions into a new batch of the space's own elements."""
    return actions.T.astype(space.dtype, order="C").reshape(-1, *(space.shape or ()))


def _writable(value: Any) -> Any:
    """Ray hands arrays over read-only, for which each kernel would be compiled again."""
    if type(value) is tuple:
        return tuple(map(_writable, value))
    return value.copy() if isinstance(value, np.ndarray) and not value.flags.writeable else value


class Policy:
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
        self._callers: dict[tuple[int, tuple[int, ...]], Callable[[Floats], Any]] = {}
        self.seed(None)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_callers", "_next_few")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_callers={}, _next_few=[])
        vars(self).update(zip(state, map(_writable, state.values()), strict=True))

    def __repr__(self) -> str:
        return f"<policy {self.name}>"

    def seed(self, seed: int | None) -> None:
        """Restart the random stream of direct calls. Without a seed it is like no other."""
        self._seed = seed if seed is None else checked_seed(seed)
        self._rows_seen = 0
        self._next_few: list[int] = []

    def reset(self) -> None:
        """Called before each batch of episodes."""

    def __call__(self, observation: Any) -> Any:
        # One plain observation, as a loop over an env gives it, has a short way once its size is
        # known to be right.
        plain = None
        if type(observation) is np.ndarray and observation.dtype is _FLOAT32:
            plain = threading.get_ident(), observation.shape
            if (caller := self._callers.get(plain)) and math.isfinite(sum(observation.tolist())):
                return caller(observation)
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
        if plain and len(shape) == 1:
            self._callers[plain] = self._caller(len(observation))
        observations = np.array(batch.T, np.float32, order="C")
        actions = np.empty((self._action_rows, len(batch)), np.float32)
        self.act(observations, self._next_keys(len(batch)), 0, actions)
        chosen = to_space(actions, self.action_space)
        return chosen if len(shape) == 2 else chosen[0]

    def _caller(self, size: int) -> Callable[[Floats], Any]:
        observations, keys = np.empty((size, 1), np.float32), np.empty(1, np.uint64)
        actions, space = np.empty((self._action_rows, 1), np.float32), self.action_space
        decide, seen = self.bound(observations, keys, actions), observations[:, 0]
        chosen, dtype = actions.reshape(space.shape or ()), np.dtype(space.dtype)
        is_vector = bool(space.shape)

        def call(observation: Floats) -> Any:
            if not self._next_few:
                self._next_few = self._next_keys(0, ahead=64).tolist()[::-1]
            keys[0], seen[...] = self._next_few.pop(), observation
            self._rows_seen += 1
            decide(0)
            return chosen.astype(dtype) if is_vector else chosen.astype(dtype)[()]

        return call

    def _next_keys(self, count: int, ahead: int = 0) -> Keys:
        if self._seed is None:
            # Drawn only now, so that copies of a new policy differ.
            self._seed = secrets.randbits(64)
        self._rows_seen, self._next_few = self._rows_seen + count, []
        return episode_keys(self._seed, self._rows_seen - count, count + ahead)

    def act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        """Write the (row, world) `actions` for (row, world) `observations`.

        Any randomness is a function of each world's key and of `turn`, which counts the decisions
        of all seats in the episode.
        """
        self.bound(observations, keys, actions)(turn)

    def bound(self, observations: Floats, keys: Keys, actions: Floats) -> Decide:
        """`act` on these arrays, which are checked only once, for this thread to call."""
        size = len(observations) if self.observation_size is None else self.observation_size
        worlds = keys.shape
        if observations.shape != (size, *worlds) or actions.shape != (self._action_rows, *worlds):
            raise InputError(
                f"{self.name} maps {size} numbers to {self._action_rows} in each of {len(keys)} "
                f"worlds, but got shapes {observations.shape} and {actions.shape}"
            )
        return self._bound(observations, keys, actions)

    def _bound(self, observations: Floats, keys: Keys, actions: Floats) -> Decide:
        """A subclass defines this or `_act`."""
        return lambda turn: self._act(observations, keys, turn, actions)

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        raise NotImplementedError
