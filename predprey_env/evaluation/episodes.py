"""Evaluate a team against a prey, with neither Ray nor torch."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import numpy as np
from pydantic import Field

from predprey_env.base import defaults
from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory
from predprey_env.base.settings import Count, Flag, Seed, Settings
from predprey_env.env.task import MOST_STEPS, Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import count_hits, episode_table
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.lineup import Lineup, line_up
from predprey_env.rollout.loop import play_in_blocks

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


class Trial(Settings):
    """Which episodes to play. The defaults are the paper's."""

    episodes: Count = defaults.EPISODES
    steps: Annotated[Count, Field(le=MOST_STEPS)] = defaults.STEPS
    seed: Seed = 0
    deterministic: Flag | None = None

    def line_up(self, predators: Any, prey: Any, options: Mapping[str, Any]) -> Lineup:
        """Seat two teams for these episodes. `options` change the task."""
        if "max_cycles" in options:
            raise InputError("these episodes are `steps` long; set that, not max_cycles")
        return line_up(predators, prey, {**options, "max_cycles": self.steps}, self.deterministic)

    def require_room(self, agents: int) -> None:
        require_memory(self.episodes * 24 * (agents + 6), f"a table of {self.episodes:,} episodes")

    def play(
        self,
        lineup: Lineup,
        summarise: Callable[[Worlds, Iterator[int]], T],
        threads: int | None = None,
        make_worlds: Callable[[Task, int], Worlds] = Worlds,
    ) -> list[T]:
        """Play the episodes in blocks, and return what `summarise` makes of each one's rollout."""
        threads = _Threads.parse({"threads": threads}).threads
        self.require_room(len(lineup.policies))
        keys = episode_keys(self.seed, 0, self.episodes)
        return play_in_blocks(
            partial(make_worlds, lineup.task), lineup.policies, keys, summarise, threads
        )

    def table(self, lineup: Lineup, threads: int | None = None) -> "pd.DataFrame":
        """Play the episodes, and return one row for each."""
        blocks = self.play(lineup, count_hits, threads)
        return episode_table(lineup.task, blocks, np.arange(self.episodes))


class _Threads(Settings):
    threads: Count | None


_PAPER = Trial()


def evaluate(
    predators: Any,
    prey: Any,
    episodes: int = _PAPER.episodes,
    steps: int = _PAPER.steps,
    seed: int = _PAPER.seed,
    *,
    deterministic: bool | None = None,
    threads: int | None = None,
    **options: Any,
) -> "pd.DataFrame":
    """Play `episodes` episodes of `steps` steps, and return one row for each.

    A team is a list with a name or a callable for each seat, or a model's name for all of its
    agents. `options` change the task, which is otherwise the one that the models were trained on.
    Episode k depends only on `seed` and k.
    """
    trial = Trial.parse(
        {"episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic}
    )
    return trial.table(trial.line_up(predators, prey, options), threads)
