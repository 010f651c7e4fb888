"""Running functions as Ray tasks, and letting them reach objects on the driver's machine."""

import pkgutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from predprey_env.base.errors import PredPreyError, RunError
from predprey_env.cluster.startup import ray_session, require_resources

_POLL_SECONDS = 0.5
# How long a cluster that has become too small gets to replace its lost nodes.
_GRACE_SECONDS = 120


def _call(function: Callable[..., Any] | str, *arguments: Any) -> Any:
    return (pkgutil.resolve_name(function) if isinstance(function, str) else function)(*arguments)


def _result(reference: Any) -> Any:
    """The value of a remote call. Our own errors arrive as themselves, without Ray's traceback."""
    try:
        # A task that waits in ray.get gives up its CPU, and Ray would start another task on it.
        return reference.future().result()
    except RayTaskError as error:
        if isinstance(error.cause, PredPreyError | OSError):
            raise error.cause from None
        raise
    except RayError as error:
        raise RunError(f"Ray gave up on a task: {error}") from None


def spread(
    function: Callable[..., Any] | str,
    argument_lists: Sequence[Sequence[Any]],
    bundles: Sequence[Mapping[str, float]] = ({"CPU": 1},),
    while_waiting: Callable[[], None] = lambda: None,
) -> Iterator[tuple[int, Any]]:
    """Call a function, or `module:name`, once per list. Yields (index, result) as calls finish.

    A call gets the first of `bundles`, and the actors that it starts get the rest. Ray places the
    calls, and repeats one whose process or node dies.
    """
    with ray_session():
        require_resources(bundles, "this run")
        task = ray.remote(_call).options
        pending, groups = {}, {}
        try:
            for index, arguments in enumerate(argument_lists):
                strategy: Any = "SPREAD"
                if len(bundles) > 1:
                    groups[index] = ray.util.placement_group([dict(each) for each in bundles])
                    strategy = PlacementGroupSchedulingStrategy(groups[index], 0, True)
                placed = task(
                    name=getattr(function, "__name__", str(function).rpartition(":")[2]),
                    num_cpus=bundles[0]["CPU"],
                    num_gpus=bundles[0].get("GPU", 0),
                    scheduling_strategy=strategy,
                )
                pending[placed.remote(function, *arguments)] = index
            while pending:
                reference = _next_finished(list(pending), bundles, while_waiting)
                index = pending.pop(reference)
                if index in groups:
                    ray.util.remove_placement_group(groups.pop(index))
                yield index, _result(reference)
        finally:
            for reference in pending:
                ray.cancel(reference, force=True)
            for group in groups.values():
                ray.util.remove_placement_group(group)


def _next_finished(
    references: list[Any], bundles: Sequence[Mapping[str, float]], while_waiting: Callable[[], None]
) -> Any:
    last_fitted = time.monotonic()
    while not (ready := ray.wait(references, timeout=_POLL_SECONDS)[0]):
        while_waiting()
        try:
            require_resources(bundles, "after losing nodes, this run")
            last_fitted = time.monotonic()
        except RunError:
            if time.monotonic() > last_fitted + _GRACE_SECONDS:
                raise
    return ready[0]


class _Host:
    def __init__(self, objects: Sequence[Any]) -> None:
        self._objects = objects

    def call(self, index: int, method: str, *arguments: Any) -> Any:
        return getattr(self._objects[index], method)(*arguments)


class _Proxy:
    def __init__(self, host: Any, index: int) -> None:
        self._host, self._index = host, index

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        return _result(self._host.call.remote(self._index, method, *arguments))


@contextmanager
def served(*objects: Any) -> Iterator[list[Any]]:
    """Stand-ins whose methods run on copies kept on this node, since nodes share no disk."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    host = ray.remote(_Host).options(num_cpus=0, scheduling_strategy=here).remote(objects)
    try:
        yield [_Proxy(host, index) for index in range(len(objects))]
    finally:
        ray.kill(host)
