"""The task's options as values: bodies, stored forms, and which actors fit."""

import json
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

from predprey_env import Scenario, Task, parallel_env
from predprey_env.base.errors import InputError
from predprey_env.env.task import ADDED_OPTIONS, Body
from tests.env.scenarios import SafeZone, Tiring, Whispers, write_scenarios


class Exhausted(Tiring):
    recovery = 0.01


def test_each_agent_can_have_its_own_body():
    task = Task(
        predator_radius=[0.05, 0.2, 0.1], predator_mass=np.array([1, 1, 4]), num_obstacles=1
    )
    assert task.body("predator_1") == Body(0.2, 3, 1, 1, reachable_speed=1)
    assert task.body("predator_2").reachable_speed == pytest.approx(0.3)
    assert [body.radius for body in task.bodies] == [0.05, 0.2, 0.1, 0.05, 0.2]
    with pytest.raises(InputError, match="unknown agent 'prey_1'"):
        task.body("prey_1")


@pytest.mark.filterwarnings("ignore:.*out of reach")
@pytest.mark.parametrize(
    ("options", "speed"),
    [
        ({}, 1.3),
        ({"prey_max_speed": 2}, 1.6),
        ({"prey_max_speed": 2, "prey_acceleration": 5}, 2),
        ({"prey_max_speed": 2, "damping": 0}, 2),
        ({"prey_acceleration": 0, "damping": 0}, 0),
        ({"prey_mass": 2}, 0.8),
    ],
)
def test_a_full_push_settles_at_the_reachable_speed(options, speed):
    env = parallel_env(max_cycles=80, wall_stiffness=0, contact_force=0, **options)
    env.reset(seed=0)
    while env.agents:
        observations = env.step(dict.fromkeys(env.agents, (1, 0)))[0]
    assert observations["prey_0"][0] == pytest.approx(speed)
    assert env.task.body("prey_0").reachable_speed == pytest.approx(speed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prey_max_speed": 2}, "holds prey_0 to 1.6; prey_acceleration=5 would reach it"),
        ({"predator_max_speed": [1, 2, 1]}, "predator_1 to 1.2; predator_acceleration=5 would"),
    ],
)
def test_a_top_speed_out_of_reach_is_said_to_be(options, message):
    with pytest.warns(UserWarning, match=message):
        parallel_env(**options)
    with pytest.warns(UserWarning, match=message):
        parallel_env().reset(options=options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [{"prey_max_speed": 1.6}, {"prey_max_speed": 2, "prey_acceleration": 5}, {"dt": 0.05}],
)
def test_no_other_speed_is_warned_of(options):
    Task(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predator_radius": [0.1, 0.1]}, "one number or a list of 3, one for each predator"),
        ({"prey_mass": [0]}, r"prey_mass: should be greater than 0, got \[0\]"),
        ({"prey_mass": -1}, "prey_mass: should be greater than 0, got -1"),
        ({"prey_mass": {1}}, "prey_mass: should be a valid number"),
        ({"predators_to_hit": 4}, "needs that many predators, but num_predators=3"),
        ({"nearest": 0}, "nearest: should be greater than or equal to 1"),
        ({"scenario": "tiring.py"}, "should be a subclass of predprey_env.Scenario, or 'file.py:"),
        ({"scenario": Tiring(Task())}, "should be a subclass"),
        ({"scenario": "json:dumps"}, "should be a subclass"),
        ({"scenario": "absent.py:Tiring"}, "cannot load the scenario 'Tiring'"),
        ({"scenario": "Tiring"}, "pass scenario= that class, or 'file.py:Tiring'"),
        ({"scenario": Whispers, "continuous_actions": False}, "needs continuous_actions=True"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        parallel_env(**options)


def test_a_task_of_the_first_release_is_stored_and_unpickled_as_it_was():
    old = {key: value for key, value in Task(dt=0.2) if key not in ADDED_OPTIONS}
    assert len(old) == 24
    assert json.loads(Task(dt=0.2).model_dump_json()) == old
    task = Task(dt=0.2)
    for key in ADDED_OPTIONS:
        del vars(task)[key]
    assert pickle.loads(pickle.dumps(task)) == Task(dt=0.2)


def test_a_file_keeps_only_the_scenarios_name():
    task = Task(scenario=Tiring, nearest=2, prey_radius=[0.1])
    assert Task.parse(task.model_dump()) == task
    stored = Task.stored(json.loads(task.model_dump_json()))
    assert (stored.scenario, stored.lacks_scenario) == ("Tiring", True)
    assert stored.differences(task) == {}
    assert stored.replace(scenario=Tiring) == task


def test_a_stored_task_never_runs_the_file_that_it_names(tmp_path):
    (tmp_path / "loud.py").write_text("raise SystemExit")
    assert Task.stored({"scenario": f"{tmp_path}/loud.py:Loud"}).scenario == "Loud"


def test_a_task_travels_to_a_process_that_lacks_the_scenarios_file(tmp_path):
    file = write_scenarios(tmp_path)
    options = cloudpickle.dumps(Task(scenario=f"{file}:SafeZone").model_dump())
    file.unlink()
    program = """
import pickle, sys, predprey_env
print(predprey_env.parallel_env(**pickle.load(sys.stdin.buffer)).reset(seed=1)[0]["prey_0"])
"""
    printed = subprocess.check_output([sys.executable, "-c", program], input=options)
    assert (
        printed.decode().split()
        == str(parallel_env(scenario=SafeZone).reset(seed=1)[0]["prey_0"]).split()
    )


@pytest.mark.parametrize(
    ("trained", "played", "role", "misfit"),
    [
        ({}, {"sensor_range": 0.5, "team_reward": 0}, "prey", None),
        ({}, {"num_predators": 4}, "prey", "num_predators=3 (this task has 4)"),
        # As wide, but the third pair is now an obstacle's.
        ({}, {"num_predators": 2, "num_obstacles": 1}, "prey", "num_predators=3"),
        ({"nearest": 2}, {"nearest": 2, "num_predators": 9, "num_prey": 3}, "predator", None),
        ({"nearest": 2}, {"nearest": 3}, "predator", "nearest=2 (this task has 3)"),
        ({}, {"continuous_actions": False}, "prey", "continuous_actions=True"),
        ({}, {"scenario": Tiring}, "predator", None),
        ({}, {"scenario": Tiring}, "prey", "another observation: Tiring changes a prey's stamina"),
        ({}, {"scenario": Whispers}, "prey", None),
        ({"scenario": "Tiring"}, {}, "predator", "the scenario Tiring; pass scenario="),
        ({"scenario": "Tiring"}, {"scenario": Scenario}, "prey", "the scenario Tiring"),
        ({"scenario": "Tiring"}, {"scenario": Exhausted}, "prey", None),
    ],
)
def test_an_actor_fits_where_its_observation_and_action_mean_the_same(
    trained, played, role, misfit
):
    found = Task(**played).misfit(Task(**trained), role)
    assert found is None if misfit is None else found.startswith(misfit)
