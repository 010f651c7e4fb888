"""A person at the keyboard or mouse, as a policy."""

import numpy as np
from numpy.typing import NDArray

from predprey_env.env.drawing.camera import Camera
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.drawing.window import Window, pygame
from predprey_env.env.task import DISCRETE_PUSHES, Task, role_of
from predprey_env.policies.policy import Floats, Keys, Policy

_DIRECTIONS = {
    pygame.K_LEFT: (-1, 0), pygame.K_a: (-1, 0),
    pygame.K_RIGHT: (1, 0), pygame.K_d: (1, 0),
    pygame.K_DOWN: (0, -1), pygame.K_s: (0, -1),
    pygame.K_UP: (0, 1), pygame.K_w: (0, 1),
}  # fmt: skip
_CLICKS = (pygame.MOUSEBUTTONDOWN, pygame.MOUSEBUTTONUP)
# The left button is tracked among the keys. No key has a negative code.
_BUTTON = -1
# A pointer this far away, in half-widths of the arena, gives a full push; a nearer one gives less.
_FULL_PUSH_DISTANCE = 0.2
_AIMS = {"predator": "catch the prey", "prey": "keep away from the predators"}


class Person(Policy):
    thread_safe = False
    # What is on show. The pointer steers by this, since an observation may be noisy.
    scene: Scene

    def __init__(self, task: Task, agent: str, window: Window) -> None:
        role = role_of(agent)
        super().__init__("you", task.observation_size(role), task.action_space(role))
        self.briefing = (
            f"You are {agent}, in the ring: {_AIMS[role]}",
            "Steer with the arrows or WASD, or hold the mouse button",
            "Move to start. Space pauses, Esc quits",
        )
        self._task, self._window = task, window
        self._pointer = (0, 0)
        # Both are in the order pressed. A tap that ends between two steps still counts for one.
        self._held: list[int] = []
        self._tapped: list[int] = []

    def reset(self) -> None:
        self._tapped.clear()

    def listen(self, event: pygame.Event) -> bool:
        """Take note of an event, and say whether it was the press of a control."""
        if event.type in (pygame.MOUSEMOTION, pygame.MOUSEBUTTONDOWN):
            self._pointer = event.pos
        if event.type in (pygame.KEYDOWN, pygame.KEYUP) and event.key in _DIRECTIONS:
            control = event.key
        elif event.type in _CLICKS and event.button == pygame.BUTTON_LEFT:
            control = _BUTTON
        else:
            return False
        self._held = [each for each in self._held if each != control]
        is_press = event.type in (pygame.KEYDOWN, pygame.MOUSEBUTTONDOWN)
        if is_press:
            self._held.append(control)
            self._tapped.append(control)
        return is_press

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        push = self._push()
        self._tapped.clear()
        if self._task.continuous_actions:
            actions[:2, 0], actions[2:] = push, 0
        else:
            actions[0] = np.linalg.norm(DISCRETE_PUSHES.T - push, axis=1).argmin()

    def _push(self) -> NDArray[np.float64]:
        controls = self._tapped + self._held
        directions = [_DIRECTIONS[control] for control in controls if control != _BUTTON]
        if directions:
            # A discrete action has no diagonals, so the latest key wins.
            chosen = set(directions) if self._task.continuous_actions else directions[-1:]
            push = np.sum(list(chosen), axis=0)
        elif controls:
            camera = Camera(self.scene, self._window.size)
            target = camera.to_arena(np.subtract(self._pointer, self._window.corner))
            position = self.scene.positions(1.0)[self.scene.player]
            push = (target - position) / (_FULL_PUSH_DISTANCE * self._task.arena_size)
        else:
            push = np.zeros(2)
        return push / max(1.0, np.hypot(*push))
