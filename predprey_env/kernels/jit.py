"""How every kernel is compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from predprey_env.base.machine import without_collecting

# Numba notices only edits to a kernel's own file. Naming each cache after this folder's contents
# keeps an upgrade from running stale copies of the building blocks compiled into other kernels.
_STAMP = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))

# No fastmath: a world's arithmetic must not depend on its place in the batch.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    function.__qualname__ += f"_{_STAMP:x}"
    try:
        dispatcher = numba.njit(function, cache=True, **_OPTIONS, **options)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        dispatcher = numba.njit(function, **_OPTIONS, **options)
    dispatcher.compile = without_collecting()(dispatcher.compile)
    return dispatcher


def kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls."""
    return _cached(function)


def bare_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that makes no array. With no references to count, it compiles and runs faster."""
    return _cached(function, _nrt=False)


def threaded_kernel(function: Callable[..., Any]) -> Any:
    """A function that Python calls, whose `prange` loops use numba's threads."""
    return _cached(function, parallel=True)


def routine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call."""
    return numba.njit(function, _nrt=True, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """A routine that is always inlined and counts no references, so that loops can vectorise."""
    return numba.njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
