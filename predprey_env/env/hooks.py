"""Running a scenario's methods between the parts of a step."""

import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from predprey_env.base.errors import InputError
from predprey_env.env.physics import MOVED, STEPS, TERMINATED, TRUNCATED, Array
from predprey_env.env.scenario import METHODS, Scenario
from predprey_env.env.task import ROLES, Task
from predprey_env.env.view import Call, World


class Hooks:
    """A scenario, and what it needs beside the arrays of the `Worlds` that each method is given."""

    def __init__(self, task: Task) -> None:
        self._scenario = task.new_scenario()
        self._name = task.scenario_name
        self._methods = {
            m for m in METHODS if getattr(task.scenario, m) is not getattr(Scenario, m)
        }
        self.radii = np.array([body.radius for body in task.bodies])
        self.observation_slices = {role: task.observation_slices(role) for role in ROLES}
        self.action_slices = {r: task.action_slices(r) | {"push": slice(0, 2)} for r in ROLES}
        self._sources = np.fromiter(_standard_rows(task), np.intp)
        self._standard_size = sum(
            len(task.team(role)) * task.standard_slices(role)["prey_velocities"].stop
            for role in ROLES
        )

    def allocate(self, worlds: Any) -> None:
        agents, width, size = worlds.actions.shape
        # The last step's actions, within their bounds and as the scenario left them.
        self.actions = np.zeros((agents, max(2, width), size), np.float32)
        # The physics writes its observations here. The last row fills the scenario's own parts.
        self.standard = np.full((self._standard_size + 1, size), np.nan, np.float32)
        self._held: list[tuple[Any, Array]] = []

    def start(self, worlds: Any) -> None:
        worlds.memory.clear()
        self.actions.fill(0)
        self._held = []
        self._call(worlds, "start")

    def act(self, worlds: Any, actions: Array) -> Array:
        """Take finite actions, and return those that the physics should apply."""
        self._ended = (worlds.progress[TERMINATED] | worlds.progress[TRUNCATED]).nonzero()[0]
        arrays = self.carried(worlds) if len(self._ended) else {}
        self._held = [(name, array[self._ended]) for name, array in arrays.items()]
        squares = np.square(actions[:, :2], dtype=float)
        length = np.sqrt(np.maximum(squares[:, :1] + squares[:, 1:], 1))
        self.actions[:, :2] = actions[:, :2] / length
        if actions.shape[1] > 2:
            np.clip(actions[:, 2:], -1, 1, out=self.actions[:, 2:])
        self._call(worlds, "act")
        return self.actions if "act" in self._methods else actions

    def hit(self, worlds: Any) -> None:
        if "hit" in self._methods:
            self._call(worlds, "hit")
            worlds.touching *= worlds.moved

    def finish(self, worlds: Any, running: int) -> int:
        """Settle the rewards and the end, and return how many worlds then still run."""
        self._call(worlds, "reward")
        self._call(worlds, "end")
        if self._held:
            worlds.rewards[:, self._ended] = 0
            self._put_back(worlds)
        if "end" not in self._methods:
            return running
        progress = worlds.progress
        progress[TRUNCATED] = (progress[STEPS] >= worlds.task.max_cycles) > progress[TERMINATED]
        return worlds.size - np.count_nonzero(progress[TERMINATED] | progress[TRUNCATED])

    def observe(self, worlds: Any) -> None:
        """Turn the `standard` observations into the scenario's."""
        self.standard.take(self._sources, axis=0, out=worlds.observations, mode="wrap")
        self._call(worlds, "observe")
        self._put_back(worlds)
        if not np.isfinite(worlds.observations).all():
            world = World(Call(worlds, "observe"))
            for team in "predators", "prey":
                for name, part in getattr(world, team).observation.items():
                    if not np.isfinite(part).all():
                        raise InputError(
                            f"{self._name}.observe: world.{team}.observation[{name!r}] "
                            "was not set, or is not finite"
                        )

    def discs(self, worlds: Any) -> list[Array]:
        return self._call(worlds, "draw").discs

    def carried(self, worlds: Any) -> dict[Any, Array]:
        """All that an episode carries from step to step, worlds first."""
        arrays = (worlds.state, worlds.progress[:MOVED], self.actions)
        return dict(enumerate(array.T for array in arrays)) | worlds.memory

    def _put_back(self, worlds: Any) -> None:
        """The scenario works on every world, but one that has ended must stand still."""
        if self._held:
            arrays = self.carried(worlds)
            for name, values in self._held:
                arrays[name][self._ended] = values

    def _call(self, worlds: Any, method: str) -> Call:
        call = Call(worlds, method)
        if method not in self._methods:
            return call
        try:
            if getattr(self._scenario, method)(World(call)) is not None:
                raise InputError("it must change `world` in place, and return nothing")
            call.check()
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            # The command line prints no traceback, so the message gives the user's line.
            frames = traceback.extract_tb(error.__traceback__)[1:2]
            line = "".join(
                f" ({Path(f.filename).name}, line {f.lineno})" for f in frames if f.name == method
            )
            problem = error.args[0] if isinstance(error, KeyError) and error.args else error
            raise InputError(f"{self._name}.{method}{line}: {problem}") from error
        return call


def _standard_rows(task: Task) -> Iterator[int]:
    """For each row of the observations, the physics' row that it starts as, or -1."""
    first = 0
    for role in ROLES:
        standard, wanted = task.standard_slices(role), task.observation_slices(role)
        for _ in task.team(role):
            for name, part in wanted.items():
                if name in standard:
                    yield from range(first + standard[name].start, first + standard[name].stop)
                else:
                    yield from [-1] * (part.stop - part.start)
            first += standard["prey_velocities"].stop
