"""What predators do: when they hit, where they go, whom they resemble, and how they differ."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from predprey_env.analysis.recording import Recording
from predprey_env.analysis.statistics import Array, ratio
from predprey_env.base.errors import InputError, suggest
from predprey_env.env.actions import as_numbers
from predprey_env.env.task import DISCRETE_PUSHES, Task
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.names import bind, read_source, task_for

# The length of the paper's training episodes.
OPENING_STEPS = 25
BINS = 24
_COARSE_BINS = 8
Frame = Literal["arena", "prey"]
FRAMES: tuple[Frame, ...] = ("arena", "prey")


def opening_share(hits_by_step: ArrayLike, steps: int = OPENING_STEPS) -> Array:
    """The share of the hits, along the last axis, that came in the first steps. NaN if none."""
    hits = np.asarray(hits_by_step)
    return ratio(hits[..., :steps].sum(axis=-1), hits.sum(axis=-1))


def _from_prey(recording: Recording, body: int) -> Array:
    """A body's offset from the first prey as complex numbers, turned so that the prey heads up."""
    prey, to_complex = recording.task.num_predators, np.array([1, 1j])
    offsets = (recording.positions[:, :, body] - recording.positions[:, :, prey]) @ to_complex
    velocities = recording.velocities[:, :, prey] @ to_complex
    headings = np.where(velocities == 0, 1j, velocities)
    return offsets * 1j * abs(headings) / headings


def occupancy(recording: Recording, agent: str, frame: Frame = "arena") -> Array:
    """The share of its steps that an agent spent in each cell of a (y, x) grid.

    The grid is as large as the arena. In the frame "prey" it is centred on the prey, which heads
    along +y, and steps spent outside it are not counted in any cell.
    """
    task = recording.task
    for word, known in (agent, task.agents), (frame, FRAMES):
        if word not in known:
            raise InputError(f"unknown {word!r}; {suggest(word, known)}")
    body = task.agents.index(agent)
    if frame == "arena":
        places = recording.positions[:, :, body][recording.played]
    else:
        offsets = _from_prey(recording, body)[recording.played]
        places = np.stack([offsets.real, offsets.imag], axis=1)
    cells = np.floor((places / task.arena_size + 1) * BINS / 2).astype(int)
    # Bodies sink a little into the walls, and still count as in the arena.
    nearest = cells.clip(0, BINS - 1)
    x, y = (nearest if frame == "arena" else cells[(cells == nearest).all(axis=1)]).T
    return np.bincount(y * BINS + x, minlength=BINS**2).reshape(BINS, BINS) / len(places)


def coarse_map(recording: Recording, agent: str, episodes: slice = slice(None)) -> Array:
    """Occupancy of the arena in cells so large that a few thousand steps fill them."""
    some = replace(
        recording, positions=recording.positions[episodes], played=recording.played[episodes]
    )
    return occupancy(some, agent).reshape((_COARSE_BINS, BINS // _COARSE_BINS) * 2).sum(axis=(1, 3))


def gait(recording: Recording, agent: str) -> tuple[float, float]:
    """An agent's mean speed, and its mean distance to the first prey."""
    body, prey = recording.task.agents.index(agent), recording.task.num_predators
    offsets = recording.positions[:, :, body] - recording.positions[:, :, prey]
    speed, gap = (
        float(np.hypot(*each[recording.played].T).mean())
        for each in (recording.velocities[:, :, body], offsets)
    )
    return speed, gap


def separation(maps: Sequence[Array]) -> float:
    """The mean total variation distance between occupancy maps: 0 if alike, 1 if disjoint."""
    if len(maps) < 2:
        raise InputError("separation needs at least two maps")
    # What lies outside a map counts as one more cell.
    shares = [np.append(each, 1 - each.sum()) for each in maps]
    return float(np.mean([abs(a - b).sum() / 2 for a, b in combinations(shares, 2)]))


def _pushes(
    policies: Sequence[Any], observations: ArrayLike, task: Task | None, seat: str = "predator_0"
) -> Array:
    """(policy, 2, sample): the push that each policy gives on each observation, without noise."""
    sources = [read_source(policy) for policy in policies]
    task = task or task_for(sources, {})
    shape = (*np.shape(observations)[:1], task.observation_size("predator"))
    seen = np.array(as_numbers(observations, shape, "observations").T, np.float32, order="C")
    keys = episode_keys(0, 0, shape[0])
    actions = np.empty((len(sources), task.action_size("predator"), len(keys)), np.float32)
    for source, chosen in zip(sources, actions, strict=True):
        bind(source, task, seat, deterministic=True).act(seen, keys, 0, chosen)
    if not task.continuous_actions:
        return DISCRETE_PUSHES[:, actions[:, 0].astype(int)].swapaxes(0, 1)
    return actions[:, :2] / np.linalg.norm(actions[:, :2], axis=1, keepdims=True).clip(1)


def likeness(
    policy: Any, observations: ArrayLike, task: Task | None = None, seat: str = "predator_0"
) -> dict[str, float]:
    """The mean cosine between a predator's push and a Chaser's, and an Interceptor's on `seat`."""
    pushes = _pushes([policy, "chaser", "interceptor"], observations, task, seat)
    own, *scripted = pushes / np.linalg.norm(pushes, axis=1, keepdims=True).clip(1e-12)
    chaser, interceptor = (float((own * each).sum(axis=0).mean()) for each in scripted)
    return {"chaser": chaser, "interceptor": interceptor}


def neural_diversity(
    policies: Sequence[Any], observations: ArrayLike, task: Task | None = None
) -> float:
    """System Neural Diversity: the mean distance between two predators' pushes, from 0 to 2."""
    if len(policies) < 2:
        raise InputError("diversity needs at least two policies")
    pairs = combinations(_pushes(policies, observations, task), 2)
    return float(np.mean([np.linalg.norm(a - b, axis=0).mean() for a, b in pairs]))
