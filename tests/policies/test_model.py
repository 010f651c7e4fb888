import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose
from safetensors import safe_open

from predprey_env import Task, load_policy
from predprey_env.base.errors import InputError
from predprey_env.policies.actor import Actor, ActorSpec
from predprey_env.policies.model import Model, load_model
from tests.policies.models import random_model

EXAMPLE = Path(__file__).with_name("format_1.safetensors")


@pytest.fixture
def path(tmp_path):
    random_model().save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, change):
    """Let `change(header, tensors)` edit a model file."""
    with safe_open(path, framework="numpy") as file:
        header = json.loads(file.metadata()["predprey_env"])
    tensors = safetensors.numpy.load(path.read_bytes())
    change(header, tensors)
    safetensors.numpy.save_file(tensors, path, {"predprey_env": json.dumps(header)})


def test_the_stored_example_of_format_1_still_acts_as_it_did():
    model = load_model(EXAMPLE)
    assert model.task == Task(num_predators=1, prey_max_speed=1.5)
    assert model.provenance == {"note": "an untrained example of format 1"}
    assert_allclose(
        model.policy("predator_0", deterministic=True)(np.linspace(-1, 1, 8)),
        [-0.014745, 0.024092],
        atol=1e-5,
    )
    assert_allclose(
        model.policy("prey_0")(np.linspace(-1, 1, 6)), [-0.470487, -0.546647], atol=1e-5
    )
    sampling = load_policy(f"{EXAMPLE}:predator_0", seed=0)
    assert_allclose(sampling(np.linspace(-1, 1, 8)), [-0.124356, -0.044739], atol=1e-5)


def test_saving_and_loading_change_nothing(path):
    loaded = load_model(path)
    assert loaded.to_bytes() == random_model().to_bytes() == path.read_bytes()
    assert np.array_equal(
        loaded.actors["prey_0"].parameters, random_model().actors["prey_0"].parameters
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, t: h.update(format_version=3, more=1), "version is 3.*newer predprey-env"),
        (lambda h, t: h.pop("task"), "task: is missing"),
        (lambda h, t: h["task"].update(dt=-1), "task: dt"),
        (lambda h, t: h["task"].update(num_obstacles=1), "does not fit the task"),
        (lambda h, t: h["task"].update(continuous_actions=False), "cannot act in Discrete"),
        (lambda h, t: h["actors"].update(wolf=h["actors"]["prey_0"]), "'wolf' does not fit"),
        (lambda h, t: h["actors"]["prey_0"].update(widths=[10, 10**12, 5]), "float32 of shape"),
        (lambda h, t: h["actors"]["prey_0"].update(widths=[10, 8]), "8 outputs"),
        (lambda h, t: h["actors"]["prey_0"].update(chooses_between=["chaser"]), "no scripted prey"),
        (lambda h, t: t.pop("prey_0.1.bias"), "not a whole predprey model"),
        (lambda h, t: t.update({"prey_0.1.bias": np.zeros(5)}), "prey_0.1.bias should be float32"),
        (lambda h, t: t["prey_0.0.weight"].put(3, np.nan), "prey_0.0.weight include NaN"),
        (lambda h, t: t["prey_0.1.bias"].put(0, np.inf), "NaN or infinity"),
    ],
)
def test_a_damaged_model_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(InputError, match=rf"model\.safetensors.*{message}"):
        load_model(path)


def test_a_file_cut_off_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in [*range(10), *range(10, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="not a whole predprey model"):
            load_model(path)


def test_a_file_whose_end_is_zeros_is_refused(path):
    whole = load_model("model_1").to_bytes()
    path.write_bytes(whole[:-30_000] + bytes(30_000))
    with pytest.raises(InputError, match="do not match its checksum"):
        load_model(path)


def test_a_foreign_safetensors_file_is_refused(path):
    safetensors.numpy.save_file({"weight": np.zeros(3)}, path, {"format": "pt"})
    with pytest.raises(InputError, match="not a predprey model"):
        load_model(path)


def test_a_pickle_is_refused_unopened(path):
    marker = path.with_name("unpickled")

    class Marking:
        def __reduce__(self):
            return Path.touch, (marker,)

    path.write_bytes(pickle.dumps(Marking()))
    with pytest.raises(InputError, match="not a whole predprey model"):
        load_model(path.parent)
    assert not marker.exists()


@pytest.mark.parametrize("field", [{"head": "named:Policy"}, {"chooses_between": ["named:Policy"]}])
def test_nothing_that_a_file_names_is_imported(path, monkeypatch, field):
    path.with_name("named.py").write_text("class Policy: ...")
    monkeypatch.syspath_prepend(path.parent)
    rewrite(path, lambda header, _: header["actors"]["prey_0"].update(field))
    with pytest.raises(InputError, match="named:Policy"):
        load_policy(f"{path}:prey_0")
    assert "named" not in sys.modules


def switcher(parameters, *options, **spec):
    spec = ActorSpec(widths=(12, 2), head="choice", chooses_between=options, **spec)
    return Model("switcher", Task(), {"predator_0": Actor(spec, np.float32(parameters))})


def test_a_saved_switcher_follows_the_script_that_it_chooses(path):
    # The Interceptor's logit is the predator's own vx.
    switcher(np.eye(26)[12], "chaser", "interceptor", deterministic=True).save(path)
    seen = np.random.default_rng(0).normal(size=(50, 12))
    chaser, interceptor = (load_policy(name)(seen) for name in ("chaser", "interceptor"))
    expected = np.where(seen[:, :1] > 0, interceptor, chaser)
    assert np.array_equal(load_policy(f"{path}:predator_0")(seen), expected)


def test_a_switchers_choice_does_not_bias_the_random_policy_that_it_chooses():
    actions = switcher(np.zeros(26), "random", "still").policy("predator_0")(np.zeros((9000, 12)))
    assert_allclose(actions.mean(axis=0), 0, atol=0.02)
