from tests.ray_fixture import private_ray  # noqa: F401
