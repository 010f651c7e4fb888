"""What the ParallelEnv and BatchEnv share: spaces, seeding, reset options and action checks."""

import copy
import secrets
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Protocol

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from predprey_env.base.errors import InputError, RunError, suggest
from predprey_env.env.actions import as_actions, as_numbers
from predprey_env.env.task import ROLES, Task, role_of
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.noise import episode_keys

_PLACEMENTS = ("positions", "velocities", "obstacles")
# A reset option that begins so is meant for this env.
_SUBJECTS = ("predator", "prey", "obstacle", "arena", "wall", "sensor", "num_", "max_", "fixed")
_FARTHEST = 1e6
_FLOATS = frozenset(map(np.dtype, (np.float32, np.float64)))
_INTEGERS = frozenset(map(np.dtype, (np.int32, np.int64)))


def checked_seed(seed: Any) -> int:
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, got {seed!r}")
    return int(seed)


class FixedSeats(Protocol):
    """The seats that an env plays itself."""

    agents: list[str]

    def on(self, task: Task) -> "FixedSeats":
        """The same policies, seated on a changed task."""

    def decide(self, worlds: Worlds, begun: NDArray[np.intp] | None) -> None:
        """Write their next actions. The worlds `begun` have just begun an episode."""


class WorldsInterface:
    """`batch` is the leading shape of every value: () for one world, (n,) for n."""

    def __init__(self, options: Mapping[str, Any], batch: tuple[int, ...]) -> None:
        task, fixed = self._read_options(options)
        worlds = self._worlds = Worlds(task, batch[0] if batch else 1)
        self._batch, self._fixed = batch, fixed
        self._seed: int | None = None
        self._next_episode = 0
        taken = set(fixed.agents if fixed else ())
        self._seats = [
            (index, agent, worlds.observation_rows[index])
            for index, agent in enumerate(task.agents)
            if agent not in taken
        ]
        self._free_agents = [agent for _, agent, _ in self._seats]
        free = self.possible_agents = self._free_agents.copy()
        self.agents: list[str] = []
        # A copy has its own generator, and is much quicker to make than a new Box.
        seen = {role: task.observation_space(role) for role in ROLES}
        done = {role: task.action_space(role) for role in ROLES}
        self.observation_spaces = {agent: copy.copy(seen[role_of(agent)]) for agent in free}
        self.action_spaces = {agent: copy.copy(done[role_of(agent)]) for agent in free}
        state_size = 4 * len(task.agents) + 2 * task.num_obstacles
        self.state_space = Box(-np.inf, np.inf, (state_size,), np.float32)
        self._plain_types = _FLOATS if task.continuous_actions else _INTEGERS
        self._make_views()

    def _read_options(self, options: Mapping[str, Any]) -> tuple[Task, FixedSeats | None]:
        """Policies lie in a higher layer, whose subclasses also take `fixed`."""
        return Task.parse(options), None

    def _make_views(self) -> None:
        actions, self._slots = self._worlds.seat_actions(), []
        for index, agent, _ in self._seats:
            shape = (*self._batch, *(self.action_spaces[agent].shape or ()))
            self._slots.append((agent, shape, actions[index].T.reshape(shape)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Ray hands over read-only arrays, and copies of them are not.
        is_writable = state["_worlds"].state.flags.writeable
        vars(self).update(state if is_writable else copy.deepcopy(state))
        # A copy of a view no longer looks into the copied array.
        self._make_views()

    @property
    def worlds(self) -> Worlds:
        return self._worlds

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
        state, agents = self._worlds.state, len(self._worlds.agents)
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
            self._change_task(self._read_task(options))
        if seed is not None:
            self._seed, self._next_episode = seed, 0
        elif self._seed is None:
            # Drawn only now, so that the copies that vector wrappers make of a new env differ.
            self._seed = secrets.randbits(64)
        self.agents = []  # A scenario or a fixed policy may fail from here on.
        worlds.start(self._next_keys(worlds.size), placements)
        if self._fixed:
            self._fixed.decide(worlds, np.arange(worlds.size))
        self.agents = self._free_agents.copy()

    def _next_keys(self, count: int) -> NDArray[np.uint64]:
        assert self._seed is not None
        self._next_episode += count
        return episode_keys(self._seed, self._next_episode - count, count)

    def _change_task(self, task: Task) -> None:
        if task != self.task:
            self._worlds.require_same_shapes(task)
            self._fixed = self._fixed and self._fixed.on(task)
            self._worlds.set_task(task)

    def _read_task(self, options: Mapping[str, Any]) -> Task:
        known = [*_PLACEMENTS, *Task.model_fields]
        for key in options.keys() - known:
            # PettingZoo requires that foreign options be ignored, but a near miss is a slip.
            word = str(key).strip().lower()
            if word.startswith(_SUBJECTS) or get_close_matches(word, known, cutoff=0.8):
                raise InputError(f"unknown reset option {key!r}; {suggest(word, known)}")
        return self.task.replace(**{k: v for k, v in options.items() if k in Task.model_fields})

    def _read_placements(self, options: Mapping[str, Any]) -> list[tuple[Any, Any]]:
        state, agents = self._worlds.state, len(self._worlds.agents)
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
        dtypes = self._plain_types
        for agent, shape, slot in self._slots:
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
        problems = [
            f"the env plays {a} itself" if a in self._worlds.agents else f"unknown agent {a!r}"
            for a in actions
            if a not in self._free_agents
        ]
        problems += [f"no action for {a}" for a in self._free_agents if a not in actions]
        return InputError("; ".join(problems))
