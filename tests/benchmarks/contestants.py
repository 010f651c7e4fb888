"""A contestant runs once, in a process of its own, on a given number of cores.

Calling one gives a tuple: its seconds, and for some their memory. Equal ones compare equal.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.benchmarks.timing import MARK

ROOT = Path(__file__).parents[2]
PREDPREY = Path(sys.executable).parent / "predprey"

PEERS = {
    "mpe2": ["mpe2==1.2.0"],
    "jax": ["jaxmarl==0.2.0", "jax==0.10.2", "optax==0.2.9"],
    "benchmarl": ["torch==2.13.0", "benchmarl==1.5.2", "vmas==1.5.2"],
}
_QUIET = {
    "JAX_PLATFORMS": "cpu", "SDL_VIDEODRIVER": "dummy", "TQDM_DISABLE": "1",
    "WANDB_MODE": "disabled", "DO_NOT_TRACK": "1",
}  # fmt: skip


def _python(who):
    if who not in PEERS:
        return sys.executable
    home = ROOT / ".peers" / who
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *PEERS[who]], check=True)
        (home / "ready").touch()
    return home / "bin/python"


def _start(words, cores, folder=ROOT, **variables):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    return psutil.Popen(
        ["taskset", "--cpu-list", ",".join(map(str, allowed)), *map(str, words)],
        cwd=folder, env=os.environ | _QUIET | {"PYTHONPATH": str(ROOT)} | variables, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip


def _finish(process):
    output = process.communicate()[0]
    if process.returncode:
        sys.exit(f"a benchmark failed:\n{output}")
    return output


@dataclass(frozen=True)
class Case:
    """The seconds that a function in `ours_WHO.py` or `peer_WHO.py` reports, times `scale`.

    Several `copies` run at once on the same cores, and give their mean.
    """

    who: str
    name: str
    cores: int
    options: str = "{}"
    scale: float = 1
    copies: int = 1

    def words(self):
        module = f"tests.benchmarks.{'peer' if self.who in PEERS else 'ours'}_{self.who}"
        return [_python(self.who), "-m", module, self.name, self.options]

    def __call__(self):
        processes = [_start(self.words(), self.cores) for _ in range(self.copies)]
        figures = [float(_finish(each).rpartition(MARK)[2].split()[0]) for each in processes]
        return (self.scale * sum(figures) / self.copies,)


def case(who, name, cores, **options):
    return Case(who, name, cores, json.dumps(options, sort_keys=True))


@dataclass(frozen=True)
class Process:
    """A whole process on two cores, in a new folder that holds `files`, as (name, text).

    `cold` gives it an empty numba cache. `with_memory` adds the peaks of its largest process's
    resident size, and of the sum of all its processes' proportional sizes.
    """

    command: tuple | Case
    cold: bool = False
    with_memory: bool = False
    files: tuple = ()

    def __call__(self):
        words = self.command.words() if isinstance(self.command, Case) else self.command
        with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
            for name, text in self.files:
                Path(folder, name).write_text(text, encoding="utf-8")
            variables = {"NUMBA_CACHE_DIR": f"{folder}/numba"} if self.cold else {}
            start = time.perf_counter()
            process = _start(words, 2, folder, **variables)
            peaks = pool.submit(_peaks, process) if self.with_memory else None
            _finish(process)
            return time.perf_counter() - start, *(peaks.result() if peaks else ())


def _peaks(process):
    start, largest, total = time.monotonic(), 0, 0
    while process.is_running():
        with suppress(psutil.Error):
            sizes = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
            largest = max(largest, *(size.rss for size in sizes))
            total = max(total, sum(size.pss for size in sizes))
        # Reading the sizes takes time from the contestant, so a long one is read less often.
        time.sleep(min(3, 0.05 + 0.1 * (time.monotonic() - start)))
    return largest, total
