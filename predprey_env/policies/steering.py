"""The scripted steering laws. Each reads only its own agent's observation."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.kernels.jit import bare_kernel, inlined

Floats = NDArray[np.float32]

CHASE, INTERCEPT, STEER = range(3)


@inlined
def _unit(x: float, y: float) -> tuple[float, float]:
    length = math.sqrt(x * x + y * y)
    return (x / length, y / length) if length > 0 else (0.0, 0.0)


@inlined
def _pair(observations: Floats, row: int, world: int) -> tuple[Any, Any]:
    return np.float64(observations[row, world]), np.float64(observations[row + 1, world])


@inlined
def _interception(dx: float, dy: float, vx: float, vy: float, speed: float) -> tuple[float, float]:
    """The paper's heading toward a prey at offset (dx, dy) that moves at (vx, vy)."""
    ux, uy = _unit(dx, dy)
    receding = vx * ux + vy * uy
    # Eq. 1: match the prey's speed across the line of sight, and close with what is left.
    sine = (vy * ux - vx * uy) / speed
    prey_speed_squared = vx * vx + vy * vy
    if prey_speed_squared <= speed * speed or (receding <= 0 and abs(sine) <= 1):
        cosine = math.sqrt(max(0.0, 1 - sine * sine))
        return cosine * ux - sine * uy, cosine * uy + sine * ux
    # Eq. 2 and 3: no capture is possible, so aim R = r / sqrt(1 - Vp² / Ve²) ahead of the prey.
    time_ahead = math.sqrt((dx * dx + dy * dy) / (prey_speed_squared - speed * speed))
    return _unit(dx + time_ahead * vx, dy + time_ahead * vy)


@bare_kernel
def pursue(observations: Floats, actions: Floats, constants: NDArray[np.float64]) -> None:
    """Go for the nearest prey in sight."""
    law, first_prey_row, stop_row = constants[0], int(constants[1]), int(constants[2])
    to_velocity, own_row = int(constants[3]) - first_prey_row, int(constants[4])
    kept_velocity, top_speed, full_impulse = constants[5], constants[6], constants[7]
    for world in range(observations.shape[1]):
        nearest, target = np.inf, first_prey_row
        for row in range(first_prey_row, stop_row, 2):
            dx, dy = _pair(observations, row, world)
            # A prey out of sight reads as zero.
            if 0 < dx * dx + dy * dy < nearest:
                nearest, target = dx * dx + dy * dy, row
        dx, dy = _pair(observations, target, world)
        if law == CHASE:
            x, y = _unit(dx, dy)
        else:
            vx, vy = _pair(observations, target + to_velocity, world)
            x, y = _interception(dx, dy, vx, vy, top_speed)
        if law == STEER:
            # The push that brings the next velocity closest to top speed along the heading.
            vx, vy = _pair(observations, own_row, world)
            x, y = top_speed * x - kept_velocity * vx, top_speed * y - kept_velocity * vy
            scale = max(full_impulse, math.sqrt(x * x + y * y), 1e-30)
            x, y = x / scale, y / scale
        actions[0, world], actions[1, world] = x, y


@bare_kernel
def evade(
    observations: Floats, actions: Floats, own_row: int, rows: NDArray[np.int64], arena: float
) -> None:
    """Flee down an inverse-square repulsion from the bodies in these rows and from the walls."""
    for world in range(observations.shape[1]):
        px, py = _pair(observations, own_row, world)
        x = max(arena + px, 1e-3) ** -2 - max(arena - px, 1e-3) ** -2
        y = max(arena + py, 1e-3) ** -2 - max(arena - py, 1e-3) ** -2
        for row in rows:
            dx, dy = _pair(observations, row, world)
            squared = max(dx * dx + dy * dy, 1e-12)
            x -= dx / (squared * math.sqrt(squared))
            y -= dy / (squared * math.sqrt(squared))
        actions[0, world], actions[1, world] = _unit(x, y)
