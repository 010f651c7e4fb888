"""Joining a Ray cluster, or starting a private Ray that stays on this machine."""

import logging
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partialmethod
from unittest import mock

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._private.parameter import RayParams

from predprey_env.base.errors import InputError, RunError
from predprey_env.base.machine import granted_cores, on_cluster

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
        _start_private(num_cpus or granted_cores())
    if callable(on_terminate) and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_terminate)  # Ray put a crash report in its place.
    return True


def _join_cluster() -> None:
    address = os.environ["RAY_ADDRESS"]
    if "://" in address:
        # Ray Client, at ray://, shows neither a cluster's autoscaler nor a node of the caller's.
        raise InputError(
            f"RAY_ADDRESS={address} is a dashboard's or Ray Client's address. Submit the command "
            "with `ray job submit`, or run it on a node with the head's own HOST:PORT"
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
        # Any free port. For its usual one, the agent waits four seconds if another Ray has it.
        mock.patch.object(
            RayParams, "__init__", partialmethod(RayParams.__init__, dashboard_agent_listen_port=0)
        ),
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
