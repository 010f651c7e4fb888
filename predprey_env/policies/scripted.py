"""The policies that need no training."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np
from gymnasium.spaces import Discrete

from predprey_env.env.task import DISCRETE_PUSHES, Role, Task
from predprey_env.kernels.jit import kernel
from predprey_env.kernels.noise import turn_key, uniform
from predprey_env.policies import steering
from predprey_env.policies.policy import ActionSpace, Floats, Keys, Policy


class _Steered(Policy):
    """Works out a push; with discrete actions it takes the one nearest in direction."""

    def __init__(self, name: str, task: Task, role: Role) -> None:
        super().__init__(name, task.observation_size(role), task.action_space())
        self._task = self.scripted_task = task
        self._slices = task.observation_slices(role)

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        if self._task.continuous_actions:
            self._push(observations, actions)
        else:
            pushes = np.empty((2, len(keys)), np.float32)
            self._push(observations, pushes)
            actions[0] = (DISCRETE_PUSHES.T @ pushes).argmax(axis=0)

    @abstractmethod
    def _push(self, observations: Floats, pushes: Floats) -> None: ...


class Pursuer(_Steered):
    def __init__(self, name: str, task: Task, law: int) -> None:
        super().__init__(name, task, "predator")
        self._constants = (
            law,
            self._slices["prey_offsets"].start,
            task.predator_max_speed,
            1 - task.damping,
            task.dt * task.predator_acceleration / task.predator_mass,
        )

    def _push(self, observations: Floats, pushes: Floats) -> None:
        steering.pursue(observations, pushes, *self._constants)


class Evader(_Steered):
    def __init__(self, name: str, task: Task) -> None:
        super().__init__(name, task, "prey")

    def _push(self, observations: Floats, pushes: Floats) -> None:
        first, stop = self._slices["obstacle_offsets"].start, self._slices["predator_offsets"].stop
        steering.evade(observations, pushes, first, stop, self._task.arena_size)


@kernel
def _draw(keys: Keys, turn: int, low: Floats, span: Floats, whole: bool, actions: Floats) -> None:
    for row in range(len(actions)):
        for world in range(len(keys)):
            value = low[row] + span[row] * np.float64(uniform(turn_key(keys[world], turn), row))
            actions[row, world] = np.floor(value) if whole else value


class Random(Policy):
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


class Still(Policy):
    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        actions.fill(0)


# Each name's role (None for either) and how to build it from its name and a task.
SCRIPTED: dict[str, tuple[Role | None, Callable[[str, Task], Policy]]] = {
    "chaser": ("predator", partial(Pursuer, law=steering.CHASE)),
    "interceptor": ("predator", partial(Pursuer, law=steering.INTERCEPT)),
    "steering_interceptor": ("predator", partial(Pursuer, law=steering.STEER)),
    "evader": ("prey", Evader),
    "random": (None, lambda name, task: Random(name, task.action_space())),
    "still": (None, lambda name, task: Still(name, None, task.action_space())),
}


def scripted_policy(name: str, task: Task) -> Policy:
    return SCRIPTED[name][1](name, task)
