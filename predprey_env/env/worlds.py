"""A batch of worlds: the arrays that the physics works on, under every interface."""

import copy
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory
from predprey_env.env import physics, variants
from predprey_env.env.hooks import Hooks
from predprey_env.env.physics import Array
from predprey_env.env.task import ROLES, SHAPING_OPTIONS, Task, role_of

# Any constant would do: it keeps these draws apart from those of policies and scenarios.
_NOISE_STREAM = np.uint64(0xD1B54A32D192ED03)


class Worlds:
    """Arrays have the worlds on their last axis, and each step overwrites them.

    state         (body, 4, world)         x, y, vx, vy of predators, prey, then obstacles
    observations  (row, world)             agent i's are the rows `observation_rows[i]`
    actions       (agent, row, world)      written by the caller, through `seat_actions()`
    rewards, hits (agent, world)           of the last step
    touching      (predator, prey, world)  1 where the last step ended in a hit
    keys          (world,)                 name the episodes
    memory        name: (world, ...)       a scenario's own state
    """

    def __init__(self, task: Task, size: int) -> None:
        self.agents = task.agents
        seen, done = _widths(task)
        widths = [seen[role_of(agent)] for agent in self.agents]
        self._action_widths = [done[role_of(agent)] for agent in self.agents]
        # Twice, because the interfaces hand out copies.
        each = 5 * sum(widths) + 56 * (len(widths) + task.num_obstacles)
        each += 2 * task.num_predators * task.num_prey + 4 * len(widths) * max(done.values())
        require_memory(2 * size * each, f"{size:,} worlds")
        self.observation_rows = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self._take(task)
        self._allocate(size)

    def _take(self, task: Task) -> None:
        self.task, self._rules = task, physics.pack_rules(task)
        self.hooks = Hooks(task) if task.scenario else None

    def _allocate(self, size: int) -> None:
        task, agents = self.task, len(self.agents)
        self.size = size
        self.keys = np.zeros(size, np.uint64)
        self.state = np.zeros((agents + task.num_obstacles, 4, size))
        self.observations = np.zeros((self.observation_rows[-1].stop, size), np.float32)
        self.actions = np.zeros((agents, max(self._action_widths), size), np.float32)
        self.rewards = np.zeros((agents, size), np.float32)
        self.hits = np.zeros((agents, size), np.int32)
        self.touching = np.zeros((task.num_predators, task.num_prey, size), np.int32)
        self.progress = np.zeros((4, size), np.int32)
        self.memory: dict[str, Array] = {}
        self._workspace = physics.empty_workspace(len(self.state), size)
        self._pushes = None if task.continuous_actions else np.zeros((agents, 2, size), np.float32)
        if self.hooks:
            self.hooks.allocate(self)

    def require_same_shapes(self, task: Task) -> None:
        for key in SHAPING_OPTIONS:
            if getattr(task, key) != getattr(self.task, key):
                raise InputError(f"{key} shapes the spaces, so it needs a new env")
        if task.scenario and _widths(task) != _widths(self.task):
            raise InputError(f"{task.scenario_name} would change the spaces, so it needs a new env")

    def set_task(self, task: Task) -> None:
        """Take new constants."""
        self.require_same_shapes(task)
        self._take(task)
        if self.hooks:
            self.hooks.allocate(self)

    @property
    def steps(self) -> NDArray[np.int32]:
        return self.progress[physics.STEPS]

    @property
    def moved(self) -> NDArray[np.int32]:
        """1 for each world that was still running when the last step began."""
        return self.progress[physics.MOVED]

    @property
    def ended(self) -> NDArray[np.bool_]:
        """A new (2, world) array: whether each world has terminated, and has been truncated."""
        return self.progress[physics.TERMINATED : physics.MOVED].astype(np.bool_)

    def seat_observations(self) -> list[NDArray[np.float32]]:
        return [self.observations[rows] for rows in self.observation_rows]

    def seat_actions(self) -> list[NDArray[np.float32]]:
        return [self.actions_of(seat) for seat in range(len(self.agents))]

    def actions_of(self, seat: int) -> NDArray[np.float32]:
        return self.actions[seat, : self._action_widths[seat]]

    def discs(self) -> NDArray[np.float64]:
        """A new (disc, 3, world) array: x, y and radius of what the scenario wants drawn."""
        return np.reshape(self.hooks.discs(self) if self.hooks else [], (-1, 3, self.size))

    def start(self, keys: NDArray[np.uint64], placements: Iterable[tuple[Array, Any]] = ()) -> None:
        """Begin the episodes that these keys name. A placement is a view of `state` and values."""
        if keys.shape != (self.size,):
            raise InputError(f"{self.size} worlds need as many keys, got shape {keys.shape}")
        self.keys = keys
        physics.scatter(self._rules, keys, self.state)
        for array in (self.progress, self.rewards, self.hits, self.touching):
            array.fill(0)
        if self.hooks:
            self.hooks.start(self)
        for target, values in placements:
            target[...] = values
        self._observe()

    def restart(self, worlds: NDArray[np.intp], keys: NDArray[np.uint64]) -> None:
        """Begin these episodes in some of the worlds, and leave the others as they are."""
        if len(worlds) == self.size:
            return self.start(keys)
        fresh = object.__new__(Worlds)
        vars(fresh).update(vars(self), hooks=copy.copy(self.hooks))
        fresh._allocate(len(keys))
        fresh.start(keys)
        for name in "keys", "state", "observations", "rewards", "hits", "touching", "progress":
            getattr(self, name)[..., worlds] = getattr(fresh, name)
        if self.hooks:
            self.hooks.actions[..., worlds] = 0
            for name, array in self.memory.items():
                array[worlds] = fresh.memory[name]

    def advance(self) -> int:
        """Apply `actions` for one step, and return how many worlds still run."""
        task, rules, hooks, pushes = self.task, self._rules, self.hooks, self.actions
        if self._pushes is not None:
            pushes = self._pushes
            physics.look_up_pushes(self.actions, pushes)
        if hooks:
            if not np.isfinite(pushes).all():
                raise self._bad_action(int(np.isfinite(pushes).all(axis=(1, 2)).argmin()))
            pushes = hooks.act(self, pushes)
        state, progress, touching = self.state, self.progress, self.touching
        faulty = physics.move(rules, state, progress, pushes, self._workspace, touching)
        if faulty >= 0:
            raise self._bad_action(faulty)
        if task.predators_to_hit > 1:
            variants.require_support(state, task.predators_to_hit, task.support_range, touching)
        if hooks:
            hooks.hit(self)
        hits, rewards = self.hits, self.rewards
        running: int = physics.score(rules, touching, progress, hits, rewards)
        if task.edge_penalty:
            variants.charge_edges(state, task.num_predators, task.arena_size, self.moved, rewards)
        if task.team_reward != 1:
            variants.weigh_teammates(
                task.num_predators, task.hit_reward, task.team_reward, hits, rewards
            )
        if task.distance_reward:
            variants.pay_distances(
                state, task.num_predators, task.distance_reward, self.moved, rewards
            )
        if hooks:
            running = hooks.finish(self, running)
        self._observe()
        return running

    def _bad_action(self, seat: int) -> InputError:
        fault = "is not finite" if self._pushes is None else "must be a whole number from 0 to 4"
        return InputError(f"the action of {self.agents[seat]} {fault}")

    def _observe(self) -> None:
        task, hooks = self.task, self.hooks
        out = hooks.standard if hooks else self.observations
        if task.nearest:
            sight, agents = task.sensor_range or np.inf, len(self.agents)
            variants.observe_nearest(
                self.state, task.num_predators, agents, task.nearest, sight, out
            )
        else:
            physics.observe(self._rules, self.state, out)
        if hooks:
            hooks.observe(self)
        if task.observation_noise:
            variants.add_normal(
                self.keys, self.steps, _NOISE_STREAM, task.observation_noise, self.observations
            )


def _widths(task: Task) -> tuple[dict[str, int], dict[str, int]]:
    """Each role's width of observation, and of action."""
    return {r: task.observation_size(r) for r in ROLES}, {r: task.action_size(r) for r in ROLES}
