"""Evaluate a team against a prey, with neither Ray nor torch."""

from functools import partial
from typing import Annotated, Any

import pandas as pd
from pydantic import Field

from predprey_env.base import defaults
from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory
from predprey_env.base.settings import Count, Flag, Seed, Settings
from predprey_env.env.task import MOST_STEPS
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import count_hits, episode_table
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.lineup import line_up
from predprey_env.rollout.loop import play_in_blocks


class Trial(Settings):
    """Which episodes to play. The defaults are the paper's."""

    episodes: Count = defaults.EPISODES
    steps: Annotated[Count, Field(le=MOST_STEPS)] = defaults.STEPS
    seed: Seed = 0
    deterministic: Flag | None = None

    def require_room(self, agents: int) -> None:
        require_memory(self.episodes * 24 * (agents + 6), f"a table of {self.episodes:,} episodes")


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
) -> pd.DataFrame:
    """Play `episodes` episodes of `steps` steps, and return one row for each.

    A team is a list with a name or a callable for each seat, or a model's name for all of its
    agents. `options` change the task, which is otherwise the one that the models were trained on.
    Episode k depends only on `seed` and k.
    """
    trial = Trial.parse(
        {"episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic}
    )
    threads = _Threads.parse({"threads": threads}).threads
    if "max_cycles" in options:
        raise InputError("an evaluation's episodes are `steps` long; set that, not max_cycles")
    lineup = line_up(predators, prey, options | {"max_cycles": trial.steps}, deterministic)
    trial.require_room(len(lineup.policies))
    keys = episode_keys(trial.seed, 0, trial.episodes)
    blocks = play_in_blocks(
        partial(Worlds, lineup.task), lineup.policies, keys, count_hits, threads
    )
    return episode_table(lineup.task, blocks, range(trial.episodes))
