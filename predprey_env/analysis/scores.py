"""Episode tables of many models and teams, as arrays."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from predprey_env.analysis.statistics import Array
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task


class Scores:
    """Reads an episode table that also has the columns `model` and `team`."""

    def __init__(self, episodes: pd.DataFrame, task: Task) -> None:
        self.task = task
        self.models: list[str] = list(episodes["model"].unique())
        self._episodes = dict(list(episodes.groupby("team", sort=False)))

    def __contains__(self, team: str) -> bool:
        return team in self._episodes

    def hits(self, team: str, column: str = "hits") -> Array:
        """One column of a team's episodes, as (model, episode)."""
        if team not in self:
            raise InputError(f"the episode table has no team {team!r}")
        table = self._episodes[team].pivot(index="model", columns="episode", values=column)
        hits = table.reindex(self.models).to_numpy(float)
        if np.isnan(hits).any():
            raise InputError(f"the episode table lacks some episodes of the team {team!r}")
        return hits

    def stack(self, teams: Iterable[str], column: str = "hits") -> Array:
        """(model, team, episode), on the starts that all these teams played."""
        hits = [self.hits(team, column) for team in teams]
        shared = min(each.shape[1] for each in hits)
        return np.stack([each[:, :shared] for each in hits], axis=1)

    def means(self, teams: Iterable[str], column: str = "hits") -> Array:
        """Hits per episode as (model, team), on the starts that all these teams played."""
        return self.stack(teams, column).mean(axis=2)

    def mean(self, *teams: str, column: str = "hits") -> Array:
        """Hits per episode over all of these teams, one value per model."""
        return self.means(teams, column).mean(axis=1)

    def named(self, prefix: str) -> list[str]:
        return [team for team in self._episodes if team.startswith(prefix)]
