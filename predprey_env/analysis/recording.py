"""Whole trajectories, for the behaviour measures and replays."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from predprey_env.analysis.statistics import Array
from predprey_env.base.machine import require_memory
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.lineup import line_up
from predprey_env.rollout.loop import play_in_blocks


@dataclass(frozen=True)
class Recording:
    """Arrays begin (episode, step), and step 0 is the start. Bodies are agents, then obstacles."""

    task: Task
    positions: Array  # (episode, step, body, 2)
    velocities: Array  # (episode, step, body, 2)
    hits: Array  # (episode, step, agent)
    observations: dict[str, Array]  # By agent, (episode, step, size)
    # (episode, step). False after a capture has ended the episode.
    played: Array

    def predator_observations(self) -> Array:
        """Everything that any predator saw, as (sample, size)."""
        return np.concatenate([self.observations[a][self.played] for a in self.task.predators])


def _keep(worlds: Worlds, steps: Iterator[int]) -> list[Array]:
    """The state, hits and observations of every step, episode first, then which were played."""
    length, arrays = worlds.task.max_cycles + 1, (worlds.state, worlds.hits, worlds.observations)
    kept = [np.zeros((length, *array.shape), np.float32) for array in arrays]
    for step in steps:
        for history, array in zip(kept, arrays, strict=True):
            history[step] = array
    played = np.arange(length) <= worlds.steps[:, None]
    return [*(np.moveaxis(history, -1, 0) for history in kept), played]


def record(
    predators: Any,
    prey: Any,
    episodes: int = 100,
    steps: int = 1000,
    seed: int = 0,
    *,
    deterministic: bool | None = None,
    **options: Any,
) -> Recording:
    """Play the episodes that `evaluate` would with these arguments, and keep every step."""
    trial = Trial.parse({"episodes": episodes, "steps": steps, "seed": seed})
    lineup = line_up(predators, prey, options | {"max_cycles": trial.steps}, deterministic)
    task, layout = lineup.task, Worlds(lineup.task, 1)
    # Twice, because the blocks are joined.
    step_bytes = 8 * (layout.state.size + layout.hits.size + layout.observations.size)
    require_memory(step_bytes * trial.episodes * (trial.steps + 1), "this recording")
    keys = episode_keys(trial.seed, 0, trial.episodes)
    blocks = play_in_blocks(partial(Worlds, task), lineup.policies, keys, _keep)
    state, hits, seen, played = map(np.concatenate, zip(*blocks, strict=True))
    rows = zip(task.agents, layout.observation_rows, strict=True)
    observations = {agent: seen[..., own] for agent, own in rows}
    return Recording(task, state[..., :2], state[..., 2:], hits, observations, played)
