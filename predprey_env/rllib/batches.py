"""What a runner is asked to play, and what it keeps of that."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import Counts, count_hits
from predprey_env.rllib.mapping import Roster
from predprey_env.rollout.trajectory import Trajectory


@dataclass(frozen=True)
class Request:
    """Some of a seed's episodes, and who plays in them."""

    seed: int
    episodes: range
    roster: Roster
    # The policies that learn, or None if this is no training.
    learning: frozenset[str] | None = None

    def __getitem__(self, part: slice) -> "Request":
        return replace(self, episodes=self.episodes[part], roster=self.roster[part])


@dataclass
class EpisodeBatch:
    """Whole episodes. Arrays are (seat, episode) unless they say otherwise."""

    episodes: range
    roster: Roster
    returns: NDArray[np.float64]
    agent_lengths: NDArray[np.int64]
    lengths: NDArray[np.int64]  # (episode,)
    counts: Counts | None  # for the episode table, if the env is ours
    trajectory: Trajectory | None  # if anyone learns
    # What the callbacks logged, for RLlib to aggregate.
    logged: dict[str, Any] = field(default_factory=dict)

    def env_steps(self) -> int:
        return int(self.lengths.sum())

    def agent_steps(self) -> int:
        return int(self.agent_lengths.sum())


@contextmanager
def counting_within(inner: Sequence[Worlds]) -> Iterator[list[Counts]]:
    """Count the hits of wrapped envs' own worlds, since a wrapper may hide or merge their steps.

    The list is filled at the end, with the counts of each world's last episode.
    """
    touches: list[list[NDArray[np.int32]]] = [[] for _ in inner]

    def watch(worlds: Worlds, kept: list[NDArray[np.int32]]) -> None:
        def advance() -> int:
            running = Worlds.advance(worlds)
            kept[int(worlds.steps[0]) - 1 :] = [worlds.touching.copy()]
            return running

        vars(worlds)["advance"] = advance

    def replay(worlds: Worlds, kept: list[NDArray[np.int32]]) -> Iterator[int]:
        for step, touching in enumerate(kept, 1):
            worlds.touching[...] = touching
            yield step

    counts: list[Counts] = []
    for pair in zip(inner, touches, strict=True):
        watch(*pair)
    try:
        yield counts
    finally:
        for worlds in inner:
            del vars(worlds)["advance"]
    counts += (count_hits(w, replay(w, kept)) for w, kept in zip(inner, touches, strict=True))
