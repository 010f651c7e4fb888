"""Compiling in a second process, since numba compiles on one thread at a time.

The result comes back through the cache. If that process fails, this one compiles as usual.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

from predprey_env.base.machine import usable_cores


def compile_elsewhere(kernel: Any, module: str) -> subprocess.Popen[bytes] | None:
    """Run a module that calls the kernel, unless that is cached or there is no core to spare."""
    function, folder = kernel.py_func, kernel.stats.cache_path
    index = f"{function.__module__.rpartition('.')[2]}.{function.__qualname__}-*.nbi"
    if not folder or any(Path(folder).glob(index)) or usable_cores() == 1:
        return None
    # -P keeps the user's files, in the current folder, from hiding any library.
    return subprocess.Popen([sys.executable, "-P", "-m", module], stderr=subprocess.DEVNULL)
