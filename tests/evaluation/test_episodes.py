import subprocess
import sys
import threading

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from predprey_env import Scenario, evaluate, load_policy, parallel_env
from predprey_env.base.errors import InputError
from tests.policies.models import random_model

CHASERS = ["chaser"] * 3


@pytest.fixture
def saved(tmp_path):
    def save(**options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.safetensors"
        random_model(**options).save(path)
        return str(path)

    return save


def chase(observations):
    offsets = observations[:, 8:10].astype(float)
    return offsets / np.sqrt((offsets**2).sum(axis=1, keepdims=True))


def test_episode_k_depends_only_on_the_seed_and_k(saved):
    model = saved()
    teams = [f"{model}:predator_1", "interceptor", "random"], model
    whole = evaluate(*teams, episodes=1100, steps=30, seed=3, threads=1)
    assert whole.hits.nunique() > 3
    for episodes, threads in (1, 1), (37, 2), (300, 2), (1100, 5):
        part = evaluate(*teams, episodes=episodes, steps=30, seed=3, threads=threads)
        assert_frame_equal(part, whole[:episodes])
    assert not evaluate(*teams, episodes=100, steps=30, seed=4).equals(whole[:100])


@pytest.mark.parametrize(
    "options",
    [{}, {"terminate_on_capture": True}, {"continuous_actions": False, "num_obstacles": 2}],
    ids=str,
)
def test_the_table_equals_stepping_the_env_by_hand(saved, options):
    model = saved(**options)
    names = ["chaser", "interceptor", f"{model}:predator_0", f"{model}:prey_0"]
    env = parallel_env(max_cycles=60, **options)
    policies = [load_policy(name, deterministic=True, **options) for name in names]
    seats, rows = dict(zip(env.possible_agents, policies, strict=True)), []
    for episode in range(6):
        observations, _ = env.reset(seed=None if episode else 7)
        hits = [[0] * 4]
        while env.agents:
            observations, *_, infos = env.step({a: seats[a](o) for a, o in observations.items()})
            hits.append([info["hits"] for info in infos.values()])
        hits = np.array(hits)
        contacts = (np.diff(hits[:, :3], axis=0) == 1).sum()
        first = hits.any(axis=1).argmax() or -1
        rows.append([episode, hits[:, 3].sum(), contacts, *hits.sum(axis=0), first, len(hits) - 1])
    table = evaluate(names[:3], names[3], episodes=6, steps=60, seed=7, deterministic=True)
    assert table.hits.sum() > 0
    assert table.fillna(-1).to_numpy().tolist() == rows


def test_a_callable_plays_like_the_script_that_it_copies():
    tables = [evaluate(team, "random", 20, 50) for team in ([chase, "chaser", chase], CHASERS)]
    assert tables[0].hits.sum() > 0
    assert_frame_equal(*tables)


def test_a_class_is_built_once_per_seat_and_reset_for_each_batch():
    built = []

    class Remembering:
        def __init__(self):
            built.append(self)
            self.calls = []

        def reset(self):
            self.calls.append("reset")

        def __call__(self, observations):
            self.calls.append(observations.shape)
            observations[:] = np.nan  # The array is the policy's own.
            return np.zeros((len(observations), 2))

    evaluate([Remembering, "chaser", Remembering], "still", episodes=1200, steps=2, threads=2)
    assert [each.calls for each in built] == [["reset", (600, 12), (600, 12)] * 2] * 2


@pytest.mark.parametrize("options", [{}, {"terminate_on_capture": True}], ids=str)
def test_a_callable_sees_the_same_calls_on_its_own_thread_however_many_play(options):
    def played(threads):
        calls = []

        def noting(observations):
            calls.append((threading.get_ident(), observations.shape, observations.tobytes()))
            return chase(observations) * (len(calls) % 3)

        team = ["model_1:predator_0", noting, chase]
        return evaluate(
            team, "model_1", 400, 2000 if options else 20, threads=threads, **options
        ), calls

    (alone, expected), (shared, calls) = played(1), played(3)
    assert_frame_equal(shared, alone)
    assert calls == expected
    assert {call[:2] for call in calls} == {(threading.get_ident(), (400, 12))}


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_an_error_on_any_thread_ends_a_match_with_a_callable(on_main_thread):
    class Failing(Scenario):
        def act(self, world):
            if (threading.current_thread() is threading.main_thread()) == on_main_thread:
                raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        evaluate([chase] * 3, "model_1", 400, 10**8, threads=3, scenario=Failing)


def test_a_model_is_evaluated_on_the_task_that_it_learned(saved):
    # Predators this large touch the prey from anywhere.
    model = saved(num_predators=2, predator_radius=9, contact_force=0, wall_stiffness=0)
    assert evaluate(model, model, 3, 4).hits.tolist() == [8] * 3
    assert evaluate("still,still", load_policy(f"{model}:prey_0"), 3, 4).hits.tolist() == [8] * 3
    assert evaluate(model, model, 3, 4, predator_radius=0.001).hits.tolist() == [0] * 3


def test_models_of_different_tasks_need_the_difference_settled(saved):
    slow, fast = saved(), saved(prey_max_speed=1.5)
    with pytest.raises(InputError, match=r"prey_max_speed=1\.3, but .* with 1\.5; set prey_max"):
        evaluate(slow, fast, 1, 1)
    assert len(evaluate(slow, fast, 1, 1, prey_max_speed=1.5)) == 1


@pytest.mark.parametrize(
    ("team", "options", "message"),
    [
        (CHASERS, {"num_obstacles": 2}, r"num_obstacles=0 \(this task has 2\)"),
        (CHASERS, {"continuous_actions": False}, r"continuous_actions=True \(this task has False"),
        # The observation has the right size here, but another meaning.
        (CHASERS[:2], {"num_predators": 2, "num_obstacles": 1}, "num_predators=3 .* and num_obst"),
    ],
)
def test_a_model_that_does_not_fit_the_task_is_refused(saved, team, options, message):
    with pytest.raises(InputError, match=f"prey_0 was trained with {message}"):
        evaluate(team, saved(), 1, 1, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"predators": "chaser,chaser"}, "num_predators=3, but the team has 2"),
        ({"prey": []}, "num_prey=1, but the team has 0"),
        ({"predators": "chaser,chaser,intercepter"}, "did you mean 'interceptor'"),
        ({"prey": "chaser"}, "chaser plays a predator"),
        ({"prey": None}, "must be a name or a callable, got None"),
        ({"prey": lambda seen: seen[:, :2] * np.nan}, "returned by <lambda> is not finite"),
        ({"prey": lambda seen: [1, 0]}, r"must have shape \(2, 2\), got \(2,\)"),
        ({"prey": lambda seen: None}, "must be numbers, got None"),
        ({"prey": lambda seen: [1, 5], "continuous_actions": False}, "whole number from 0 to 4"),
        ({"episodes": 0}, "episodes: "),
        ({"episodes": 1e13}, r"episodes would need about [\d,.]+ GB"),
        ({"steps": 2.5}, "steps: "),
        ({"steps": 1e10}, "steps: "),
        ({"seed": -1}, "seed: "),
        ({"threads": 0}, "threads: "),
        ({"max_cycles": 5}, "`steps` long"),
        ({"prey_speed": 2}, "did you mean 'prey_max_speed'"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"predators": CHASERS, "prey": "still", "episodes": 2, "steps": 2} | arguments)


def test_evaluating_a_model_loads_neither_ray_nor_torch(saved):
    program = (
        "import sys, predprey_env; table = predprey_env.evaluate(*sys.argv[1:], 5, 99); "
        "print(*table.hits, *{'ray', 'torch', 'pygame'} & set(sys.modules))"
    )
    teams = "chaser,chaser,random", saved()
    printed = subprocess.check_output([sys.executable, "-c", program, *teams], text=True)
    assert printed.split() == [str(hits) for hits in evaluate(*teams, 5, 99).hits]
