import numpy as np
import pygame


def press(key):
    return pygame.Event(pygame.KEYDOWN, key=key)


def release(key):
    return pygame.Event(pygame.KEYUP, key=key)


class Puppeteer:
    """A prey that stands still, records what it sees, and works the controls from its seat.

    `script[k]` arrives while step k is on show, so it steers step k + 1. An entry is an event to
    post or a function to call. Each script serves one episode, and the last serves the rest.
    """

    def __init__(self, *scripts, action=(0.0, 0.0)):
        self.scripts, self.action = list(scripts), action

    def reset(self):
        self.script = self.scripts.pop(0) if len(self.scripts) > 1 else self.scripts[0]
        self.seen = []
        self._perform()

    def __call__(self, observations):
        self.seen.append(observations[0])
        self._perform()
        return np.array([self.action])

    def _perform(self):
        for entry in self.script.get(len(self.seen), []):
            entry() if callable(entry) else pygame.event.post(entry)

    def path_of_first_predator(self):
        seen = np.array(self.seen)
        return seen[:, 2:4] + seen[:, 4:6]


def screenshot():
    return pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
