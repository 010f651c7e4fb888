"""What a rollout leaves behind: every step of a batch of episodes. It knows no algorithm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from predprey_env.env.task import ROLES, Task, role_of
from predprey_env.env.worlds import Worlds
from predprey_env.policies.policy import ActionSpace, Floats, action_rows

Array = NDArray[Any]

# Room for episodes that may end early starts at this many steps, and doubles.
_FIRST_ROOM = 128


@dataclass(frozen=True)
class Seat:
    agent: str
    observation_size: int
    action_space: ActionSpace

    @property
    def action_size(self) -> int:
        """The size of the action as a network's input. A discrete one is one-hot."""
        space = self.action_space
        return int(space.n) if isinstance(space, Discrete) else action_rows(space)


def seats_of(task: Task) -> list[Seat]:
    forms = {role: (task.observation_size(role), task.action_space(role)) for role in ROLES}
    return [Seat(agent, *forms[role_of(agent)]) for agent in task.agents]


def observation_rows(seats: Sequence[Seat]) -> list[slice]:
    """Where each seat's observation lies among those of all."""
    ends = accumulate((seat.observation_size for seat in seats), initial=0)
    return [slice(*pair) for pair in pairwise(ends)]


class Spans(NamedTuple):
    """When each agent has been in play so far. Each array is (seat, world)."""

    begin: NDArray[np.int64]  # its first step
    end: NDArray[np.int64]  # one past its last
    terminated: NDArray[np.bool_]  # whether it ended for good
    truncated: NDArray[np.bool_]  # whether it ran out of time


def spans_of(worlds: Any) -> Spans:
    if not isinstance(worlds, Worlds):
        return Spans(*(array.copy() for array in worlds.spans))
    rows: tuple[Any, ...] = (0, worlds.steps.astype(np.int64), *worlds.ended)
    return Spans(*(np.broadcast_to(row, worlds.rewards.shape) for row in rows))


@dataclass(frozen=True)
class Trajectory:
    """Step t leads from `observations[t]`, by `actions[t]`, to `rewards[t]`.

    Values outside an agent's span mean nothing. The very last actions were not taken: they are
    those that the worlds held when the recorder finished.
    """

    seats: Sequence[Seat]
    observations: Floats  # (step + 1, row, world), the seats one after another
    actions: Floats  # (step + 1, seat, row, world), padded to the widest action
    rewards: Floats  # (step, seat, world)
    spans: Spans
    # Further arrays, (step + 1, ..., world), as they were beside each observation.
    extras: Mapping[str, Array]

    @property
    def acting(self) -> NDArray[np.bool_]:
        """(step + 1, seat, world): whether the agent acted on this observation."""
        step = np.arange(len(self.observations))[:, None, None]
        return (self.spans.begin <= step) & (step < self.spans.end)

    def seat_actions(self, seat: int) -> Floats:
        """(step + 1, row, world). A discrete action is its index."""
        return self.actions[:, seat, : action_rows(self.seats[seat].action_space)]


class Recorder:
    """Copies the worlds' arrays, and any `extras` that change in place, as a rollout goes by."""

    def __init__(
        self, worlds: Any, seats: Sequence[Seat], extras: Mapping[str, Array] | None = None
    ) -> None:
        self._worlds, self._seats, self._extras = worlds, seats, dict(extras or {})
        self._live = [worlds.observations, worlds.actions, worlds.rewards, *self._extras.values()]
        room = _FIRST_ROOM
        if isinstance(worlds, Worlds):
            task = worlds.task
            room = min(room, task.max_cycles) if task.terminate_on_capture else task.max_cycles
        self._kept = [np.empty((room + 2, *array.shape), array.dtype) for array in self._live]
        self._steps = 0

    def watch(self, steps: Iterator[int]) -> Iterator[int]:
        for step in steps:
            if step + 1 == len(self._kept[0]):
                self._kept = [np.concatenate([kept, kept]) for kept in self._kept]
            for kept, array in zip(self._kept, self._live, strict=True):
                kept[step] = array
            self._steps = step
            yield step

    def finish(self) -> Trajectory:
        observations, actions, rewards, *extras = self._kept
        stop = self._steps + 1
        actions[stop] = self._worlds.actions
        return Trajectory(
            self._seats,
            observations[:stop],
            actions[1 : stop + 1],
            rewards[1:stop],
            spans_of(self._worlds),
            {name: kept[:stop] for name, kept in zip(self._extras, extras, strict=True)},
        )


def join(parts: Sequence[Trajectory]) -> Trajectory:
    """The episodes of all parts, in order. Zeros stand for the steps and extras that one lacks."""
    if len(parts) == 1:
        return parts[0]
    edges = list(accumulate((part.rewards.shape[-1] for part in parts), initial=0))

    def joined(arrays: Sequence[Array | None]) -> Array:
        longest = max((array for array in arrays if array is not None), key=len)
        is_even = all(array is not None and len(array) == len(longest) for array in arrays)
        shape = (*longest.shape[:-1], edges[-1])
        whole = (np.empty if is_even else np.zeros)(shape, longest.dtype)
        for array, (first, stop) in zip(arrays, pairwise(edges), strict=True):
            if array is not None:
                whole[: len(array), ..., first:stop] = array
        return whole

    def extra(name: str) -> Array:
        whole = joined([part.extras.get(name) for part in parts])
        missing = max(len(part.observations) for part in parts) - len(whole)
        return np.pad(whole, [(0, missing)] + [(0, 0)] * (whole.ndim - 1)) if missing else whole

    return Trajectory(
        parts[0].seats,
        joined([part.observations for part in parts]),
        joined([part.actions for part in parts]),
        joined([part.rewards for part in parts]),
        Spans(*map(joined, zip(*(part.spans for part in parts), strict=True))),
        {name: extra(name) for name in dict.fromkeys(n for part in parts for n in part.extras)},
    )
