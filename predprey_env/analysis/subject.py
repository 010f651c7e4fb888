"""One model of a study, and the ways to measure it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from predprey_env.analysis.matches import Match, side_by_side
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.recording import Recording, record
from predprey_env.analysis.statistics import Array
from predprey_env.analysis.teams import STRANGERS, pure_teams, stranger_matches, with_agents_of
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent

RECORDED_EPISODES, RECORDED_STEPS = 100, 1000


def ring(keys: Sequence[Any]) -> Array:
    """A row for each model: its own index, then the others', round the order of their keys."""
    order = np.argsort(keys)
    return np.stack([np.roll(order, -place) for place in np.argsort(order)])


@dataclass(frozen=True)
class Subject:
    models: Sequence[Model]
    # This model's row of a `ring`. Whatever picks some of the others goes by it.
    ring: Sequence[int]
    # "switcher" and "strong", if they take part.
    guests: Mapping[str, Model]
    task: Task
    survey: Trial

    @property
    def model(self) -> Model:
        return self.models[self.ring[0]]

    @property
    def options(self) -> dict[str, Any]:
        """The study's task, as `evaluate` and its like take it."""
        return self.task.model_dump(exclude={"max_cycles"})

    def match(self, team: Sequence[Any]) -> Match:
        """A team against the model's prey. A seat may be one of the model's agents, by name."""
        return Match(with_agents_of(self.model, team), self.model)

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        """Of the trained team and its controls, Chasers and strangers, which many topics read."""
        chasers, agents = next(iter(pure_teams(self.task).items())), self.task.predators
        matches = {name: self.match(team) for name, team in [(TRAINED, agents), chasers]}
        if self.strangers:
            matches[STRANGERS] = self.match(self.strangers)
        return side_by_side(self.record, matches)

    @property
    def strangers(self) -> list[ModelAgent]:
        """A predator from each of the next models of the ring, in its own seat, if enough."""
        others = [self.models[other] for other in self.ring[1:]]
        matches = stranger_matches(self.model, others).values()
        return next((match.predators for match in matches), [])

    def record(
        self, match: Match, episodes: int | None = None, steps: int | None = None, draw: int = 0
    ) -> Recording:
        """By default the openings of the survey's first episodes. Each `draw` has other starts."""
        return record(
            match.predators, match.prey, episodes or min(self.survey.episodes, RECORDED_EPISODES),
            steps or min(self.survey.steps, RECORDED_STEPS), (self.survey.seed + draw) % 2**64,
            threads=1, **self.options,
        )  # fmt: skip
