"""RLlib's standard episode metrics, from whole batches at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ray.rllib.utils import metrics as names
from ray.rllib.utils.metrics.metrics_logger import MetricsLogger

from predprey_env.evaluation.table import seat_hits
from predprey_env.rllib.batches import EpisodeBatch


def log_count(logger: Any, key: tuple[str, ...], count: int, *detail: str) -> None:
    """Log a count for this iteration, and its `_lifetime` twin."""
    logger.log_value((*key, *detail), count, reduce="sum")
    logger.log_value((*key[:-1], f"{key[-1]}_lifetime", *detail), count, reduce="lifetime_sum")


def episode_metrics(batches: Sequence[EpisodeBatch], agents: Sequence[str]) -> dict[str, Any]:
    """Stats for RLlib to aggregate. Means, minima and maxima are over exactly these episodes."""
    logger = MetricsLogger(root=False)
    returns = np.concatenate([batch.returns for batch in batches], axis=1)
    agent_lengths = np.concatenate([batch.agent_lengths for batch in batches], axis=1)
    lengths = np.concatenate([batch.lengths for batch in batches])

    def log(value: Any, *key: str, reduce: str = "mean") -> None:
        logger.log_value(key, float(value), reduce=reduce, window=1)

    log_count(logger, (names.NUM_ENV_STEPS_SAMPLED,), int(lengths.sum()))
    log_count(logger, (names.NUM_EPISODES,), len(lengths))
    for name, values in ("episode_return", returns.sum(axis=0)), ("episode_len", lengths):
        for reduce in ("mean", "min", "max"):
            log(getattr(values, reduce)(), f"{name}_{reduce}", reduce=reduce)
    for agent, earned, steps in zip(agents, returns, agent_lengths, strict=True):
        log(earned.mean(), names.EPISODE_AGENT_RETURN_MEAN, agent)
        log_count(logger, (names.NUM_AGENT_STEPS_SAMPLED,), int(steps.sum()), agent)
    # Each hit is counted once for its predator and once for its prey.
    counted = [seat_hits(b.counts).sum(axis=0) / 2 for b in batches if b.counts is not None]
    if counted:
        log((hits := np.concatenate(counted)).mean(), "hits_mean")

    policies = list(dict.fromkeys(p for batch in batches for p in batch.roster.policies))
    places = np.concatenate(
        [np.array(list(map(policies.index, b.roster.policies)))[b.roster.places] for b in batches],
        axis=1,
    )
    for index, policy in enumerate(policies):
        held = places == index
        played = held.any(axis=0)
        # As in RLlib, a module's return is the sum over its seats.
        log(returns[held].sum() / played.sum(), names.EPISODE_MODULE_RETURN_MEAN, policy)
        log_count(logger, (names.NUM_MODULE_STEPS_SAMPLED,), int(agent_lengths[held].sum()), policy)
        if counted:
            log(hits[played].mean(), "module_hits_mean", policy)
    return dict(logger.reduce())
