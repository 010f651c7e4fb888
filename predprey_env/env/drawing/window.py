"""Showing scenes in pygame's window, at a steady pace."""

import os
import time
from collections.abc import Callable, Iterator, Sequence

from predprey_env.base.errors import RunError
from predprey_env.env.drawing.camera import DEFAULT_SIZE, LARGEST_SIZE, SMALLEST_SIZE
from predprey_env.env.drawing.picture import draw
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.palette import SURROUND

# Other modules take pygame from this one, so that these settings come first.
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
# Otherwise SDL turns SIGTERM into a click on the close button, and the program lives on.
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")

import pygame

FRAME_RATE = 60


class Window:
    """It holds nothing of pygame's, so it pickles; a copy opens the window when it first draws."""

    def __init__(self, size: int = DEFAULT_SIZE) -> None:
        self.size = size
        self.corner = (0, 0)
        self._due = 0.0

    def open(self) -> pygame.Surface:
        surface = pygame.display.get_surface()
        if surface is None:
            try:
                pygame.display.init()
                pygame.display.set_caption("predprey")
                surface = pygame.display.set_mode((self.size, self.size), pygame.RESIZABLE)
            except pygame.error as error:
                raise RunError(f"cannot open a window: {error}") from None
        return surface

    def lacks_display(self) -> bool:
        """Whether SDL, finding no display, fell back unasked on a driver that shows nothing."""
        self.open()
        is_unseen = pygame.display.get_driver() in ("offscreen", "dummy")
        return is_unseen and not os.environ.get("SDL_VIDEODRIVER")

    def show(self, scene: Scene, progress: float = 1.0, notice: Sequence[str] = ()) -> None:
        """Draw the scene as large as the window now is. `corner` is where the picture begins."""
        surface = self.open()
        width, height = surface.get_size()
        size = self.size = min(max(min(width, height), SMALLEST_SIZE), LARGEST_SIZE)
        self.corner = ((width - size) // 2, (height - size) // 2)
        pixels = draw(scene, size, progress, notice)
        surface.fill(SURROUND)
        surface.blit(pygame.image.frombuffer(pixels.data, (size, size), "RGB"), self.corner)
        pygame.display.flip()

    def frames(self, seconds: float) -> Iterator[float]:
        """Yield progress up to 1, a frame apart, ending `seconds` after the last call ended.

        So the caller's own work between calls does not slow the pace. Late frames are dropped.
        """
        start = time.monotonic()
        span = min(max(self._due + seconds - start, 0.0), seconds)
        self._due = start + span
        count = max(1, round(span * FRAME_RATE))
        for frame in range(1, count + 1):
            end = start + span * frame / count
            if frame == count or time.monotonic() < end:
                yield frame / count
                time.sleep(max(0.0, end - time.monotonic()))

    def is_dismissed(self, listener: Callable[[pygame.Event], None] = lambda event: None) -> bool:
        """Hand each new event to `listener`, and say if one was Escape or the close button."""
        self.open()
        for event in pygame.event.get():
            is_escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
            if is_escape or event.type == pygame.QUIT:
                return True
            listener(event)
        return False

    def close(self) -> None:
        pygame.display.quit()
