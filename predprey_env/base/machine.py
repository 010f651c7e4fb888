"""What this machine can give."""

import os

from predprey_env.base.errors import InputError

_ALWAYS_FITS = 2**27


def usable_cores() -> int:
    """The cores open to this process. OMP_NUM_THREADS, which Ray sets per worker, lowers it."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def require_memory(size: float, purpose: str) -> None:
    """Refuse a need of `size` bytes that this machine cannot meet, before it is allocated."""
    if size < _ALWAYS_FITS:
        return
    import psutil

    total = psutil.virtual_memory().total
    if size > total:
        raise InputError(
            f"{purpose} would need about {size / 1e9:,.1f} GB of memory; "
            f"this machine has {total / 1e9:,.1f} GB"
        )


def on_cluster() -> bool:
    """Whether RAY_ADDRESS, which `ray job submit` also sets, names a cluster to work on."""
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")
