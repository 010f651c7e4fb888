"""A batch of worlds: the arrays that the physics works on, under every interface."""

from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory
from predprey_env.env import physics
from predprey_env.env.task import SHAPING_OPTIONS, Task, role_of


class Worlds:
    """Arrays have the worlds on their last axis, and each step overwrites them.

    state         (body, 4, world)         x, y, vx, vy of predators, prey, then obstacles
    observations  (row, world)             agent i's are the rows `observation_rows[i]`
    actions       (agent, 2, world)        written by the caller; (agent, 1, world) if discrete
    rewards, hits (agent, world)           of the last step
    touching      (predator, prey, world)  1 where the last step ended in a hit
    """

    def __init__(self, task: Task, size: int) -> None:
        self.size = size
        self.agents = task.agents
        agents, bodies = len(self.agents), len(self.agents) + task.num_obstacles
        widths = [task.observation_size(role_of(agent)) for agent in self.agents]
        # Twice, because the interfaces hand out copies.
        require_memory(2 * size * (5 * sum(widths) + 56 * bodies), f"{size:,} worlds")
        self.observation_rows = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        self.state = np.zeros((bodies, 4, size))
        self.observations = np.zeros((sum(widths), size), np.float32)
        self.actions = np.zeros((agents, 2 if task.continuous_actions else 1, size), np.float32)
        self.rewards = np.zeros((agents, size), np.float32)
        self.hits = np.zeros((agents, size), np.int32)
        self.touching = np.zeros((task.num_predators, task.num_prey, size), np.int32)
        self._progress = np.zeros((3, size), np.int32)
        self._workspace = physics.empty_workspace(task, size)
        self._pushes = None if task.continuous_actions else np.zeros((agents, 2, size), np.float32)
        self.task, self._rules = task, physics.pack_rules(task)

    def set_task(self, task: Task) -> None:
        """Take new constants, which must leave every shape as it is."""
        for key in SHAPING_OPTIONS:
            if getattr(task, key) != getattr(self.task, key):
                raise InputError(f"{key} shapes the spaces, so it needs a new env")
        self.task, self._rules = task, physics.pack_rules(task)

    @property
    def steps(self) -> NDArray[np.int32]:
        return self._progress[physics.STEPS]

    @property
    def ended(self) -> NDArray[np.bool_]:
        """A new (2, world) array: whether each world has terminated, and has been truncated."""
        return self._progress[physics.TERMINATED :].astype(np.bool_)

    def seat_observations(self) -> list[NDArray[np.float32]]:
        return [self.observations[rows] for rows in self.observation_rows]

    def seat_actions(self) -> list[NDArray[np.float32]]:
        return list(self.actions)

    def start(self, keys: NDArray[np.uint64]) -> None:
        """Begin the episodes that these keys name, one in each world."""
        if keys.shape != (self.size,):
            raise InputError(f"{self.size} worlds need as many keys, got shape {keys.shape}")
        physics.scatter(self._rules, keys, self.state)
        for array in (self._progress, self.rewards, self.hits, self.touching):
            array.fill(0)
        self.observe()

    def observe(self) -> None:
        """Bring the observations up to date after `state` was written to."""
        physics.observe(self._rules, self.state, self.observations)

    def advance(self) -> int:
        """Apply `actions` for one step, and return how many worlds still run."""
        pushes = self.actions
        if self._pushes is not None:
            pushes = self._pushes
            physics.look_up_pushes(self.actions, pushes)
        running: int = physics.step(
            self._rules, self.state, self._progress, pushes, self._workspace, self.touching,
            self.hits, self.rewards, self.observations,
        )  # fmt: skip
        if running < 0:
            fault = (
                "is not finite" if self._pushes is None else "must be a whole number from 0 to 4"
            )
            raise InputError(f"the action of {self.agents[-1 - running]} {fault}")
        return running
