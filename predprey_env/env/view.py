"""What a scenario's methods are handed: a batch of worlds as named arrays, worlds first.

Each array is a view of those in `Worlds`, which can be written only while that has an effect.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predprey_env.base.code import digest
from predprey_env.base.errors import InputError, suggest
from predprey_env.env import physics, variants
from predprey_env.env.actions import require_finite
from predprey_env.env.task import Role

Array = NDArray[Any]

_BEFORE_OBSERVING = ("start", "act", "hit", "reward", "end")


class Call:
    """One call of a scenario's method on some `Worlds`, and what came of it."""

    def __init__(self, worlds: Any, method: str) -> None:
        self.worlds, self.method = worlds, method
        self.lent: dict[str, Array] = {}
        self.draws: Counter[str] = Counter()
        self.discs: list[Array] = []

    def lend(self, name: str, view: Array, methods: tuple[str, ...]) -> Array:
        if self.method in methods:
            self.lent[name] = view
        else:
            view.flags.writeable = False
        return view

    def check(self) -> None:
        for name, array in self.lent.items():
            if array.dtype.kind == "f":
                require_finite(array, name)


def _assign(target: Array, value: Any, name: str) -> None:
    """Broadcast only where it cannot mix up axes, so that no batch size hides a mistake."""
    value, shape = np.asarray(value), target.shape
    given = (*value.shape, 1) if value.ndim == len(shape) - 1 and shape[-1] == 1 else value.shape
    for_every_agent = (shape[0], 1, *shape[2:])[: len(shape)]
    if value.ndim and given not in (shape, for_every_agent):
        raise InputError(f"{name} must have shape {shape}, got {value.shape}")
    if not np.can_cast(value.dtype, target.dtype, "same_kind"):
        raise InputError(f"{name} holds {target.dtype}, got {value.dtype}")
    target[...] = value.reshape(given) if value.ndim else value


class _Named:
    """An attribute that gives `view(owner)`, which only `methods` may change."""

    def __init__(self, view: Callable[[Any], Array], *methods: str) -> None:
        self._view, self._methods = view, methods

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return self
        return owner._call.lend(f"{owner._path}.{self._name}", self._view(owner), self._methods)

    def __set__(self, owner: Any, value: Any) -> None:
        name = f"{owner._path}.{self._name}"
        if owner._call.method not in self._methods:
            where = f" here; change it in {' or '.join(self._methods)}" if self._methods else ""
            raise InputError(f"{name} is read-only{where}")
        _assign(self.__get__(owner), value, name)


class Parts(Mapping[str, Array]):
    """The named parts of a team's observations or actions, each (world, agent, width)."""

    def __init__(self, path: str, whole: Array, slices: Mapping[str, slice]) -> None:
        self._path, self._whole, self._slices = path, whole, slices

    def __getitem__(self, name: str) -> Array:
        if name not in self._slices:
            raise KeyError(f"{self._path} has no part {name!r}; {suggest(name, self._slices)}")
        return self._whole[..., self._slices[name]]

    def __setitem__(self, name: str, value: Any) -> None:
        _assign(self[name], value, f"{self._path}[{name!r}]")

    def __iter__(self) -> Iterator[str]:
        return iter(self._slices)

    def __len__(self) -> int:
        return len(self._slices)


class Bodies:
    __slots__ = ("_call", "_path", "_rows", "_worlds")

    def __init__(self, call: Call, path: str, rows: slice) -> None:
        self._call, self._worlds, self._path, self._rows = call, call.worlds, path, rows

    def _vectors(self, array: Array, part: slice) -> Array:
        return array[self._rows, part].transpose(2, 0, 1)

    position = _Named(lambda b: b._vectors(b._worlds.state, slice(2)), *_BEFORE_OBSERVING)
    radius = _Named(lambda b: b._worlds.hooks.radii[b._rows])


class Team(Bodies):
    __slots__ = ("_role",)

    def __init__(self, call: Call, path: str, rows: slice, role: Role) -> None:
        super().__init__(call, path, rows)
        self._role = role

    velocity = _Named(lambda t: t._vectors(t._worlds.state, slice(2, 4)), *_BEFORE_OBSERVING)
    push = _Named(lambda t: t._vectors(t._worlds.hooks.actions, slice(2)), "act")
    hits = _Named(lambda t: t._worlds.hits[t._rows].T)
    reward = _Named(lambda t: t._worlds.rewards[t._rows].T, "reward")

    @property
    def action(self) -> Parts:
        hooks, path = self._worlds.hooks, f"{self._path}.action"
        whole = self._call.lend(path, self._vectors(hooks.actions, slice(None)), ("act",))
        return Parts(path, whole, hooks.action_slices[self._role])

    @property
    def observation(self) -> Parts:
        worlds, path = self._worlds, f"{self._path}.observation"
        if self._call.method != "observe":
            raise InputError(f"{path} exists only in observe")
        seats = worlds.observation_rows[self._rows]
        rows = worlds.observations[seats[0].start : seats[-1].stop]
        whole = rows.reshape(len(seats), -1, worlds.size).transpose(2, 0, 1)
        return Parts(path, whole, worlds.hooks.observation_slices[self._role])


