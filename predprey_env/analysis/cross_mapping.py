"""Convergent cross mapping (Sugihara et al. 2012).

If one series drives another, the driven one's recent past carries a trace of it. So the cause can
be estimated from the effect, and the better the more of the effect's history is at hand.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from predprey_env.analysis.recording import Recording
from predprey_env.analysis.statistics import Array
from predprey_env.base.errors import InputError

# How `coupling` embeds a predator's position.
_DELAYS, _LAG = 3, 2
_SMALLEST_LIBRARY, _LIBRARIES = 10, 4
SHORTEST_EPISODE = 100


def _correlation(first: Array, second: Array) -> Array:
    """Pearson's, down the first axis. It is 0 where a series is constant."""
    varies = (np.ptp(first, axis=0) > 1e-9) & (np.ptp(second, axis=0) > 1e-9)
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    scale = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return np.divide((first * second).sum(axis=0), scale, out=np.zeros_like(scale), where=varies)


def _skills(effect: Array, causes: Array, library: int | None, delays: int, lag: int) -> Array:
    """The skill for each column of `causes`."""
    span, neighbours = (delays - 1) * lag, delays * effect.shape[1] + 1
    half = (len(effect) - span) // 2
    library = half if library is None else library
    if not neighbours <= library <= half:
        raise InputError(
            f"this embedding needs a library of at least {neighbours} points, and these series "
            f"give at most {max(half, 0)}; got {library}"
        )
    points = np.hstack([effect[n * lag : len(effect) - span + n * lag] for n in range(delays)])
    causes = causes[span:]
    # The library comes from the first half and the test from the second, so that a point's
    # neighbours are not merely the moments next to it.
    known = np.linspace(0, half - 1, library).astype(int)
    distances, nearest = KDTree(points[known]).query(points[half:], neighbours)
    weights = np.exp(-distances / distances[:, :1].clip(1e-12))
    weights /= weights.sum(axis=1, keepdims=True)
    return _correlation((weights[:, None] @ causes[known[nearest]])[:, 0], causes[half:])


def cross_map(
    cause: ArrayLike, effect: ArrayLike, library: int | None = None, delays: int = 2, lag: int = 1
) -> float:
    """The correlation of `cause` with its estimate from `effect`. Both are (time,) or (time, n).

    A skill that is high, and that grows with `library`, is evidence that `cause` drives `effect`.
    """
    causes, effects = (np.asarray(each, float) for each in (cause, effect))
    if len(causes) != len(effects) or not (np.isfinite(causes).all() & np.isfinite(effects).all()):
        raise InputError("cross mapping needs two finite series of the same length")
    if delays < 1 or lag < 1:
        raise InputError(f"delays and lag must be at least 1, got {delays} and {lag}")
    causes, effects = (each.reshape(len(each), -1) for each in (causes, effects))
    return float(_skills(effects, causes, library, delays, lag).mean())


def _team_skills(paths: Sequence[Array], library: int) -> Array:
    """(skill, null) over all ordered pairs of predators, for (step, predator, 2) paths."""
    skills, predators = [], paths[0].shape[1]
    for episode, seat in product(range(len(paths)), range(predators)):
        own, shuffled = paths[episode], paths[episode - 1]
        causes = np.delete(np.stack([own, shuffled], axis=1), seat, axis=2).reshape(len(own), -1)
        skills.append(_skills(own[:, seat], causes, library, _DELAYS, _LAG).reshape(2, -1))
    return np.mean(skills, axis=(0, 2))


def coupling(recording: Recording, episodes: int = 20) -> pd.DataFrame:
    """How well one predator's path gives away a teammate's, by the size of the library.

    `skill` is the mean over ordered pairs and the first episodes that ran to their end. `null` is
    the same with the teammate's path taken from another episode.
    """
    task = recording.task
    whole = recording.positions[recording.played[:, -1]][:episodes, :, : task.num_predators]
    if len(whole) < 2 or task.num_predators < 2 or task.max_cycles < SHORTEST_EPISODE:
        raise InputError(
            f"coupling needs two predators and two episodes of at least {SHORTEST_EPISODE} steps"
        )
    largest = (whole.shape[1] - (_DELAYS - 1) * _LAG) // 2
    libraries = np.geomspace(_SMALLEST_LIBRARY, largest, _LIBRARIES).round().astype(int)
    rows = [(size, *_team_skills(list(whole.astype(float)), size)) for size in libraries]
    return pd.DataFrame(rows, columns=["library", "skill", "null"])
