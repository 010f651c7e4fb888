"""Running the real `predprey` command, and watching what it does."""

import subprocess
import sys
import time
from pathlib import Path

import psutil

PREDPREY = str(Path(sys.executable).parent / "predprey")

# Thirty iterations of little work, with a checkpoint after each.
TINY = """
[training]
episodes = 12_000
num_steps_sampled_before_learning_starts = 1000
steps_per_update = 2000
train_batch_size = 64
replay_capacity = 25_000

[evaluation]
episodes = 20
steps = 50

[resources]
checkpoint_seconds = 0
"""


def run(*arguments, **options):
    command = [PREDPREY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.002)
    return value


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
