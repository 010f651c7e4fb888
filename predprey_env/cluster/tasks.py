"""Running functions as Ray tasks."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from predprey_env.base.errors import PredPreyError, RunError
from predprey_env.cluster.resources import Bundles, require_resources
from predprey_env.cluster.startup import ray_session

_POLL_SECONDS = 2
# How long a cluster that has become too small gets to replace its lost nodes.
_GRACE_SECONDS = 120


@dataclass(frozen=True)
class Call:
    """The function gets the first of `bundles`, and the actors that it starts get the rest."""

    function: Callable[..., Any]
    arguments: Sequence[Any]
    bundles: Bundles = ({"CPU": 1},)


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _outcome(reference: Any) -> Any:
    """A task's value or its error. Our own errors arrive as themselves, without Ray's traceback."""
    try:
        return ray.get(reference)
    except RayTaskError as error:
        return error.cause if isinstance(error.cause, PredPreyError | OSError) else error
    except RayError as error:
        return RunError(f"Ray gave up on a task: {error}")


def spread(
    function: Callable[..., Any], argument_lists: Sequence[Sequence[Any]]
) -> Iterator[tuple[int, Any]]:
    """Call a function once per list. Yields (index, result) as calls finish, until one fails."""
    with closing(outcomes([Call(function, each) for each in argument_lists])) as finished:
        for index, outcome in finished:
            if isinstance(outcome, Exception):
                raise outcome
            yield index, outcome


def outcomes(calls: Sequence[Call]) -> Generator[tuple[int, Any], None, None]:
    """Yields (index, result or error) as calls finish.

    Ray places the calls, and repeats one whose process or node dies.
    """
    if not calls:
        return
    with ray_session():
        _require_room(calls, "this run")
        task = ray.remote(_call).options
        pending, groups = {}, {}
        try:
            for index, call in enumerate(calls):
                strategy: Any = "SPREAD"
                if len(call.bundles) > 1:
                    groups[index] = ray.util.placement_group([dict(b) for b in call.bundles])
                    strategy = PlacementGroupSchedulingStrategy(groups[index], 0, True)
                placed = task(
                    name=call.function.__name__,
                    num_cpus=call.bundles[0]["CPU"],
                    num_gpus=call.bundles[0].get("GPU", 0),
                    memory=call.bundles[0].get("memory") or None,
                    scheduling_strategy=strategy,
                )
                pending[placed.remote(call.function, *call.arguments)] = index
            while pending:
                reference = _next_finished(list(pending), [calls[i] for i in pending.values()])
                index = pending.pop(reference)
                if index in groups:
                    ray.util.remove_placement_group(groups.pop(index))
                yield index, _outcome(reference)
        finally:
            for reference in pending:
                ray.cancel(reference, force=True)
            for group in groups.values():
                ray.util.remove_placement_group(group)


def _require_room(calls: Sequence[Call], purpose: str) -> None:
    for bundles in {repr(call.bundles): call.bundles for call in calls}.values():
        require_resources(bundles, purpose)


def _next_finished(references: list[Any], calls: Sequence[Call]) -> Any:
    last_fitted = time.monotonic()
    while not (ready := ray.wait(references, timeout=_POLL_SECONDS)[0]):
        try:
            _require_room(calls, "after losing nodes, this run")
            last_fitted = time.monotonic()
        except RunError:
            if time.monotonic() > last_fitted + _GRACE_SECONDS:
                raise
    return ready[0]
