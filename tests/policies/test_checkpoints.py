"""A module of an RLlib algorithm plays on the task that it was trained on, by every route."""

import shutil

import pytest
from pandas.testing import assert_frame_equal
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations

from predprey_env import evaluate, to_model
from predprey_env.base.errors import InputError
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.lineup import line_up
from predprey_env.rllib import ENV_ID
from tests.ray_fixture import private_ray  # noqa: F401
from tests.rllib.configs import mapped, small
from tests.rllib.conftest import build  # noqa: F401


def hunters(config):
    return mapped(config, "hunter", "hunter", "hunter", "prey_0")


def stock_ppo():
    config = PPOConfig().environment(ENV_ID, env_config={"prey_max_speed": 0.8})
    config.rl_module(model_config={"fcnet_hiddens": [8]}).env_runners(num_env_runners=0)
    return hunters(config)


def table(prey, **options):
    return evaluate(["interceptor"] * 3, prey, 20, 100, **options)


@pytest.mark.parametrize("config", [stock_ppo, lambda: hunters(small(prey_max_speed=0.8))])
def test_a_module_brings_its_task_live_checkpointed_and_exported(build, tmp_path, config):  # noqa: F811
    algorithm = build(config())
    live, name = algorithm.get_module("prey_0"), f"rllib:{algorithm.save_to_path(tmp_path)}:prey_0"
    expected = table(live, prey_max_speed=0.8)
    assert_frame_equal(table(name), expected)
    assert_frame_equal(table(live), expected)
    moved = f"rllib:{shutil.copytree(tmp_path, tmp_path / 'moved')}"
    assert fingerprint(name) == fingerprint(f"{moved}:prey_0") != fingerprint(f"{moved}:hunter")
    assert to_model(prey=name).task.prey_max_speed == 0.8
    assert line_up(["chaser"] * 3, name, {}).files() == {tmp_path}
    with pytest.raises(InputError, match=r"trained with num_obstacles=0 \(this task has 1\)"):
        table(name, num_obstacles=1)


def test_a_module_that_needs_its_own_connector_is_refused(build, tmp_path):  # noqa: F811
    config = stock_ppo().env_runners(
        env_to_module_connector=lambda *_: FlattenObservations(multi_agent=True)
    )
    with pytest.raises(InputError, match="trained with its own env_to_module_connector"):
        table(f"rllib:{build(config).save_to_path(tmp_path)}:prey_0")
