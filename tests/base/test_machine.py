import math
import subprocess
import sys

import pytest

from predprey_env.base.errors import InputError
from predprey_env.base.machine import granted_cores, quotas, require_memory, usable_cores


@pytest.mark.parametrize(("limit", "cores"), [("3", 3), ("99", 8), ("0", 1), ("", 8), ("4,2", 8)])
def test_omp_num_threads_lowers_the_usable_cores(monkeypatch, limit, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr("predprey_env.base.machine.quotas", lambda: (math.inf, math.inf))
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert (usable_cores(), granted_cores()) == (cores, 8)


def test_only_a_need_beyond_the_machine_is_refused_with_its_estimate():
    require_memory(5e8, "a buffer")
    with pytest.raises(InputError, match=r"a buffer would need about 2,000,000\.0 GB"):
        require_memory(2e15, "a buffer")


@pytest.mark.parametrize(
    ("groups", "files", "found"),
    [
        ("0::/", {"cpu.max": "150000 100000\n", "memory.max": "4096\n"}, (2, 4096)),
        ("0::/", {"cpu.max": "max 100000\n", "memory.max": "max\n"}, (math.inf, math.inf)),
        ("0::/job/step", {"job/memory.max": "7", "job/step/memory.max": "9"}, (math.inf, 7)),
        (
            "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": "300000\n",
                "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
                "memory/memory.limit_in_bytes": "8192\n",
            },
            (3, 8192),
        ),
        (
            "1:cpu:/",
            {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"},
            (math.inf, math.inf),
        ),
    ],
)
def test_the_quotas_of_containers_and_batch_jobs_are_read(tmp_path, groups, files, found):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert quotas(tmp_path) == found


def test_quotas_count(monkeypatch):
    monkeypatch.setattr("predprey_env.base.machine.quotas", lambda: (1, 3e8))
    assert usable_cores() == granted_cores() == 1
    with pytest.raises(InputError, match=r"0\.4 GB of memory; this container .* to 0\.3 GB"):
        require_memory(4e8, "a buffer")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_batch_beyond_ulimit_is_refused_with_the_reason():
    script = "import predprey_env; predprey_env.BatchEnv(20_000_000)"
    command = ["sh", "-c", 'ulimit -v 4500000; exec "$@"', "sh", sys.executable, "-c", script]
    last_line = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "InputError: 20,000,000 worlds would need about" in last_line
