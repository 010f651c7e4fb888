"""A checkpoint that release 0.1.0 saved, with its models of then and of two iterations on."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from ray.rllib.algorithms.algorithm import Algorithm

import predprey_env
from predprey_env.policies.model import load_model
from tests.rllib.configs import trained


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("first_checkpoint.zip"), tmp_path)
    return tmp_path


@pytest.mark.usefixtures("private_ray")
def test_it_restores_and_trains_on_as_it_would_have(folder):
    algorithm = trained(Algorithm.from_checkpoint(folder / "checkpoint"), 2)
    found, expected = algorithm.export_model(), load_model(folder / "two_iterations_on.safetensors")
    algorithm.stop()
    assert list(found.actors) == ["predator_1", "predator_2", "prey_0"]
    for agent, actor in expected.actors.items():
        np.testing.assert_allclose(found.actors[agent].parameters, actor.parameters, atol=1e-5)


def test_its_modules_take_seats_on_their_own_task(folder):
    prey = f"rllib:{folder / 'checkpoint'}:prey_0"
    expected = predprey_env.evaluate(["chaser"] * 3, folder / "saved.safetensors", 5, 100)
    assert predprey_env.evaluate(["chaser"] * 3, prey, 5, 100).equals(expected)
