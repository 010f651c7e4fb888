"""The episode table: one row per episode, counted as the episode is played."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.jit import bare_kernel

if TYPE_CHECKING:
    import pandas as pd

Counts = NDArray[np.int64]

_STEPS, _CONTACTS, _FIRST_HIT, _SEATS = range(4)


@bare_kernel
def _count(step: int, touching: NDArray[Any], touched: NDArray[Any], counts: Counts) -> None:
    predators, prey, worlds = touching.shape
    for predator in range(predators):
        for target in range(prey):
            for world in range(worlds):
                hit = touching[predator, target, world]
                if hit:
                    counts[_SEATS + predator, world] += 1
                    counts[_SEATS + predators + target, world] += 1
                    counts[_CONTACTS, world] += 1 - touched[predator, target, world]
                    if not counts[_FIRST_HIT, world]:
                        counts[_FIRST_HIT, world] = step
                touched[predator, target, world] = hit


def count_hits(worlds: Worlds, steps: Iterator[int]) -> Counts:
    """Run a rollout to its end, and return the counts that `episode_table` takes."""
    counts = np.zeros((_SEATS + len(worlds.agents), worlds.size), np.int64)
    touched = np.zeros_like(worlds.touching)
    for step in steps:
        _count(step, worlds.touching, touched, counts)
    counts[_STEPS] = worlds.steps
    return counts


def seat_hits(counts: Counts) -> Counts:
    """The hits that each predator made and each prey took, as (seat, episode)."""
    return counts[_SEATS:]


def episode_columns(task: Task, blocks: Sequence[Counts]) -> dict[str, Any]:
    """The table's counts by column. A `first_hit_step` of 0 means that there was no hit."""
    counts = np.concatenate(blocks, axis=1)
    by_seat = seat_hits(counts)
    return {
        "hits": by_seat[: task.num_predators].sum(axis=0),
        "contacts": counts[_CONTACTS],
        **{f"hits_{agent}": row for agent, row in zip(task.agents, by_seat, strict=True)},
        "first_hit_step": counts[_FIRST_HIT],
        "steps": counts[_STEPS],
    }


def episode_table(
    task: Task, blocks: Sequence[Counts], episodes: Sequence[int] | NDArray[np.int64]
) -> "pd.DataFrame":
    """The table of these blocks' episodes. docs/evaluation.md defines the columns."""
    import pandas as pd  # Only now: it takes longer than a short evaluation.

    columns = episode_columns(task, blocks)
    first = columns["first_hit_step"]
    columns["first_hit_step"] = pd.arrays.IntegerArray(first, first == 0)
    return pd.DataFrame({"episode": np.array(episodes, np.int64), **columns})
