"""Sharing numbered episodes out among an algorithm's runners, whichever of them are alive."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from ray.rllib.core import COMPONENT_RL_MODULE

from predprey_env.base.errors import PredPreyError, RunError
from predprey_env.rllib.batches import EpisodeBatch, Request

_POLL_SECONDS = 0.5


def _play_share(runner: Any, weights: Any, shares: Mapping[int, Request]) -> tuple[range, Any]:
    # The weights travel with the request, because RLlib's own sync does not wait to arrive.
    runner.set_state({COMPONENT_RL_MODULE: weights})
    share = shares[runner.worker_index]
    try:
        return share.episodes, runner.play(share)
    except PredPreyError as error:
        return (
            share.episodes,
            error,
        )  # Raised here, it would only restart the runner, to fail again.


def play_episodes(algorithm: Any, group: Any, weights: Any, request: Request) -> list[EpisodeBatch]:
    """Play every one of the episodes, or fail. The share of a runner that dies goes to another."""
    if not group.num_remote_env_runners():
        group.local_env_runner.set_state({COMPONENT_RL_MODULE: weights})
        return list(group.local_env_runner.play(request))
    count = len(request.episodes)
    size = -(-count // group.num_remote_env_runners())
    waiting = [request[first : first + size] for first in range(0, count, size)]
    batches: list[EpisodeBatch] = []
    config, failures = algorithm.config, 0
    while waiting:
        shares = dict(zip(_living_runners(algorithm, group), waiting, strict=False))
        results = group.foreach_env_runner(
            partial(_play_share, weights=weights, shares=shares),
            local_env_runner=False,
            remote_worker_ids=list(shares),
        )
        for episodes, result in results:
            if isinstance(result, PredPreyError):
                raise result
            waiting = [share for share in waiting if share.episodes != episodes]
            batches += result
        failures += not results
        if failures > config.num_consecutive_env_runner_failures_tolerance:
            raise RunError(f"the env runners failed {failures} times on the same episodes")
    return sorted(batches, key=lambda batch: batch.episodes.start)


def _living_runners(algorithm: Any, group: Any) -> list[int]:
    """The healthy runners. If there is none, wait for RLlib to restart one, if it is going to."""
    config = algorithm.config
    patience = config.env_runner_restore_timeout_s if config.restart_failed_env_runners else 0
    deadline = time.monotonic() + patience
    while not group.healthy_env_runner_ids():
        if time.monotonic() >= deadline:
            raise RunError("every env runner has died, and none came back")
        time.sleep(_POLL_SECONDS)
        algorithm.restore_env_runners(group)
    return list(group.healthy_env_runner_ids())
