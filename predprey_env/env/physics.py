"""The rules of the task, over a batch of worlds.

Every array has the worlds on its last axis, so that the inner loops vectorise. Bodies are ordered
predators, prey, obstacles. `state` is (body, 4, world) and holds x, y, vx, vy.

A hot loop writes one row, and reads no other row of that kind. Otherwise LLVM's run-time test for
overlap fails, and the scalar copy of the loop runs, at a third of the speed.
"""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from predprey_env.env.task import DISCRETE_PUSHES, Task
from predprey_env.kernels.jit import kernel
from predprey_env.kernels.noise import start_uniform

Array = NDArray[Any]

# Rows of `progress`. A world runs until one of the two flags is set, and then stands still.
STEPS, TERMINATED, TRUNCATED = range(3)

# `rules` is one vector, because each further argument slows a call from Python.
(
    _PREDATORS, _PREY, _MAX_CYCLES, _CAPTURE_ENDS, _SENSOR_RANGE, _EDGE_PENALTY, _DT, _DAMPING,
    _CONTACT_FORCE, _CONTACT_MARGIN, _WALL_STIFFNESS, _ARENA, _HIT_REWARD, _BODIES,
) = range(14)  # fmt: skip

# This many margins from touching, the contact force is below 1e-15 of its scale.
_CONTACT_REACH = 36.0
# Worlds are stepped in groups that fit the cache.
_GROUP = 256

# Pasting a part into its kernel before compiling takes less time than compiling it twice.
_pasted = numba.njit(inline="always")


def pack_rules(task: Task) -> Array:
    """The task's constants, then each body's radius, acceleration, top speed and mass."""
    return np.array([
        task.num_predators, task.num_prey, task.max_cycles, task.terminate_on_capture,
        task.sensor_range or np.inf, task.edge_penalty, task.dt, task.damping, task.contact_force,
        task.contact_margin, task.wall_stiffness, task.arena_size, task.hit_reward,
        *(constant for body in task.bodies for constant in body[:4]),
    ])  # fmt: skip


def empty_workspace(task: Task, worlds: int) -> Array:
    """Room for each body's force in one group of worlds, and for two more rows."""
    return np.empty((len(task.agents) + task.num_obstacles + 1, 2, min(worlds, _GROUP)))


@_pasted
def _radius(rules: Array, body: int) -> float:
    return rules[_BODIES + 4 * body]


@_pasted
def _wall_force(position: float, free: float, stiffness: float) -> float:
    return -math.copysign(stiffness * max(0.0, abs(position) - free), position)


@_pasted
def _edge_cost(position: float) -> float:
    """MPE's penalty for a prey near or past the edge, at `position` in half-widths."""
    distance = abs(position)
    if distance < 1.0:
        return max(0.0, 10.0 * (distance - 0.9))
    return min(math.exp(2.0 * distance - 2.0), 10.0)


@_pasted
def _push(rules: Array, state: Array, pushes: Array, force: Array, first: Any, count: Any) -> None:
    """Start each agent's force from its own action and the walls."""
    stiffness, scale = rules[_WALL_STIFFNESS], force[-1, 1]
    for agent in range(len(pushes)):
        free = rules[_ARENA] - _radius(rules, agent)
        acceleration = rules[_BODIES + 4 * agent + 1]
        for n in range(count):
            ax, ay = (
                np.float64(pushes[agent, 0, first + n]),
                np.float64(pushes[agent, 1, first + n]),
            )
            scale[n] = acceleration / max(1.0, math.sqrt(ax * ax + ay * ay))
        for axis in range(2):
            for n in range(count):
                wall = _wall_force(state[agent, axis, first + n], free, stiffness)
                force[agent, axis, n] = scale[n] * pushes[agent, axis, first + n] + wall


