"""Playing one team against one prey, perhaps a predator short, and noting when hits happen."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from predprey_env.analysis.statistics import Array
from predprey_env.base.errors import InputError
from predprey_env.base.machine import usable_cores
from predprey_env.env.task import Task, role_of
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.table import Counts, count_hits, episode_table
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.lineup import line_up
from predprey_env.rollout.loop import play_in_blocks

# Farther than any body reaches, whatever the task's constants.
_EXILE = 1e15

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

    The others' networks still need its two numbers. They read zero, as for a body out of sight.
    """

    def __init__(self, task: Task, size: int, lost: int) -> None:
        super().__init__(task, size)
        self._lost, self._unseen = lost, []
        for viewer, (agent, rows) in enumerate(
            zip(task.agents, self.observation_rows, strict=True)
        ):
            offsets = task.observation_slices(role_of(agent))["predator_offsets"]
            first = rows.start + offsets.start + 2 * (lost - (lost > viewer))
            self._unseen.append(rows if viewer == lost else slice(first, first + 2))

    def _remove(self) -> None:
        self.state[self._lost, :2] = _EXILE
        for rows in self._unseen:
            self.observations[rows] = 0

    def start(self, keys: NDArray[np.uint64]) -> None:
        super().start(keys)
        self._remove()

    def advance(self) -> int:
        running = super().advance()
        self._remove()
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
    options |= {"max_cycles": trial.steps}
    lineup = line_up(match.predators, match.prey, options, trial.deterministic)
    task = lineup.task
    make_worlds: Callable[[int], Worlds] = partial(Worlds, task)
    if match.lost is not None:
        if match.lost not in range(task.num_predators):
            raise InputError(
                f"lost must be a seat from 0 to {task.num_predators - 1}, got {match.lost!r}"
            )
        make_worlds = partial(ShortHanded, task, lost=match.lost)
    trial.require_room(len(lineup.policies))
    keys = episode_keys(trial.seed, 0, trial.episodes)
    blocks = play_in_blocks(make_worlds, lineup.policies, keys, _count_and_time, threads)
    counts, timings = zip(*blocks, strict=True)
    return Played(episode_table(task, counts, range(trial.episodes)), np.sum(timings, axis=0))


def side_by_side(function: Callable[[str, Match], T], matches: Mapping[str, Match]) -> dict[str, T]:
    """Call a function on each name and match, one per core. Small matches cannot fill several."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        return dict(zip(matches, pool.map(function, matches, matches.values()), strict=True))
