"""What this machine, or the container or batch job on it, can give."""

import gc
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from predprey_env.base.errors import InputError

_ALWAYS_FITS = 2**27


def _control_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's cgroups, of either version, and of those that contain them."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            group = Path(path.lstrip("/"))
            for each in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controllers / each


@cache
def quotas(root: Path = Path("/")) -> tuple[float, float]:
    """The cores and the bytes that this process is held to. Either may be infinite."""
    cores, memory = [math.inf], [math.inf]
    for group in _control_groups(root):
        # No limit is written as "max" or as -1.
        for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / f).read_text() for f in files).split())
                cores.append(math.ceil(quota / period) if quota > 0 else math.inf)
        for file in "memory.max", "memory.limit_in_bytes":
            with suppress(OSError, ValueError):
                memory.append(int((group / file).read_text()))
    return min(cores), min(memory)


def granted_cores() -> int:
    """The cores open to this process and those that it starts."""
    affinity = getattr(os, "sched_getaffinity", None)
    return int(min(len(affinity(0)) if affinity else os.cpu_count() or 1, quotas()[0]))


def usable_cores() -> int:
    """The cores for one process's threads. OMP_NUM_THREADS, which Ray sets too, lowers it."""
    cores, limit = granted_cores(), os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def require_memory(size: float, purpose: str) -> None:
    """Refuse a need of `size` bytes that this machine cannot meet, before it is allocated."""
    if size < _ALWAYS_FITS:
        return
    import psutil

    limits = {
        "this machine has": psutil.virtual_memory().total,
        "this container or job is limited to": quotas()[1],
    }
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        used = process.memory_info()
        for flag, kind, taken in (
            ("-v", psutil.RLIMIT_AS, used.vms),
            ("-d", psutil.RLIMIT_DATA, used.data),
        ):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits[f"ulimit {flag} leaves"] = limit - taken
    tightest = min(limits, key=limits.__getitem__)
    if size > limits[tightest]:
        raise InputError(
            f"{purpose} would need about {size / 1e9:,.1f} GB of memory; "
            f"{tightest} {limits[tightest] / 1e9:,.1f} GB"
        )


@contextmanager
def without_collecting() -> Iterator[None]:
    """Compiling and importing make many lasting objects, and spend a sixth of their time on
    searching them for garbage."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()


def on_cluster() -> bool:
    """Whether RAY_ADDRESS, which `ray job submit` also sets, names a cluster to work on."""
    return os.environ.get("RAY_ADDRESS", "local") not in ("", "local")
