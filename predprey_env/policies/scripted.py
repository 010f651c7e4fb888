"""The policies that need no training."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from predprey_env.base.errors import InputError
from predprey_env.env.task import DISCRETE_PUSHES, ROLES, Role, Task, role_of
from predprey_env.kernels.jit import bare_kernel
from predprey_env.kernels.noise import turn_key, uniform
from predprey_env.policies import steering
from predprey_env.policies.policy import ActionSpace, Floats, Keys, Policy


class Scripted(Policy):
    """A policy that its name and a task define."""


class _Steered(Scripted):
    """Works out a push; with discrete actions it takes the one nearest in direction."""

    def __init__(self, name: str, task: Task, role: Role) -> None:
        super().__init__(name, task.observation_size(role), task.action_space(role))
        self._task, self._slices = task, task.observation_slices(role)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "scripted_task" in state:  # Release 0.1.0 pickled it, with other constants.
            state = vars(scripted_policy(state["name"], state["scripted_task"]))
        super().__setstate__(state)

    def _rows(self, part: str, bodies: int = 1) -> tuple[int, int]:
        """Where a part begins and ends, without the padding that `nearest` adds for no body."""
        if part not in self._slices:
            raise InputError(
                f"{self.name} needs {part}, which {self._task.scenario_name} drops from its "
                "observation"
            )
        rows = self._slices[part]
        return rows.start, min(rows.stop, rows.start + 2 * bodies)

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        if self._action_rows == 1:
            pushes = np.empty((2, len(keys)), np.float32)
            self._push(observations, pushes)
            actions[0] = (DISCRETE_PUSHES.T @ pushes).argmax(axis=0)
        else:
            self._push(observations, actions)
            if self._action_rows > 2:
                actions[2:] = 0

    @abstractmethod
    def _push(self, observations: Floats, pushes: Floats) -> None: ...


class Pursuer(_Steered):
    def __init__(self, name: str, task: Task, seat: str | None, law: int) -> None:
        super().__init__(name, task, "predator")
        first, stop = self._rows("prey_offsets", task.num_prey)
        # A law that does not read a part is pointed at one that it does.
        velocities = first if law == steering.CHASE else self._rows("prey_velocities")[0]
        own = self._rows("velocity")[0] if law == steering.STEER else first
        agents = [seat] if seat and seat not in ROLES else task.predators
        needs = {
            (
                max(body.reachable_speed, 1e-12) if law != steering.CHASE else 1.0,
                task.dt * body.acceleration / body.mass if law == steering.STEER else 1.0,
            )
            for body in map(task.body, agents)
        }
        if len(needs) > 1:
            raise InputError(
                f"{name} steers for its own body, and this task's predators differ; "
                "name its seat, as in seat='predator_0'"
            )
        # One array, because each further argument slows a call from Python.
        self._constants = np.array(
            [law, first, stop, velocities, own, 1 - task.damping, *needs.pop()]
        )

    def _push(self, observations: Floats, pushes: Floats) -> None:
        steering.pursue(observations, pushes, self._constants)


class Evader(_Steered):
    def __init__(self, name: str, task: Task, seat: str | None) -> None:
        super().__init__(name, task, "prey")
        threats = [*range(*self._rows("predator_offsets", task.num_predators), 2)]
        if "obstacle_offsets" in self._slices:
            threats[:0] = range(*self._rows("obstacle_offsets", task.num_obstacles), 2)
        self._constants = self._rows("position")[0], np.array(threats, np.int64), task.arena_size

    def _push(self, observations: Floats, pushes: Floats) -> None:
        steering.evade(observations, pushes, *self._constants)


@bare_kernel
def _draw(keys: Keys, turn: int, low: Floats, span: Floats, whole: bool, actions: Floats) -> None:
    for row in range(len(actions)):
        for world in range(len(keys)):
            value = low[row] + span[row] * np.float64(uniform(turn_key(keys[world], turn), row))
            actions[row, world] = np.floor(value) if whole else value


class Random(Scripted):
    """Uniform over any bounded action space."""

    def __init__(self, name: str, space: ActionSpace) -> None:
        super().__init__(name, None, space)
        self._whole = isinstance(space, Discrete)
        if isinstance(space, Discrete):
            self._low, self._span = np.array([[space.start], [space.n]], np.float32)
        else:
            self._low = space.low.astype(np.float32).ravel()
            self._span = (space.high - space.low).astype(np.float32).ravel()

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        _draw(keys, turn, self._low, self._span, self._whole, actions)


class Still(Scripted):
    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        actions.fill(0)


def seat_space(task: Task, seat: str | None) -> ActionSpace:
    """The actions of an agent or a role. Without either, they must be the same for all."""
    if not seat and task.action_size("predator") != task.action_size("prey"):
        raise InputError(
            f"the roles act differently in {task.scenario_name}; name one, as in seat='prey'"
        )
    return task.action_space(role_of(seat or "predator"))


# Each name's role (None for either) and how to build it from its name, a task and its seat.
SCRIPTED: dict[str, tuple[Role | None, Callable[[str, Task, str | None], Policy]]] = {
    "chaser": ("predator", partial(Pursuer, law=steering.CHASE)),
    "interceptor": ("predator", partial(Pursuer, law=steering.INTERCEPT)),
    "steering_interceptor": ("predator", partial(Pursuer, law=steering.STEER)),
    "evader": ("prey", Evader),
    "random": (None, lambda name, task, seat: Random(name, seat_space(task, seat))),
    "still": (None, lambda name, task, seat: Still(name, None, seat_space(task, seat))),
}


def scripted_policy(name: str, task: Task, seat: str | None = None) -> Policy:
    """`seat` is an agent, or else a role or None."""
    return SCRIPTED[name][1](name, task, seat)