@_pasted
def _collide(rules: Array, state: Array, agents: int, force: Array, first: Any, count: Any) -> None:
    margin, squared = rules[_CONTACT_MARGIN], force[-1, 1]
    for one in range(agents):
        for other in range(one + 1, len(state)):
            touch = _radius(rules, one) + _radius(rules, other)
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
def _move(
    rules: Array, state: Array, agents: int, force: Array, running: Array, first: Any, count: Any
) -> None:
    dt, kept = rules[_DT], 1.0 - rules[_DAMPING]
    uncapped, scale = force, force[-1, 1]
    for agent in range(agents):
        top_speed = rules[_BODIES + 4 * agent + 2]
        impulse = dt / rules[_BODIES + 4 * agent + 3]
        for axis in range(2):
            for n in range(count):
                velocity = state[agent, 2 + axis, first + n]
                uncapped[agent, axis, n] = kept * velocity + impulse * force[agent, axis, n]
        for n in range(count):
            vx, vy = uncapped[agent, 0, n], uncapped[agent, 1, n]
            speed = math.sqrt(vx * vx + vy * vy)
            scale[n] = top_speed / speed if speed > top_speed else 1.0
        for axis in range(2):
            for n in range(count):
                old, new = state[agent, 2 + axis, first + n], scale[n] * uncapped[agent, axis, n]
                state[agent, 2 + axis, first + n] = new if running[n] else old
            for n in range(count):
                velocity = scale[n] * uncapped[agent, axis, n]
                state[agent, axis, first + n] += running[n] * dt * velocity


@_pasted
def _score(
    rules: Array,
    state: Array,
    running: Array,
    touching: Array,
    hits: Array,
    rewards: Array,
    first: Any,
    count: Any,
) -> None:
    predators, agents = len(touching), len(hits)
    for agent in range(agents):
        for n in range(count):
            hits[agent, first + n] = 0
    for predator in range(predators):
        for prey in range(predators, agents):
            touch = (_radius(rules, predator) + _radius(rules, prey)) ** 2
            for n in range(count):
                dx = state[predator, 0, first + n] - state[prey, 0, first + n]
                dy = state[predator, 1, first + n] - state[prey, 1, first + n]
                hit = (dx * dx + dy * dy < touch) & (running[n] != 0)
                touching[predator, prey - predators, first + n] = hit
            for agent in (predator, prey):
                for n in range(count):
                    hits[agent, first + n] += touching[predator, prey - predators, first + n]
    reward = np.float32(rules[_HIT_REWARD])
    for n in range(count):
        rewards[0, first + n] = 0
    for prey in range(predators, agents):
        for n in range(count):
            taken = reward * np.float32(hits[prey, first + n])
            rewards[0, first + n] += taken
            rewards[prey, first + n] = np.float32(0) - taken
        if rules[_EDGE_PENALTY]:
            for axis in range(2):
                for n in range(count):
                    cost = _edge_cost(state[prey, axis, first + n] / rules[_ARENA])
                    rewards[prey, first + n] -= running[n] * cost
    for predator in range(1, predators):
        for n in range(count):
            rewards[predator, first + n] = rewards[0, first + n]


@_pasted
def _count_step(
    rules: Array, hits: Array, running: Array, progress: Array, first: Any, count: Any
) -> None:
    if rules[_CAPTURE_ENDS]:
        for n in range(count):
            captured = running[n] != 0
            for prey in range(int(rules[_PREDATORS]), len(hits)):
                captured &= hits[prey, first + n] > 0
            progress[TERMINATED, first + n] |= captured
    limit = np.int32(rules[_MAX_CYCLES])
    for n in range(count):
        world = first + n
        progress[STEPS, world] += running[n] != 0
        out_of_time = progress[STEPS, world] >= limit
        progress[TRUNCATED, world] = out_of_time & (progress[TERMINATED, world] == 0)


