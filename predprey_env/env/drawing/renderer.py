"""The env's two render modes. Only "human" loads pygame."""

import warnings
from typing import TYPE_CHECKING

from predprey_env.env.drawing.canvas import Pixels
from predprey_env.env.drawing.picture import draw
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.worlds import Worlds

if TYPE_CHECKING:
    from predprey_env.env.drawing.window import Window


class Renderer:
    def __init__(self, render_mode: str | None, steps_per_second: float) -> None:
        self._is_human, self._step_seconds = render_mode == "human", 1 / steps_per_second
        self._window = _open_window() if self._is_human else None
        self._scene: Scene | None = None
        self._has_moved = False

    def follow(self, worlds: Worlds) -> None:
        """Take in the state after a reset or a step."""
        if self._scene is None or worlds.steps[0] == 0:
            self._scene = Scene(worlds)
        else:
            self._scene.follow(worlds)
        self._has_moved = True

    def render(self) -> Pixels | None:
        assert self._scene is not None
        if not self._is_human:
            return draw(self._scene)
        if self._window is not None:
            for progress in self._window.frames(self._step_seconds):
                self._window.show(self._scene, progress if self._has_moved else 1.0)
            self._has_moved = False
            if self._window.is_dismissed():
                self.close()
        return None

    def close(self) -> None:
        """Close the window. The env can run on without it."""
        if self._window is not None:
            self._window.close()
            self._window = None


def _open_window() -> "Window":
    from predprey_env.env.drawing.window import Window

    window = Window()
    if window.lacks_display():
        # Not an error, because PettingZoo's render test asks for "human" on any machine.
        warnings.warn(
            'there is no display, so render_mode="human" shows nothing; "rgb_array" needs none',
            stacklevel=5,
        )
    return window
