import pytest


@pytest.fixture(scope="session")
def private_ray():
    """One Ray for the whole session, with room for remote runners whatever the machine."""
    import ray

    from predprey_env.rllib import start_ray

    start_ray(num_cpus=4)
    yield
    ray.shutdown()
