import os
from unittest import mock

import pytest
import ray

from predprey_env.base.errors import InputError
from predprey_env.cluster.proxies import served
from predprey_env.cluster.resources import with_memory
from predprey_env.cluster.startup import connect
from predprey_env.cluster.tasks import Call, outcomes, spread


@pytest.fixture
def no_ray(monkeypatch):
    """Stands in for `ray.init`."""
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("ray._raylet.Config", mock.Mock())
    monkeypatch.setattr("ray.init", init := mock.Mock())
    return init


@pytest.mark.parametrize("address", ["ray://127.0.0.1:10001", "http://127.0.0.1:8265"])
def test_an_address_that_is_not_a_heads_own_is_refused(no_ray, monkeypatch, address):
    monkeypatch.setenv("RAY_ADDRESS", address)
    with pytest.raises(InputError, match="Submit the command with `ray job submit`"):
        connect()
    no_ray.assert_not_called()


def test_omp_num_threads_takes_no_cores_from_a_private_ray(no_ray, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(2), raising=False)
    monkeypatch.setattr("predprey_env.base.machine.quotas", lambda: (8, 1e12))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    connect()
    assert no_ray.call_args.kwargs["num_cpus"] == 2


@pytest.mark.usefixtures("private_ray")
def test_a_served_object_works_in_the_process_that_has_the_credentials(monkeypatch):
    monkeypatch.setenv("SET_AFTER_RAY_STARTED", "secret")

    def look(far_os):
        return far_os.getenv("SET_AFTER_RAY_STARTED"), far_os.getpid()

    with served(os) as (far_os,):
        assert list(spread(look, [(far_os,)])) == [(0, ("secret", os.getpid()))]
        with pytest.raises(FileNotFoundError):
            list(spread(lambda far_os: far_os.stat("no such file"), [(far_os,)]))


@pytest.mark.usefixtures("private_ray")
def test_a_failed_call_loses_no_other_and_each_holds_its_memory():
    def reserved(fail):
        if fail:
            raise InputError("no")
        return ray.get_runtime_context().get_assigned_resources()["memory"]

    sizes = {1e8: False, 2e8: True, 1e18: False}
    calls = [Call(reserved, [fail], [with_memory({"CPU": 1}, s)]) for s, fail in sizes.items()]
    found = dict(outcomes(calls))
    assert (found[0], repr(found[1])) == (1e8, "InputError('no')")
    assert found[2] == ray.cluster_resources()["memory"]
