"""Episodes that are shown step by step, one at a time, and counted as `evaluate` counts them."""

from collections.abc import Callable, Iterator
from typing import Annotated

import pandas as pd
from pydantic import Field

from predprey_env.base.settings import Count, Positive
from predprey_env.env.drawing.camera import LARGEST_SIZE, SMALLEST_SIZE
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.parallel import PursuitEnv
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.table import Counts, count_hits, episode_table
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.lineup import Lineup
from predprey_env.rollout.loop import rollout

# It is given the scene at every step, the start included, and returns whether to go on.
Show = Callable[[Scene], bool]


class ViewOptions(Trial):
    """Which episodes to show, and how large and fast."""

    size: Annotated[Count, Field(ge=SMALLEST_SIZE, le=LARGEST_SIZE)] | None = None
    speed: Annotated[Positive, Field(ge=0.1, le=100)] = 1.0

    @property
    def step_seconds(self) -> float:
        return 1 / (PursuitEnv.metadata["render_fps"] * self.speed)


class ShownEpisodes:
    def __init__(self, lineup: Lineup, options: ViewOptions, player: int | None = None) -> None:
        self.lineup, self.options, self._player = lineup, options, player
        self._worlds = Worlds(lineup.task, 1)
        self._counts: list[Counts] = []
        self._goes_on = True

    def run(self, show: Show, save: Callable[[], None] = lambda: None) -> None:
        """`save` is called once each episode is in the table, even one that was cut short."""
        for episode in range(self.options.episodes):
            self._counts.append(count_hits(self._worlds, self._steps(episode, show)))
            if self._worlds.steps[0]:
                save()
            if not self._goes_on:
                return

    def table(self) -> pd.DataFrame:
        """A row for each episode of which at least one step was played."""
        table = episode_table(self.lineup.task, self._counts, range(len(self._counts)))
        return table[table["steps"] > 0]

    def _steps(self, episode: int, show: Show) -> Iterator[int]:
        worlds, policies, episodes = self._worlds, self.lineup.policies, self.options.episodes
        # A model's agent on its own seat is named by the model alone.
        seats = zip(policies, worlds.agents, strict=True)
        labels = [policy.name.removesuffix(f":{agent}") for policy, agent in seats]
        title = f"episode {episode + 1} / {episodes}" if episodes > 1 else ""
        for step in rollout(worlds, policies, episode_keys(self.options.seed, episode, 1)):
            if step == 0:
                scene = Scene(worlds, labels, title, self._player)
            else:
                scene.follow(worlds)
            yield step
            self._goes_on = show(scene)
            if not self._goes_on:
                return
