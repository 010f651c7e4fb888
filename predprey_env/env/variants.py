"""Rules that the default task lacks. Each compiles only when a task first uses it.

The arrays are those of physics.py.
"""

import math
from typing import Any

import numpy as np

from predprey_env.env.physics import GROUP, Array
from predprey_env.kernels.jit import bare_kernel, inlined, kernel
from predprey_env.kernels.noise import normal, turn_key, uniform


@inlined
def _squared_distance(state: Array, one: int, other: int, world: Any) -> float:
    dx = state[one, 0, world] - state[other, 0, world]
    dy = state[one, 1, world] - state[other, 1, world]
    return dx * dx + dy * dy


@bare_kernel
def require_support(state: Array, needed: int, reach: float, touching: Array) -> None:
    """Cancel each touch that too few predators are near. The one that touches always counts."""
    predators, prey, worlds = touching.shape
    for toucher in range(predators):
        for target in range(prey):
            for world in range(worlds):
                if touching[toucher, target, world]:
                    near = 0
                    for other in range(predators):
                        squared = _squared_distance(state, other, predators + target, world)
                        near += other == toucher or squared <= reach * reach
                    touching[toucher, target, world] = near >= needed


@bare_kernel
def weigh_teammates(
    predators: int, hit_reward: float, weight: float, hits: Array, rewards: Array
) -> None:
    """Scale what each predator was paid for its teammates' hits."""
    for predator in range(predators):
        for world in range(rewards.shape[1]):
            own = np.float32(hit_reward) * np.float32(hits[predator, world])
            rewards[predator, world] = own + weight * (rewards[predator, world] - own)


@bare_kernel
def charge_edges(state: Array, predators: int, arena: float, moved: Array, rewards: Array) -> None:
    """MPE's cost to a prey for nearing the edge."""
    for agent in range(predators, len(rewards)):
        for axis in range(2):
            for world in range(len(moved)):
                distance = abs(state[agent, axis, world] / arena)
                if distance > 0.9 and moved[world]:
                    cost = 10.0 * (distance - 0.9)
                    if distance >= 1.0:
                        cost = min(math.exp(2.0 * distance - 2.0), 10.0)
                    rewards[agent, world] -= cost


@kernel
def pay_distances(
    state: Array, predators: int, weight: float, moved: Array, rewards: Array
) -> None:
    """A predator pays for its distance to the nearest prey, and a prey gains by the converse."""
    agents, worlds = rewards.shape
    nearest = np.empty(worlds)
    for agent in range(agents):
        first, stop, gain = (
            (predators, agents, -weight) if agent < predators else (0, predators, weight)
        )
        for other in range(first, stop):
            for world in range(worlds):
                squared = _squared_distance(state, agent, other, world)
                nearest[world] = squared if other == first else min(squared, nearest[world])
        for world in range(worlds):
            rewards[agent, world] += moved[world] * gain * math.sqrt(nearest[world])


@kernel
def observe_nearest(
    state: Array, predators: int, agents: int, slots: int, sight: float, out: Array
) -> None:
    """Write every agent's observation of the `slots` nearest bodies of each kind."""
    bodies, _, worlds = state.shape
    room = min(worlds, GROUP)
    squared, least, chosen = np.empty((bodies, room)), np.empty(room), np.empty(room, np.uint64)
    for start in range(0, worlds, GROUP):
        first, count = np.uint32(start), np.uint32(min(GROUP, worlds - start))
        for viewer in range(agents):
            row = viewer * (4 + 8 * slots)
            for part in (2, 3, 0, 1):
                for n in range(count):
                    out[row, first + n] = state[viewer, part, first + n]
                row += 1
            for blank in range(row, row + 8 * slots):
                for n in range(count):
                    out[blank, first + n] = 0
            for body in range(bodies):
                limit = -1.0 if body == viewer else sight * sight
                for n in range(count):
                    distance = _squared_distance(state, body, viewer, first + n)
                    squared[body, n] = distance if distance <= limit else np.inf
            for low, high in ((agents, bodies), (0, predators), (predators, agents)):
                for slot in range(min(slots, high - low - (low <= viewer < high))):
                    for n in range(count):
                        least[n] = np.inf
                    for body in range(low, high):
                        for n in range(count):
                            is_nearer = squared[body, n] < least[n]
                            chosen[n] = np.uint64(body) if is_nearer else chosen[n]
                            least[n] = squared[body, n] if is_nearer else least[n]
                    at = np.uint64(row + 2 * slot)
                    for n in range(count):
                        if least[n] < np.inf:
                            seen, world = chosen[n], first + n
                            squared[seen, n] = np.inf
                            for axis in range(np.uint64(2)):
                                offset = state[seen, axis, world] - state[viewer, axis, world]
                                out[at + axis, world] = offset
                                if low == predators:
                                    velocity = state[seen, 2 + axis, world]
                                    out[at + np.uint64(2 * slots) + axis, world] = velocity
                row += 2 * slots


@bare_kernel
def add_normal(keys: Array, steps: Array, stream: Any, scale: float, out: Array) -> None:
    """Add to (row, world) `out` draws that depend only on the key, step, stream and row."""
    for row in range(len(out)):
        for world in range(len(keys)):
            out[row, world] += scale * normal(turn_key(keys[world] ^ stream, steps[world]), row)


@bare_kernel
def fill_uniform(keys: Array, steps: Array, stream: Any, out: Array) -> None:
    for row in range(len(out)):
        for world in range(len(keys)):
            out[row, world] = uniform(turn_key(keys[world] ^ stream, steps[world]), row)
