"""The rules of the paper and of MPE, on a batch of worlds: `move`, `score`, then `observe`.

Every array has the worlds on its last axis, so that the inner loops vectorise. Bodies are ordered
predators, prey, obstacles. `state` is (body, 4, world) and holds x, y, vx, vy.

A hot loop writes one row, and reads no other row of that kind. Otherwise LLVM's run-time test for
overlap fails, and the scalar copy of the loop runs, at a third of the speed.

Every first use waits for this file to compile, so further rules go in variants.py.
"""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from predprey_env.env.task import DISCRETE_PUSHES, Task
from predprey_env.kernels.jit import bare_kernel
from predprey_env.kernels.noise import start_uniform

Array = NDArray[Any]

# Rows of `progress`. A world runs until it is terminated or truncated, and then stands still.
# It has MOVED if it was still running when the last step began.
STEPS, TERMINATED, TRUNCATED, MOVED = range(4)

# `rules` is one vector, because each further argument slows a call from Python. It ends with four
# numbers for each body.
(
    _PREDATORS, _PREY, _MAX_CYCLES, _CAPTURE_ENDS, _SENSOR_RANGE, _DT, _DAMPING,
    _CONTACT_FORCE, _CONTACT_MARGIN, _WALL_STIFFNESS, _ARENA, _HIT_REWARD,
    _RADIUS, _ACCELERATION, _MAX_SPEED, _MASS,
) = range(16)  # fmt: skip

# This many margins from touching, the contact force is below 1e-15 of its scale.
_CONTACT_REACH = 36.0
# Worlds are moved in groups that fit the cache.
GROUP = 256

# Pasting a part into its kernel before compiling takes less time than compiling it twice.
_pasted = numba.njit(inline="always")


def pack_rules(task: Task) -> Array:
    return np.array([
        task.num_predators, task.num_prey, task.max_cycles, task.terminate_on_capture,
        task.sensor_range or np.inf, task.dt, task.damping, task.contact_force,
        task.contact_margin, task.wall_stiffness, task.arena_size, task.hit_reward,
        *(constant for body in task.bodies for constant in body[:4]),
    ])  # fmt: skip


def empty_workspace(bodies: int, worlds: int) -> Array:
    """Room for each body's force in one group of worlds, and for a spare row."""
    return np.empty((bodies + 1, 2, min(worlds, GROUP)))


@_pasted
def _push(rules: Array, state: Array, pushes: Array, force: Array, first: Any, count: Any) -> None:
    """Start each agent's force from its own action and the walls."""
    stiffness, scale = rules[_WALL_STIFFNESS], force[-1, 0]
    for agent in range(len(pushes)):
        free = rules[_ARENA] - rules[_RADIUS + 4 * agent]
        acceleration = rules[_ACCELERATION + 4 * agent]
        for n in range(count):
            ax = np.float64(pushes[agent, 0, first + n])
            ay = np.float64(pushes[agent, 1, first + n])
            scale[n] = acceleration / max(1.0, math.sqrt(ax * ax + ay * ay))
        for axis in range(2):
            for n in range(count):
                position = state[agent, axis, first + n]
                wall = -math.copysign(stiffness * max(0.0, abs(position) - free), position)
                force[agent, axis, n] = scale[n] * pushes[agent, axis, first + n] + wall


@_pasted
def _collide(rules: Array, state: Array, agents: int, force: Array, first: Any, count: Any) -> None:
    margin, squared = rules[_CONTACT_MARGIN], force[-1, 0]
    for one in range(agents):
        for other in range(one + 1, len(state)):
            touch = rules[_RADIUS + 4 * one] + rules[_RADIUS + 4 * other]
            reach = (touch + _CONTACT_REACH * margin) ** 2
            for n in range(count):
                dx = state[one, 0, first + n] - state[other, 0, first + n]
                dy = state[one, 1, first + n] - state[other, 1, first + n]
                squared[n] = dx * dx + dy * dy
            for n in range(count):
                if squared[n] >= reach:
                    continue
                dx = state[one, 0, first + n] - state[other, 0, first + n]
                dy = state[one, 1, first + n] - state[other, 1, first + n]
                distance = math.sqrt(squared[n])
                depth = (touch - distance) / margin
                if depth < _CONTACT_REACH:
                    depth = math.log1p(math.exp(depth))
                if distance == 0.0:
                    dx, dy, distance = -1.0, 0.0, 1.0
                scale = rules[_CONTACT_FORCE] * margin * depth / distance
                force[one, 0, n] += scale * dx
                force[one, 1, n] += scale * dy
                force[other, 0, n] -= scale * dx
                force[other, 1, n] -= scale * dy


@_pasted
def _integrate(
    rules: Array, state: Array, agents: int, force: Array, moved: Array, first: Any, count: Any
) -> None:
    dt, kept = rules[_DT], 1.0 - rules[_DAMPING]
    shift, scale = force, force[-1, 0]
    for agent in range(agents):
        top_speed = rules[_MAX_SPEED + 4 * agent]
        impulse = dt / rules[_MASS + 4 * agent]
        for n in range(count):
            vx = kept * state[agent, 2, first + n] + impulse * force[agent, 0, n]
            vy = kept * state[agent, 3, first + n] + impulse * force[agent, 1, n]
            speed = math.sqrt(vx * vx + vy * vy)
            scale[n] = top_speed / speed if speed > top_speed else 1.0
        for axis in range(2):
            for n in range(count):
                old = state[agent, 2 + axis, first + n]
                new = scale[n] * (kept * old + impulse * force[agent, axis, n])
                state[agent, 2 + axis, first + n] = new if moved[first + n] else old
                shift[agent, axis, n] = moved[first + n] * dt * new
            for n in range(count):
                state[agent, axis, first + n] += shift[agent, axis, n]


