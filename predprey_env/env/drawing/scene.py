"""What a picture shows: the last few steps of one world, and its score."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from predprey_env.env.worlds import Worlds

TRAIL_STEPS = 12
FLASH_STEPS = 4


class Scene:
    """Plain data, so that it copies and pickles. `progress` runs from 0 to 1 over the last step."""

    def __init__(
        self,
        worlds: Worlds,
        labels: Sequence[str] | None = None,
        title: str = "",
        player: int | None = None,
    ) -> None:
        """Begin at the first world's present state. `player` is the seat that a person has."""
        self.agents = worlds.agents
        self.labels = labels or self.agents
        self.title, self.player = title, player
        self._positions: deque[NDArray[np.float64]] = deque(maxlen=TRAIL_STEPS + 3)
        self._hits: deque[NDArray[np.int32]] = deque(maxlen=FLASH_STEPS + 1)
        self._score = np.zeros(len(self.agents), np.int64)
        self.follow(worlds)

    @cached_property
    def radii(self) -> list[float]:
        return [body.radius for body in self.task.bodies]

    def follow(self, worlds: Worlds) -> None:
        """Take in one more step."""
        self.task, self.step = worlds.task, worlds.steps.item(0)
        self.is_over = bool(worlds.ended[:, 0].any())
        # x, y and radius of each disc that a scenario draws on the floor.
        self.zones = worlds.discs()[:, :, 0] if self.task.scenario else None
        self._positions.append(worlds.state[:, :2, 0].copy())
        self._hits.append(worlds.hits[:, 0].copy())
        self._score += self._hits[-1]

    def positions(self, progress: float) -> NDArray[np.float64]:
        """(body, 2). Within a step, the physics moves each body in a straight line."""
        last, before = self._positions[-1], self._positions[max(0, len(self._positions) - 2)]
        return last + (1 - progress) * (before - last)

    def visible(self, progress: float) -> NDArray[np.intp]:
        """The bodies to draw. A person sees no more than the task's options show that seat."""
        bodies = np.arange(len(self.radii))
        if self.player is None:
            return bodies
        task, positions = self.task, self.positions(progress)
        distances = np.hypot(*(positions - positions[self.player]).T)
        is_seen = distances <= (task.sensor_range or np.inf)
        if task.nearest:
            for kind in np.split(bodies, [task.num_predators, len(self.agents)]):
                others = kind[kind != self.player]
                is_seen[others[distances[others].argsort(kind="stable")[task.nearest :]]] = False
        return bodies[is_seen]

    def trails(self, progress: float, ages: NDArray[np.float64]) -> NDArray[np.float64]:
        """(age, agent, 2): where the agents were so many steps ago, with the corners rounded."""
        path = np.array(self._positions)[:, : len(self.agents)]
        times = len(path) - 2 + progress - ages
        nearest = np.rint(times).astype(np.intp)
        before, at, after = (path.take(nearest + k, axis=0, mode="clip") for k in (-1, 0, 1))
        # A quadratic B-spline.
        u = (times - nearest)[:, None, None]
        return at + (0.5 - u) ** 2 / 2 * (before - at) + (0.5 + u) ** 2 / 2 * (after - at)

    def score(self, progress: float) -> NDArray[np.int64]:
        """Each agent's hits so far. A hit counts when the bodies have arrived."""
        return self._score - (progress < 1) * self._hits[-1]

    def flashes(self, progress: float) -> dict[int, float]:
        """For each prey that was hit lately, how far its flash has faded, from 0 to 1."""
        first_prey, fading = self.task.num_predators, {}
        for index, hits in enumerate(self._hits):
            age = len(self._hits) - 2 + progress - index
            if 0 <= age < FLASH_STEPS:
                for prey in hits[first_prey:].nonzero()[0].tolist():
                    fading[first_prey + prey] = age / FLASH_STEPS
        return fading
