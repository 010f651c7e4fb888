"""Playing one team against one prey, perhaps a predator short, and noting when hits happen."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from predprey_env.analysis.statistics import Array
from predprey_env.base.errors import InputError
from predprey_env.base.machine import usable_cores
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.table import Counts, count_hits, episode_table, seat_hits
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.names import ModelAgent, bind
from predprey_env.policies.policy import Floats, Keys, Policy
from predprey_env.rollout.loop import in_blocks, rollout

# Farther than any body reaches, whatever the task's constants.
_EXILE = 1e15

J = TypeVar("J")
T = TypeVar("T")


@dataclass(frozen=True)
class Match:
    """Two teams as `evaluate` takes them, and the seat of a predator that is lost, if any."""

    predators: Any
    prey: Any
    lost: int | None = None


@dataclass(frozen=True)
class Played:
    episodes: pd.DataFrame
    # The hits of all episodes at step 1, 2, ...
    hits_by_step: Array


class ShortHanded(Worlds):
    """Worlds from which one predator's body is gone: it touches nothing and scores nothing.

    The others' networks may still need its numbers. They read zero, as for a body out of sight.
    """

    def __init__(self, task: Task, size: int, lost: int) -> None:
        super().__init__(task, size)
        self._lost = lost

    def _hide(self) -> None:
        self.observations[abs(self.observations) > _EXILE / 1e3] = 0

    def start(self, keys: Keys, placements: Iterable[Any] = ()) -> None:
        super().start(keys, [*placements, (self.state[self._lost, :2], _EXILE)])
        self._hide()

    def advance(self) -> int:
        running = super().advance()
        self.state[self._lost, :2] = _EXILE
        self._hide()
        return running


def _count_and_time(worlds: Worlds, steps: Iterator[int]) -> tuple[Counts, Array]:
    hits_by_step = np.zeros(worlds.task.max_cycles + 1, np.int64)

    def timed() -> Iterator[int]:
        for step in steps:
            hits_by_step[step] = np.count_nonzero(worlds.touching)
            yield step

    return count_hits(worlds, timed()), hits_by_step[1:]


def play(match: Match, trial: Trial, threads: int | None = None, **options: Any) -> Played:
    """Play the episodes that `evaluate` would. `options` change the task, as they do there."""
    lineup = trial.line_up(match.predators, match.prey, options)
    seats = range(lineup.task.num_predators)
    if match.lost not in (None, *seats):
        raise InputError(f"lost must be a seat from 0 to {seats[-1]}, got {match.lost!r}")
    make_worlds: Any = Worlds if match.lost is None else partial(ShortHanded, lost=match.lost)
    counts, timings = zip(*trial.play(lineup, _count_and_time, threads, make_worlds), strict=True)
    table = episode_table(lineup.task, counts, np.arange(trial.episodes))
    return Played(table, np.sum(timings, axis=0))


class _Shifts(Policy):
    """A seat that each world fills with its own one of some actors."""

    def __init__(self, sources: Sequence[ModelAgent], seat: Callable[[Any], Policy]) -> None:
        worlds: dict[tuple[int, str], list[int]] = {}
        for world, source in enumerate(sources):
            worlds.setdefault((id(source.model), source.agent), []).append(world)
        self._shifts = [(seat(sources[own[0]]), np.array(own)) for own in worlds.values()]
        super().__init__("shifts", None, self._shifts[0][0].action_space)

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        for policy, worlds in self._shifts:
            chosen = np.empty((len(actions), len(worlds)), np.float32)
            policy.act(observations.take(worlds, axis=1), keys[worlds], turn, chosen)
            actions[:, worlds] = chosen


def play_each(
    seatings: Sequence[Sequence[ModelAgent]], starts: Sequence[int], trial: Trial, task: Task
) -> Array:
    """The hits in one episode of each seating of all agents, from its one of the trial's starts.

    Matches of a few episodes each would spend their time in Python. These share their batches.
    """
    task = task.replace(max_cycles=trial.steps)
    keys = episode_keys(trial.seed, 0, trial.episodes)[list(starts)]

    def play_block(block: slice) -> Array:
        policies = [
            _Shifts(sources, partial(bind, task=task, seat=seat, deterministic=trial.deterministic))
            for seat, *sources in zip(task.agents, *seatings[block], strict=True)
        ]
        worlds = Worlds(task, len(keys[block]))
        counts = count_hits(worlds, rollout(worlds, policies, keys[block]))
        return seat_hits(counts)[: task.num_predators].sum(axis=0)

    return np.concatenate(in_blocks(play_block, len(keys))) if seatings else np.zeros(0, int)


def side_by_side(
    function: Callable[[J], T], jobs: Mapping[str, J], threads: int | None = None
) -> dict[str, T]:
    """Call a function on each job, one per core. Small matches cannot fill several."""
    with ThreadPoolExecutor(threads or usable_cores()) as pool:
        return dict(zip(jobs, pool.map(function, jobs.values()), strict=True))
