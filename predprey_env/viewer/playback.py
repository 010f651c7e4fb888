"""The window of `watch` and `play`: pacing, pausing and quitting."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from predprey_env.base.errors import RunError
from predprey_env.env.drawing.camera import DEFAULT_SIZE
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.drawing.window import Window, pygame
from predprey_env.viewer.episodes import ViewOptions
from predprey_env.viewer.person import Person

# An episode's last picture stays for as long as this many steps take.
_CLOSING_STEPS = 12
_IDLE_SECONDS = 1 / 30
_PAUSED = ("Paused", "Space goes on, Esc quits")


@contextmanager
def open_window(options: ViewOptions, advice: str) -> Iterator[Window]:
    window = Window(options.size or DEFAULT_SIZE)
    try:
        if window.lacks_display():
            raise RunError(f"there is no display to open a window on; {advice}")
        yield window
    finally:
        window.close()


class Playback:
    """Scenes in a window. With a person on a seat, each episode waits for them to start it."""

    def __init__(self, window: Window, options: ViewOptions, person: Person | None = None) -> None:
        self._window, self._person = window, person
        self._step_seconds = options.step_seconds
        # While there is a notice, the episode stands still.
        self._notice: Sequence[str] = ()
        self._is_dismissed = False

    def show(self, scene: Scene) -> bool:
        try:
            if self._person:
                self._person.scene = scene
                if scene.step == 0:
                    self._notice = self._person.briefing
            self._hold(scene, self._step_seconds, is_moving=True)
            while self._notice and not self._is_dismissed:
                self._hold(scene, _IDLE_SECONDS)
            if scene.is_over:
                self._hold(scene, _CLOSING_STEPS * self._step_seconds)
        except KeyboardInterrupt:
            self._is_dismissed = True
        return not self._is_dismissed

    def _hold(self, scene: Scene, seconds: float, is_moving: bool = False) -> None:
        for progress in self._window.frames(seconds):
            self._is_dismissed = self._is_dismissed or self._window.is_dismissed(self._listen)
            if self._is_dismissed:
                return
            self._window.show(scene, progress if is_moving else 1.0, self._notice)

    def _listen(self, event: pygame.Event) -> None:
        if event.type == pygame.KEYDOWN and event.key == pygame.K_SPACE:
            self._notice = () if self._notice else _PAUSED
        elif self._person and self._person.listen(event):
            self._notice = ()
