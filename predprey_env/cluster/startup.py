"""Joining a Ray cluster, or starting a private Ray that stays on this machine."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from unittest import mock

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._private.state import state as cluster_state

from predprey_env.base.errors import InputError, RunError
from predprey_env.base.machine import on_cluster, usable_cores

# Weights, rounds of episodes and pieces of a checkpoint pass through it, never a whole buffer.
_OBJECT_STORE_BYTES = 500_000_000


def connect(num_cpus: int | None = None) -> bool:
    """Join the cluster at RAY_ADDRESS, or else start a private Ray. True unless one was running.

    A private Ray needs a token, listens on and contacts loopback only, and reports no usage.
    """
    if ray.is_initialized():
        return False
    on_terminate = signal.getsignal(signal.SIGTERM)
    if on_cluster():
        _join_cluster()
    else:
        _start_private(num_cpus or usable_cores())
    if callable(on_terminate) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray put a crash report in its place.
    return True


def _join_cluster() -> None:
    address = os.environ["RAY_ADDRESS"]
    if address.startswith("http"):
        raise InputError(
            f"RAY_ADDRESS={address} is a dashboard's address. Use it with `ray job submit`, "
            "or give the head's own HOST:PORT"
        )
    try:
        ray.init(logging_level=logging.ERROR)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise RunError(f"cannot join the Ray cluster at {address}: {error}") from None


def _start_private(num_cpus: int) -> None:
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"),
        # Ray frees objects once a second, by when a checkpoint has put hundreds of MB through it.
        "RAY_free_objects_period_milliseconds": "0",
        # Despite its name, this is Ray's switch for staying on loopback, on every system.
        ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",
    }
    with (
        mock.patch.dict(os.environ, settings),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Without a dashboard, this server's one job is usage statistics. Even with those off it
        # asks the clouds' metadata addresses where it is, and no setting stops that.
        mock.patch.object(Node, "start_api_server"),
    ):
        ray._raylet.Config.initialize("")  # Ray read its settings on import.
        ray.init(
            address="local",
            num_cpus=num_cpus,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
        )


@contextmanager
def ray_session() -> Iterator[None]:
    """Ray for the length of a block. One that was already running is left running."""
    started = connect()
    try:
        yield
    finally:
        if started:
            ray.shutdown()


def threads_each(jobs: int, other_cpus: int, most: int) -> int:
    """Threads for each of several jobs, so that together they fill the nodes and no more."""
    nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    fitting = (n for n in range(most, 1, -1) if sum(c // (n + other_cpus) for c in nodes) >= jobs)
    return next(fitting, 1)


def require_resources(bundles: Sequence[Mapping[str, float]], purpose: str) -> None:
    """Refuse, rather than wait for ever, if the cluster cannot hold these processes at once."""
    nodes = [dict(node["Resources"]) for node in ray.nodes() if node["Alive"]]
    autoscaler = cluster_state.get_cluster_config()
    for group in autoscaler.node_group_configs if autoscaler else ():
        count = len(bundles) if group.max_count < 0 else min(group.max_count, len(bundles))
        nodes += [dict(group.resources) for _ in range(count)]
    offered = "; ".join(f"{n.get('CPU', 0):g} CPU, {n.get('GPU', 0):g} GPU" for n in nodes)
    for bundle in sorted(bundles, key=lambda b: (b.get("GPU", 0), b.get("CPU", 0)), reverse=True):
        node = next((n for n in nodes if all(n.get(k, 0) >= v for k, v in bundle.items())), None)
        if node is None:
            cpus, gpus = (sum(each.get(kind, 0) for each in bundles) for kind in ("CPU", "GPU"))
            raise RunError(
                f"{purpose} needs {cpus:g} CPU and {gpus:g} GPU in {len(bundles)} process(es), "
                f"more than this Ray's nodes can ever give ({offered})"
            )
        node.update({kind: node.get(kind, 0) - amount for kind, amount in bundle.items()})
