"""Names as people type them."""

import sys
from dataclasses import replace

import numpy as np
import pytest

from predprey_env import load_policy
from predprey_env.base.errors import InputError
from predprey_env.policies.lineup import line_up
from predprey_env.policies.model import load_model, shipped_models
from tests.policies.models import random_model

SOURCE = """
import numpy as np

class Rightward:
    def __call__(self, observations):
        return np.tile([1.0, 0.0], (len(observations), 1))

class Needy:
    def __init__(self, gain): ...

number = 3
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder, with two shipped models elsewhere and imports undone afterwards."""
    for name in "model_2", "model_10":
        random_model().save(tmp_path / "baselines" / f"{name}.safetensors")
    monkeypatch.setattr("predprey_env.policies.model.shipped_folder", tmp_path.joinpath)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path / "work"
    for name in "my_module", "my_package", "my_sibling":
        sys.modules.pop(name, None)


def seated(predators, prey="still", **options):
    return [policy.name for policy in line_up(predators, prey, options).policies]


def test_case_and_spaces_do_not_matter():
    assert seated("Chaser, chaser ,INTERCEPTOR", " Model_2 : PREY_0") == [
        "chaser",
        "chaser",
        "interceptor",
        "model_2:prey_0",
    ]


def test_a_team_may_be_longer_than_a_file_name():
    assert seated(",".join(["interceptor"] * 30), num_predators=30)[:-1] == ["interceptor"] * 30


def test_shipped_models_are_listed_in_natural_order():
    assert list(shipped_models()) == ["model_2", "model_10"]


@pytest.mark.parametrize("run", ["my runs/first try", "12:30:05", "résultats/模型", "a, b", "x.py"])
@pytest.mark.parametrize("suffix", ["", "/", "/model.safetensors"])
def test_paths_may_hold_spaces_colons_accents_and_commas(folder, run, suffix):
    random_model().save(folder / run / "model.safetensors")
    name = run + suffix
    expected = [f"{name}:{agent}" for agent in random_model().actors]
    assert seated(name, f"{name}:prey_0") == seated(expected[:3], name) == expected
    if "," not in run:
        assert seated(", ".join(expected[:3]), name) == expected


def test_a_whole_model_takes_its_own_seats_whatever_the_order_in_its_file():
    model = random_model()
    replace(model, actors=dict(reversed(model.actors.items()))).save("m")
    assert seated("m", "m") == ["m:predator_0", "m:predator_1", "m:predator_2", "m:prey_0"]


def test_a_model_that_lacks_a_seat_says_which():
    model = random_model()
    replace(model, actors={"prey_0": model.actors["prey_0"]}).save("m")
    with pytest.raises(InputError, match="m has no agent 'predator_0'"):
        seated("m", "m")


def test_a_folder_stands_for_its_only_model(folder):
    (folder / "out").mkdir()
    with pytest.raises(InputError, match="training may not have finished"):
        load_model("out")
    random_model(dt=0.5).save("out/first/model.safetensors")
    assert load_model("out").task.dt == 0.5
    random_model().save("out/second/model.safetensors")
    with pytest.raises(InputError, match="several models; name one of out/first, out/second"):
        load_model("out")


def test_a_run_folder_named_like_a_shipped_model_is_never_taken_for_it():
    random_model(dt=0.5).save("model_2/model.safetensors")
    with pytest.raises(InputError, match=r"Write \./model_2 for yours"):
        load_model("model_2")
    assert load_model("./model_2").task.dt == 0.5


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("my_module.py", "my_module:Rightward"),
        ("my_package/__init__.py", "my_package:Rightward"),
        ("my_module.py", "my_module.py:Rightward"),
        ("mes idées/v: 2.py", "mes idées/v: 2.py:Rightward"),
    ],
)
def test_a_class_is_found_by_module_or_by_file(folder, file, name):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(SOURCE)
    assert load_policy(name)(np.zeros(12)).tolist() == [1, 0]


def test_a_file_can_import_the_files_beside_it(tmp_path):
    (tmp_path / "my_sibling.py").write_text(SOURCE)
    (tmp_path / "main.py").write_text("from my_sibling import Rightward")
    assert load_policy(f"{tmp_path}/main.py:Rightward")(np.zeros(12)).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("chasr", "unknown policy 'chasr'; did you mean 'chaser'"),
        ("", "unknown policy ''"),
        ("~nobody_here", "unknown policy"),
        ("model_2", "a whole model; name one agent"),
        ("model_2:predator_3", "no agent 'predator_3'"),
        ("model_2:predator", "no agent 'predator'"),
        ("modle_2:prey_0", "did you mean 'model_2'"),
        ("~nobody_here/run:prey_0", "no model file"),
        ("x" * 300 + ":prey_0", "no model file"),
        ("no_such_module:Policy", "No module named 'no_such_module'"),
        ("missing.py:Policy", "No such file"),
        ("my_module:Leftward", "has no attribute 'Leftward'"),
        ("my_module.py:Leftward", "has no attribute 'Leftward'"),
        ("my_module:number", "must be a name or a callable, got 3"),
        ("my_module:Needy", "Needy must take no arguments"),
        ("rllib:run", "as in 'rllib:run:MODULE_ID'"),
        ("broken.py:Policy", "line 1"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_name_is_explained(folder, name, message):
    (folder / "my_module.py").write_text(SOURCE)
    (folder / "broken.py").write_text("def")
    with pytest.raises(InputError, match=message):
        load_policy(name)


@pytest.mark.parametrize("file", ["model_2/model_1/model.safetensors", "model_2"])
def test_nothing_else_of_the_users_is_taken_for_a_shipped_model(file):
    random_model().save(file)
    with pytest.raises(InputError, match="both a shipped model and one of yours"):
        seated("model_2")


def test_a_run_folder_is_not_taken_for_a_scripted_policy():
    random_model().save("random/model.safetensors")
    with pytest.raises(InputError, match="both a scripted policy and a model of yours"):
        seated("model_2", "random")
    assert seated("model_2", "./random")[-1] == "./random:prey_0"
