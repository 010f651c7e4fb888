"""Episode tables of many models and teams, as measures."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.statistics import (
    Array,
    Estimate,
    Measure,
    Shared,
    leave_starts_out,
    over_models,
)
from predprey_env.base.errors import InputError, suggest
from predprey_env.env.task import Task

_MOST_GROUPS = 50


class Scores:
    """Reads an episode table that also has the columns `model` and `team`."""

    def __init__(self, episodes: pd.DataFrame, task: Task, one_recipe: bool = True) -> None:
        """Unless the models are seeds of `one_recipe`, their mean gets no interval."""
        self.task, self.one_recipe = task, one_recipe
        numbers, names = pd.factorize(episodes["model"])
        self.models: list[str] = list(names)
        self._episodes = dict(list(episodes.assign(model=numbers).groupby("team", sort=False)))
        self._groups = min(_MOST_GROUPS, episodes["episode"].max() + 1)

    def __contains__(self, team: str) -> bool:
        return team in self._episodes

    def hits(self, team: str, column: str = "hits") -> Array:
        """One column of a team's episodes, as (model, episode)."""
        if team not in self:
            raise InputError(f"no team {team!r} was played; {suggest(team, self._episodes)}")
        rows = self._episodes[team]
        hits = np.full((len(self.models), rows["episode"].max() + 1), np.nan)
        hits[rows["model"].to_numpy(), rows["episode"].to_numpy()] = rows[column].to_numpy()
        if np.isnan(hits).any():
            raise InputError(f"the episode table lacks some episodes of the team {team!r}")
        return hits

    def stack(self, teams: Iterable[str], column: str = "hits") -> Array:
        """(model, team, episode)."""
        return np.stack([self.hits(team, column) for team in teams], axis=1)

    def weights(self, episodes: Array) -> Array:
        """What these episodes count for in each column of a measure."""
        return leave_starts_out(episodes, self._groups)

    def average(self, values: Array) -> Array:
        """The mean over episodes, on the last axis, which becomes the columns of a measure."""
        weights = np.nan_to_num(self.weights(np.arange(values.shape[-1])))
        return values @ weights / weights.sum(axis=0)

    def mean(self, *teams: str, column: str = "hits") -> Array:
        """The measure of hits per episode over all of these teams."""
        return self.average(self.stack(teams, column).mean(axis=1))

    def estimate(self, measure: Measure) -> Estimate:
        mean = over_models(measure)
        return mean.estimate if self.one_recipe else Estimate(mean.value)

    def cross_play(self) -> Array:
        """The measure of each model's predators (first axis) against each model's prey (second)."""
        visitors = [f"visitors_{place}" for place in range(1, len(self.models))]
        by_place = self.average(self.stack([TRAINED, *visitors]))
        return np.stack([np.roll(hits, host, axis=0) for host, hits in enumerate(by_place)], axis=1)

    def between_models(self, pairs: Array, then: Callable[[Array], Array] = np.asarray) -> Shared:
        """From an (other, model, column) array, each model's mean over the others, `then` on."""
        models = len(self.models)
        model, other = np.nonzero(~np.eye(models, dtype=bool))
        return Shared.of_matches(pairs[other, model], np.stack([model, other], 1), models, then)


def best_of(candidates: Array) -> Array:
    """The (model, episode) hits of each model's best (model, team, episode) candidate.

    The best is picked on one half of the episodes and scored on the other, both ways round, so
    that luck in picking adds nothing to its score.
    """
    models, _, episodes = candidates.shape
    best = np.full((models, episodes), np.nan)
    for half in (0, 1) if episodes > 1 else ():
        picks = candidates[..., 1 - half :: 2].mean(axis=2).argmax(axis=1)
        best[:, half::2] = candidates[np.arange(models), picks, half::2]
    return best
