import pytest

from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory, usable_cores


@pytest.mark.parametrize(("limit", "cores"), [("3", 3), ("99", 8), ("0", 1), ("", 8), ("4,2", 8)])
def test_omp_num_threads_lowers_the_usable_cores(monkeypatch, limit, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    assert usable_cores() == cores


def test_only_a_need_beyond_the_machine_is_refused_with_its_estimate():
    require_memory(5e8, "a buffer")
    with pytest.raises(InputError, match=r"a buffer would need about 2,000,000\.0 GB"):
        require_memory(2e15, "a buffer")