@_pasted
def _see(
    state: Array, viewer: int, body: int, part: int, sight: float, out: Array, first: Any,
    count: Any,
) -> None:  # fmt: skip
    """Write a body's offset (part 0) or velocity (part 2) to two rows; zeros if out of sight."""
    for axis in range(2):
        if part == 0:
            for n in range(count):
                out[axis, first + n] = state[body, axis, first + n] - state[viewer, axis, first + n]
        else:
            for n in range(count):
                out[axis, first + n] = state[body, part + axis, first + n]
    if sight < np.inf:
        for n in range(count):
            dx = state[body, 0, first + n] - state[viewer, 0, first + n]
            dy = state[body, 1, first + n] - state[viewer, 1, first + n]
            if dx * dx + dy * dy > sight * sight:
                out[0, first + n] = out[1, first + n] = 0


@_pasted
def _observe(rules: Array, state: Array, observations: Array, first: Any, count: Any) -> None:
    predators = int(rules[_PREDATORS])
    agents, sight = predators + int(rules[_PREY]), rules[_SENSOR_RANGE]
    row = 0
    for viewer in range(agents):
        for part in (2, 3, 0, 1):
            for n in range(count):
                observations[row, first + n] = state[viewer, part, first + n]
            row += 1
        for start, stop, part in ((agents, len(state), 0), (0, agents, 0), (predators, agents, 2)):
            for body in range(start, stop):
                if body != viewer:
                    _see(state, viewer, body, part, sight, observations[row:], first, count)
                    row += 2


@kernel
def observe(rules: Array, state: Array, observations: Array) -> None:
    """Write every agent's observation, one after another down the rows."""
    _observe(rules, state, observations, np.uint32(0), np.uint32(state.shape[2]))


@kernel
def scatter(rules: Array, keys: Array, state: Array) -> None:
    """Put each world's bodies at rest at the start that its key gives."""
    agents = int(rules[_PREDATORS] + rules[_PREY])
    for body in range(len(state)):
        spread = rules[_ARENA] * (1.0 if body < agents else 0.9)
        for axis in range(2):
            for world in range(len(keys)):
                state[body, axis, world] = spread * start_uniform(keys[world], 2 * body + axis)
                state[body, 2 + axis, world] = 0.0


@kernel
def look_up_pushes(choices: Array, pushes: Array) -> None:
    """Write the push of each discrete action, and NaN for any other number."""
    for agent in range(len(choices)):
        for world in range(choices.shape[2]):
            choice = choices[agent, 0, world]
            known = 0 <= choice < DISCRETE_PUSHES.shape[1] and choice == np.floor(choice)
            for axis in range(2):
                pushes[agent, axis, world] = DISCRETE_PUSHES[axis, int(choice)] if known else np.nan


@kernel
def step(
    rules: Array,
    state: Array,
    progress: Array,
    pushes: Array,
    workspace: Array,
    touching: Array,
    hits: Array,
    rewards: Array,
    observations: Array,
) -> int:
    """Advance the running worlds and return how many still run.

    If an agent's push is not finite, change nothing and return -1 - its index.
    """
    agents, _, worlds = pushes.shape
    for agent in range(agents):
        unusable = False
        for axis in range(2):
            for world in range(worlds):
                unusable |= not abs(pushes[agent, axis, world]) < np.float32(np.inf)
        if unusable:
            return -1 - agent
    running = workspace[-1, 0]
    for start in range(0, worlds, _GROUP):
        # Unsigned, so that numba adds no test for negative indices, which would stop vectorising.
        first, count = np.uint32(start), np.uint32(min(_GROUP, worlds - start))
        for n in range(count):
            running[n] = (progress[TERMINATED, first + n] | progress[TRUNCATED, first + n]) == 0
        _push(rules, state, pushes, workspace, first, count)
        _collide(rules, state, agents, workspace, first, count)
        _move(rules, state, agents, workspace, running, first, count)
        _score(rules, state, running, touching, hits, rewards, first, count)
        _count_step(rules, hits, running, progress, first, count)
        _observe(rules, state, observations, first, count)
    ended = 0
    for world in range(worlds):
        ended += progress[TERMINATED, world] | progress[TRUNCATED, world]
    return worlds - ended
