"""Running one contestant once, in a process of its own, on a given number of cores."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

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
    if who == "ours":
        return sys.executable
    home = ROOT / ".peers" / who
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *PEERS[who]], check=True)
        (home / "ready").touch()
    return home / "bin/python"


def case(who, name, **options):
    module = "ours" if who == "ours" else f"peer_{who}"
    return lambda: [_python(who), "-m", f"tests.benchmarks.{module}", name, json.dumps(options)]


def command(*words):
    return lambda: list(words)


def _start(words, cores, **variables):
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    return psutil.Popen(
        ["taskset", "--cpu-list", ",".join(map(str, allowed)), *map(str, words)],
        cwd=ROOT, env=os.environ | _QUIET | variables, text=True, stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )  # fmt: skip


def _finish(process):
    output = process.communicate()[0]
    if process.returncode:
        sys.exit(f"a benchmark failed:\n{output}")
    return output


def reported(words, cores):
    """The figure that a case prints."""
    return json.loads(_finish(_start(words(), cores)).splitlines()[-1])


def reported_by_two(words, cores):
    """The mean figure of two copies that run at once on the same cores."""
    with ThreadPoolExecutor() as pool:
        return sum(pool.map(reported, [words] * 2, [cores] * 2)) / 2


def wall_time(words, cores, **variables):
    words, start = words(), time.perf_counter()
    _finish(_start(words, cores, **variables))
    return time.perf_counter() - start


def cold_wall_time(words, cores):
    with tempfile.TemporaryDirectory() as empty:
        return wall_time(words, cores, NUMBA_CACHE_DIR=empty)


def memory_trace(words, cores, name=""):
    """Seconds, and the resident bytes over time of the process whose command line holds `name`."""
    start, trace = time.perf_counter(), []
    process = _start(words(), cores)
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(_finish, process)
        while not finished.done():
            with suppress(psutil.Error):
                family = process.children(recursive=True) if name else [process]
                trace += [p.memory_info().rss for p in family if name in " ".join(p.cmdline())]
            time.sleep(0.5 if name else 0.02)
        finished.result()
    return time.perf_counter() - start, trace
