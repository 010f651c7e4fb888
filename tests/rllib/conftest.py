import pytest

from tests.ray_fixture import private_ray  # noqa: F401


@pytest.fixture
def build(private_ray):  # noqa: F811
    """Builds algorithms, and stops them after the test."""
    built = []

    def build(config):
        built.append(config.build_algo())
        return built[-1]

    yield build
    for algorithm in built:
        algorithm.stop()
