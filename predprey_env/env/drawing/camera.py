"""Where the arena lies in a square picture. It depends on the task alone, so it never moves."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from predprey_env.env.drawing.scene import Scene

DEFAULT_SIZE = 700
SMALLEST_SIZE, LARGEST_SIZE = 200, 2000

# The room outside each wall, in half-widths of the arena. It also holds the captions.
_MARGIN = 0.16


class Camera:
    def __init__(self, scene: Scene, size: int) -> None:
        self.size, task = size, scene.task
        # The walls are elastic, so bodies sink into them.
        margin = max(_MARGIN * task.arena_size, 2 * max(scene.radii[: len(scene.agents)]))
        self.scale = size / 2 / (task.arena_size + margin)
        self.wall = round(size / 2 - self.scale * task.arena_size)
        self.caption_height = round(size / 2 * _MARGIN / (1 + _MARGIN))
        self._axes = np.array([self.scale, -self.scale])

    def to_pixels(self, points: ArrayLike) -> NDArray[np.float64]:
        return self.size / 2 + self._axes * np.asarray(points)

    def to_arena(self, pixels: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(pixels) - self.size / 2) / self._axes

    def font_size(self, at_default_size: int) -> int:
        """Text shrinks with the picture, but only as far as it stays legible."""
        return max(round(at_default_size * self.size / DEFAULT_SIZE), 6 + at_default_size // 4)