def _as_flags(numbers: Array) -> Array:
    """The low byte of each int32, which is 0 or 1."""
    return numbers.view(np.bool_)[..., ::4]


class World:
    """docs/scenarios.md lists the attributes. Any other is the scenario's own state."""

    _path = "world"

    def __init__(self, call: Call) -> None:
        task = call.worlds.task
        first_prey, agents = task.num_predators, task.num_predators + task.num_prey
        vars(self).update(
            _call=call,
            _worlds=call.worlds,
            size=call.worlds.size,
            predators=Team(call, "world.predators", slice(first_prey), "predator"),
            prey=Team(call, "world.prey", slice(first_prey, agents), "prey"),
            obstacles=Bodies(call, "world.obstacles", slice(agents, None)),
        )

    steps = _Named(lambda w: w._worlds.steps)
    touching = _Named(lambda w: _as_flags(w._worlds.touching).transpose(2, 0, 1), "hit")
    terminated = _Named(lambda w: _as_flags(w._worlds.progress[physics.TERMINATED]), "end")

    @_Named
    def distances(self) -> Array:
        offsets = self.predators.position[:, :, None] - self.prey.position[:, None]
        return np.hypot(offsets[..., 0], offsets[..., 1])

    def __getattr__(self, name: str) -> Any:
        memory = self._worlds.memory
        if name not in memory:
            known = [key for key in (*dir(self), *memory) if not key.startswith("_")]
            raise AttributeError(f"world has no {name!r}; {suggest(name, known)}")
        return self._call.lend(f"world.{name}", memory[name][...], (*_BEFORE_OBSERVING, "observe"))

    def __setattr__(self, name: str, value: Any) -> None:
        memory, method = self._worlds.memory, self._call.method
        if isinstance(vars(World).get(name), _Named):
            return super().__setattr__(name, value)
        if name in vars(self) or name in vars(World) or method == "draw":
            raise InputError(f"world.{name} is read-only")
        if method == "start":
            value = np.asarray(value)
            if value.dtype.kind not in "biuf":
                raise InputError(f"world.{name} must be numbers, got {value.dtype}")
            kept = np.empty((self.size, *value.shape[1:]), value.dtype, order="F")
        elif name in memory:
            kept = np.empty_like(memory[name])
        else:
            raise InputError(f"world.{name} is unknown; state of your own is first set in start")
        _assign(kept, value, f"world.{name}")
        memory[name] = self._call.lent[f"world.{name}"] = kept

    def uniform(
        self, name: str, low: ArrayLike = 0.0, high: ArrayLike = 1.0, shape: Any = ()
    ) -> Array:
        """(world, *shape) draws that depend only on the episode, its step, and `name`."""
        source, rows, draws = self._draws(name, shape)
        variants.fill_uniform(*source, rows)
        return np.add(low, np.subtract(high, low) * draws)

    def normal(
        self, name: str, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0, shape: Any = ()
    ) -> Array:
        source, rows, draws = self._draws(name, shape)
        variants.add_normal(*source, 1.0, rows)
        return np.add(mean, np.multiply(deviation, draws))

    def _draws(self, name: str, shape: Any) -> tuple[tuple[Any, ...], Array, Array]:
        # By name and not by order, so that a draw which only some batches make shifts no other.
        if not isinstance(name, str):
            raise InputError(f"a draw begins with its name, as in uniform('zone'), got {name!r}")
        call, worlds = self._call, self._worlds
        stream = np.uint64(int(digest(call.method, name, str(call.draws[name])), 16))
        call.draws[name] += 1
        draws = np.zeros((*np.atleast_1d(shape).astype(int), self.size))
        source = (worlds.keys, worlds.steps, stream)
        return source, draws.reshape(-1, self.size), np.moveaxis(draws, -1, 0)

    def draw_disc(self, centre: ArrayLike, radius: ArrayLike) -> None:
        """Show a disc on the floor: `centre` is (2,) or (world, 2), `radius` one or (world,)."""
        if self._call.method != "draw":
            raise InputError("world.draw_disc works only in draw")
        disc = np.empty((self.size, 3))
        disc[:, :2], disc[:, 2] = centre, radius
        require_finite(disc, "a disc")
        self._call.discs.append(disc.T)