@_pasted
def _touch(
    rules: Array, state: Array, moved: Array, touching: Array, first: Any, count: Any
) -> None:
    for predator in range(len(touching)):
        for target in range(touching.shape[1]):
            prey = len(touching) + target
            touch = (rules[_RADIUS + 4 * predator] + rules[_RADIUS + 4 * prey]) ** 2
            for n in range(count):
                dx = state[predator, 0, first + n] - state[prey, 0, first + n]
                dy = state[predator, 1, first + n] - state[prey, 1, first + n]
                touches = dx * dx + dy * dy < touch
                touching[predator, target, first + n] = touches & moved[first + n]


@bare_kernel
def move(
    rules: Array, state: Array, progress: Array, pushes: Array, workspace: Array, touching: Array
) -> int:
    """Move the bodies of the running worlds, find which of them then touch, and return -1.

    If an agent's push is not finite, change nothing and return its index.
    """
    agents, _, worlds = pushes.shape
    for agent in range(agents):
        unusable = False
        for axis in range(2):
            for world in range(worlds):
                unusable |= not abs(pushes[agent, axis, world]) < np.float32(np.inf)
        if unusable:
            return agent
    moved = progress[MOVED]
    for world in range(worlds):
        moved[world] = (progress[TERMINATED, world] | progress[TRUNCATED, world]) == 0
    for start in range(0, worlds, GROUP):
        # Unsigned, so that numba adds no test for negative indices, which would stop vectorising.
        first, count = np.uint32(start), np.uint32(min(GROUP, worlds - start))
        _push(rules, state, pushes, workspace, first, count)
        _collide(rules, state, agents, workspace, first, count)
        _integrate(rules, state, agents, workspace, moved, first, count)
        _touch(rules, state, moved, touching, first, count)
    return -1


@bare_kernel
def score(rules: Array, touching: Array, progress: Array, hits: Array, rewards: Array) -> int:
    """Count and pay the hits in `touching`, count the step, and return how many worlds run on."""
    predators, prey, worlds = touching.shape
    for agent in range(len(hits)):
        for world in range(worlds):
            hits[agent, world] = rewards[agent, world] = 0
    reward = np.float32(rules[_HIT_REWARD])
    for target in range(prey):
        for predator in range(predators):
            for agent in (predator, predators + target):
                for world in range(worlds):
                    hits[agent, world] += touching[predator, target, world]
        for agent, gain in ((0, reward), (predators + target, -reward)):
            for world in range(worlds):
                rewards[agent, world] += gain * np.float32(hits[predators + target, world])
    for predator in range(1, predators):
        for world in range(worlds):
            rewards[predator, world] = rewards[0, world]
    if rules[_CAPTURE_ENDS]:
        for world in range(worlds):
            uncaught = predators
            while uncaught < len(hits) and hits[uncaught, world]:
                uncaught += 1
            progress[TERMINATED, world] |= uncaught == len(hits)
    limit, ended = np.int32(rules[_MAX_CYCLES]), 0
    for world in range(worlds):
        progress[STEPS, world] += progress[MOVED, world]
        out_of_time = progress[STEPS, world] >= limit
        progress[TRUNCATED, world] = out_of_time & (progress[TERMINATED, world] == 0)
        ended += out_of_time | progress[TERMINATED, world]
    return worlds - ended


@bare_kernel
def observe(rules: Array, state: Array, out: Array) -> None:
    """Write every agent's observation, one after another down the rows."""
    predators, sight = int(rules[_PREDATORS]), rules[_SENSOR_RANGE]
    agents, (bodies, _, worlds) = predators + int(rules[_PREY]), state.shape
    row = 0
    for viewer in range(agents):
        # Its own velocity and position; the offsets, from the obstacles round to the prey; and
        # the velocities of the prey.
        for pair in range(-2, bodies + agents - predators):
            if pair < 0:
                body, part = viewer, 2 if pair == -2 else 0
            elif pair < bodies:
                body, part = (agents + pair) % bodies, 0
            else:
                body, part = predators + pair - bodies, 2
            if pair >= 0 and body == viewer:
                continue
            for axis in range(2):
                if 0 <= pair < bodies:
                    for n in range(worlds):
                        out[row + axis, n] = state[body, axis, n] - state[viewer, axis, n]
                else:
                    for n in range(worlds):
                        out[row + axis, n] = state[body, part + axis, n]
            if sight < np.inf and pair >= 0:
                for n in range(worlds):
                    dx = state[body, 0, n] - state[viewer, 0, n]
                    dy = state[body, 1, n] - state[viewer, 1, n]
                    if dx * dx + dy * dy > sight * sight:
                        out[row, n] = out[row + 1, n] = 0
            row += 2


@bare_kernel
def scatter(rules: Array, keys: Array, state: Array) -> None:
    """Put each world's bodies at rest at the start that its key gives."""
    agents = int(rules[_PREDATORS] + rules[_PREY])
    for body in range(len(state)):
        spread = rules[_ARENA] * (1.0 if body < agents else 0.9)
        for axis in range(2):
            for world in range(len(keys)):
                state[body, axis, world] = spread * start_uniform(keys[world], 2 * body + axis)
                state[body, 2 + axis, world] = 0.0


@bare_kernel
def look_up_pushes(choices: Array, pushes: Array) -> None:
    """Write the push of each discrete action, and NaN for any other number."""
    for agent in range(len(choices)):
        for world in range(choices.shape[2]):
            choice = choices[agent, 0, world]
            known = 0 <= choice < DISCRETE_PUSHES.shape[1] and choice == np.floor(choice)
            for axis in range(2):
                pushes[agent, axis, world] = DISCRETE_PUSHES[axis, int(choice)] if known else np.nan
