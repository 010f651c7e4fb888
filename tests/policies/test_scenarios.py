"""Policies and model files under the options and scenarios that change what they see and do."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from predprey_env import Scenario, Task, evaluate, load_policy, parallel_env, record
from predprey_env.base.errors import InputError
from predprey_env.policies.model import Model, load_model
from tests.env.scenarios import SafeZone, Tiring, Whispers
from tests.policies.models import random_actor
from tests.policies.test_model import rewrite

SCRIPTS = ["chaser", "interceptor", "steering_interceptor"], "evader"


class Cluttered(Scenario):
    """Adds parts that change nothing, and drops one so that the others move."""

    predator_sees = {"position": 0, "clutter": 3}  # noqa: RUF012
    prey_sees = {"velocity": 0, "clutter": 1}  # noqa: RUF012
    predator_does = prey_does = {"spare": 2}  # noqa: RUF012

    def observe(self, world):
        for team in world.predators, world.prey:
            team.observation["clutter"] = np.full_like(team.observation["clutter"], 0.01)


@pytest.fixture
def whisperers(tmp_path):
    task = Task(scenario=Whispers)
    sizes = {"predator_0": (14, 4, 3), "prey_0": (10, 4, 2)}
    actors = {agent: random_actor(widths, "tanh") for agent, widths in sizes.items()}
    Model("m", task, actors).save(tmp_path / "m")
    return tmp_path / "m"


def test_scripts_find_their_parts_wherever_a_scenario_puts_them():
    plain = evaluate(*SCRIPTS, 20, 100)
    assert plain.hits.sum() > 0
    assert_frame_equal(evaluate(*SCRIPTS, 20, 100, scenario=Cluttered), plain)
    actions = record(*SCRIPTS, 2, 5, scenario=Cluttered).actions
    assert {(a.shape, a[..., 2:].any()) for a in actions.values()} == {((2, 5, 4), False)}


def test_a_script_that_cannot_see_what_it_needs_is_refused():
    class Blind(Scenario):
        predator_sees = {"prey_velocities": 0}  # noqa: RUF012

    assert len(evaluate(["chaser"] * 3, "evader", 1, 1, scenario=Blind)) == 1
    with pytest.raises(InputError, match="interceptor needs prey_velocities, which Blind drops"):
        evaluate(*SCRIPTS, 1, 1, scenario=Blind)


@pytest.mark.parametrize("name", [*SCRIPTS[0], SCRIPTS[1]])
def test_scripts_do_not_take_the_padding_of_nearest_for_bodies(name):
    def action(**options):
        env = parallel_env(num_prey=2, num_obstacles=1, **options)
        seen = env.reset(seed=3)[0]["prey_1" if name == "evader" else "predator_0"]
        return load_policy(name, env=env)(seen)

    assert_allclose(action(nearest=4, observation_noise=1e-5), action(), atol=1e-3)


def test_an_actor_sits_in_a_scenario_that_leaves_its_own_role_alone():
    assert evaluate("model_1", "evader", 5, 100, scenario=Tiring).hits.sum() > 0
    with pytest.raises(InputError, match="prey_0 was trained with another observation: Tiring"):
        evaluate("model_1", "model_1", 1, 1, scenario=Tiring)


@pytest.mark.parametrize("options", [{}, {"scenario": None}, {"scenario": SafeZone}], ids=str)
def test_a_model_is_refused_without_its_scenario(whisperers, options):
    with pytest.raises(InputError, match="scenario Whispers; pass scenario="):
        evaluate(["still"] * 3, whisperers, 1, 1, **options)


def test_a_model_plays_with_its_scenario(whisperers):
    team = [f"{whisperers}:predator_0", "random", "still"]
    recording = record(team, whisperers, 2, 3, scenario=Whispers)
    said = recording.actions["predator_0"][..., 2]
    assert said.any()
    assert np.array_equal(recording.observations["predator_2"][:, 1:, 12], said)
    assert recording.to_frame().groupby("agent", observed=True).action_2.count().tolist() == [
        6, 6, 6, 0,
    ]  # fmt: skip


def test_a_scenario_of_the_same_name_must_still_fit(whisperers):
    renamed = type("Whispers", (SafeZone,), {})
    with pytest.raises(InputError, match="takes 10 numbers, but a prey of this task sees 12"):
        evaluate(["still"] * 3, whisperers, 1, 1, scenario=renamed)


def test_the_scenario_that_a_file_names_is_never_imported(whisperers, monkeypatch):
    whisperers.with_name("named.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(whisperers.parent)
    for name in "named:Whispers", f"{whisperers.with_name('named.py')}:Whispers":
        rewrite(whisperers, lambda header, _, name=name: header["task"].update(scenario=name))
        assert load_model(whisperers).task.scenario == "Whispers"
        with pytest.raises(InputError, match="pass scenario="):
            evaluate(["still"] * 3, whisperers, 1, 1, dt=0.05)
    assert "named" not in sys.modules
