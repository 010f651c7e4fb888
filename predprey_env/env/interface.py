"""What the ParallelEnv and BatchEnv share: spaces, seeding, reset options and action checks."""

import secrets
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from predprey_env.base.errors import InputError, RunError, suggest
from predprey_env.env.actions import as_actions, as_numbers
from predprey_env.env.task import Task, role_of
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.noise import episode_keys

_PLACEMENTS = ("positions", "velocities", "obstacles")
_FARTHEST = 1e6
_FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))
_INTEGERS = frozenset(map(np.dtype, (np.int32, np.int64)))


def checked_seed(seed: Any) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, got {seed!r}")
    return int(seed)


class WorldsInterface:
    """`batch` is the leading shape of every value: () for one world, (n,) for n."""

    def __init__(self, task: Task, batch: tuple[int, ...]) -> None:
        self._worlds = Worlds(task, batch[0] if batch else 1)
        self._batch = batch
        self._seed: int | None = None
        self._next_episode = 0
        self.possible_agents = task.agents
        self.agents: list[str] = []
        self.observation_spaces = {a: task.observation_space(role_of(a)) for a in task.agents}
        self.action_spaces = {agent: task.action_space() for agent in task.agents}
        state_size = 4 * len(task.agents) + 2 * task.num_obstacles
        self.state_space = Box(-np.inf, np.inf, (state_size,), np.float32)
        self._plain_form = ((*batch, 2), _FLOATS) if task.continuous_actions else (batch, _INTEGERS)
        self._seats = [(i, a, self._worlds.observation_rows[i]) for i, a in enumerate(task.agents)]
        self._make_views()

    def _make_views(self) -> None:
        worlds = self._worlds
        shape, _ = self._plain_form
        self._slots = [
            (agent, actions.T.reshape(shape))
            for agent, actions in zip(worlds.agents, worlds.actions, strict=True)
        ]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copy of a view no longer looks into the copied array.
        self.__dict__.update(state)
        self._make_views()

    @property
    def task(self) -> Task:
        return self._worlds.task

    @property
    def max_cycles(self) -> int:
        return self.task.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._worlds.set_task(self.task.replace(max_cycles=steps))

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def observation_slices(self, agent: str) -> dict[str, slice]:
        """Where each named part lies along the last axis of this agent's observation."""
        if agent not in self.possible_agents:
            raise InputError(f"unknown agent {agent!r}; {suggest(agent, self.possible_agents)}")
        return self.task.observation_slices(role_of(agent))

    def state(self) -> NDArray[np.float32]:
        """x, y, vx, vy of each agent in order, then x, y of each obstacle."""
        state, agents = self._worlds.state, len(self._slots)
        rows = np.concatenate([*state[:agents], *state[agents:, :2]], dtype=np.float32)
        return rows.T.reshape(*self._batch, -1)

    def _start(self, seed: int | None, options: Mapping[str, Any] | None) -> None:
        """Begin the next episodes. Nothing changes until every argument has passed its check."""
        worlds = self._worlds
        seed = seed if seed is None else checked_seed(seed)
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"reset options must be a dict, got {type(options).__name__}")
        placements = self._read_placements(options) if options else []
        if options:
            worlds.set_task(self._read_task(options))
        if seed is not None:
            self._seed, self._next_episode = seed, 0
        elif self._seed is None:
            # Drawn only now, so that the copies that vector wrappers make of a new env differ.
            self._seed = secrets.randbits(64)
        worlds.start(episode_keys(self._seed, self._next_episode, worlds.size))
        self._next_episode += worlds.size
        for target, values in placements:
            target[...] = values
            worlds.observe()
        self.agents = worlds.agents.copy()

    def _read_task(self, options: Mapping[str, Any]) -> Task:
        known = [*_PLACEMENTS, *Task.model_fields]
        for key in options:
            # PettingZoo requires that foreign options be ignored, but a near miss is a slip.
            if key not in known and get_close_matches(str(key), known, cutoff=0.85):
                raise InputError(f"unknown reset option {key!r}; {suggest(key, known)}")
        return self.task.replace(**{k: v for k, v in options.items() if k in Task.model_fields})

    def _read_placements(self, options: Mapping[str, Any]) -> list[tuple[Any, Any]]:
        state, agents = self._worlds.state, len(self._slots)
        targets = (state[:agents, :2], state[:agents, 2:], state[agents:, :2])
        placements = []
        for name, target in zip(_PLACEMENTS, targets, strict=True):
            if options.get(name) is not None:
                values = as_numbers(options[name], (*self._batch, len(target), 2), name)
                if not (np.abs(values.astype(float)) <= _FARTHEST).all():
                    raise InputError(f"{name} must be finite and within ±{_FARTHEST:g}")
                placements.append((np.moveaxis(target, -1, 0), values))
        return placements

    def _advance(self, actions: Mapping[str, Any]) -> int:
        """Check and apply one action per agent, and return how many worlds still run."""
        if not self.agents:
            raise RunError("no episode is running: call reset() before step()")
        # Asking whether it is a Mapping would cost as much as checking an action.
        if not hasattr(actions, "keys") or len(actions) != len(self._slots):
            raise self._wrong_agents(actions)
        shape, dtypes = self._plain_form
        for agent, slot in self._slots:
            try:
                action = actions[agent]
            except KeyError:
                raise self._wrong_agents(actions) from None
            # The usual forms skip the slow check; the physics refuses their wrong values.
            if type(action) is np.ndarray:
                is_plain = action.shape == shape and action.dtype in dtypes
            else:
                is_plain = not shape and type(action) in (int, np.int64) and 0 <= action <= 4
            if not is_plain:
                space = self.action_spaces[agent]
                action = as_actions(action, space, self._batch, f"the action of {agent}")
            slot[...] = action
        running = self._worlds.advance()
        if not running:
            self.agents = []
        return running

    def _wrong_agents(self, actions: Any) -> InputError:
        if not isinstance(actions, Mapping):
            return InputError(f"actions must be a dict by agent, got {type(actions).__name__}")
        problems = [f"unknown agent {a!r}" for a in actions if a not in self._worlds.agents]
        problems += [f"no action for {a}" for a in self._worlds.agents if a not in actions]
        return InputError("; ".join(problems))
