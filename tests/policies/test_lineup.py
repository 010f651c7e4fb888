"""A policy plays the same by every route, or is refused."""

import copy
from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from predprey_env import evaluate, load_policy, parallel_env
from predprey_env.base.errors import InputError
from predprey_env.policies.lineup import line_up, seat
from predprey_env.policies.model import load_model
from tests.policies.models import random_model

INTERCEPTORS = ["interceptor"] * 3
TRIAL = {"episodes": 300, "steps": 200}


def test_the_options_that_a_policy_was_loaded_with_are_those_of_its_match():
    loaded = evaluate(INTERCEPTORS, load_policy("model_1:prey_0", prey_max_speed=0.5), **TRIAL)
    assert_frame_equal(loaded, evaluate(INTERCEPTORS, "model_1", prey_max_speed=0.5, **TRIAL))
    assert loaded.hits.mean() == pytest.approx(301, rel=0.05)


def test_a_loaded_script_steers_for_the_task_of_its_match():
    loaded = evaluate(INTERCEPTORS, load_policy("evader"), arena_size=3, **TRIAL)
    assert_frame_equal(loaded, evaluate(INTERCEPTORS, "evader", arena_size=3, **TRIAL))
    assert loaded.hits.mean() == pytest.approx(3.46, rel=0.05)


@pytest.mark.parametrize(
    ("prey", "given", "meant"),
    [
        (lambda: load_policy("model_1:prey_0"), True, True),
        (lambda: load_policy("model_1:prey_0", deterministic=True), None, True),
        (lambda: load_policy("model_1:prey_0", deterministic=True), False, False),
        (lambda: load_model("model_1").policy("prey_0"), True, True),
        (lambda: load_policy(load_policy("model_1:prey_0", deterministic=True)), None, True),
    ],
)
def test_a_loaded_actor_samples_only_if_it_would_by_name(prey, given, meant):
    def table(prey, deterministic):
        return evaluate(INTERCEPTORS, prey, 20, 100, deterministic=deterministic)

    assert_frame_equal(table(prey(), given), table("model_1", meant))
    assert not table("model_1", meant).equals(table("model_1", not meant))


def test_policies_loaded_with_different_options_need_the_difference_settled():
    team = [load_policy("chaser", arena_size=size) for size in (2, 2, 3)]
    with pytest.raises(InputError, match=r"arena_size=3\.0, but another policy with 2\.0; set"):
        line_up(team, "still", {})
    assert line_up(team, "still", {"arena_size": 4}).task.arena_size == 4


def test_unseeded_policies_and_their_copies_are_independent():
    policies = [load_policy("random") for _ in range(3)]
    policies.append(copy.deepcopy(policies[0]))
    moves = [policy(np.zeros((4000, 12))).ravel() for policy in policies]
    assert np.abs(np.corrcoef(moves) - np.eye(4)).max() < 0.1


def test_a_loaded_class_is_still_built_once_per_seat():
    built = []

    class Counting:
        def __init__(self):
            built.append(self)

        def __call__(self, observations):
            self.calls = getattr(self, "calls", 0) + 1
            return observations[:, :2]

    evaluate([load_policy(Counting)] * 3, "still", 1, 5)
    assert [each.calls for each in built[1:]] == [5, 5, 5]


def test_a_policy_loaded_for_an_env_follows_its_task():
    env = parallel_env(arena_size=2, num_obstacles=1)
    seen = env.reset(seed=0)[0]["prey_0"]
    expected = load_policy("evader", arena_size=2, num_obstacles=1)(seen)
    assert load_policy("evader", env=env)(seen).tolist() == expected.tolist()
    with pytest.raises(InputError, match=r"must have 10 numbers, got 12; load_policy\(name, env"):
        load_policy("evader")(seen)


def test_some_seats_can_be_filled_and_then_moved_to_another_task():
    model = random_model(dt=0.2)
    task, policies = seat({"predator_2": model, "prey_0": "evader"}, {})
    assert (task.dt, policies["predator_2"].name) == (0.2, "untrained:predator_2")
    seen = np.linspace(-1, 1, 10)
    moved = seat(policies, {"arena_size": 3})[1]["prey_0"]
    assert moved(seen).tolist() == load_policy("evader", arena_size=3)(seen).tolist()
    assert moved(seen).tolist() != policies["prey_0"](seen).tolist()
    with pytest.raises(InputError, match="no agent 'prey0'; did you mean 'prey_0'"):
        seat({"prey0": model}, {})


def test_with_nearest_a_model_fills_teams_of_other_sizes():
    model = random_model(nearest=2)
    names = [policy.name for policy in line_up(model, model, {"num_predators": 5}).policies]
    assert names == [f"untrained:predator_{n}" for n in (0, 1, 2, 0, 1)] + ["untrained:prey_0"]
    with pytest.raises(InputError, match=r"trained with num_predators=3 \(this task has 5\)"):
        line_up(random_model(), "still", {"num_predators": 5})


def test_a_lone_policy_takes_as_many_seats_as_were_asked_for():
    assert len(line_up("chaser", "evader", {"num_predators": 30, "num_prey": 2}).policies) == 32
    with pytest.raises(InputError, match="num_predators=3, but the team has 1"):
        line_up("chaser", "evader", {})


def test_a_switcher_steers_for_the_seat_that_it_takes():
    switcher = replace(load_model("switcher"), name="s").policy("predator_0", deterministic=True)
    seen = np.random.default_rng(0).normal(size=(200, 12))
    mixed = line_up([switcher] * 3, "still", {"predator_max_speed": [1, 0.5, 1]}).policies
    slow = line_up([switcher] * 3, "still", {"predator_max_speed": 0.5}).policies
    assert np.array_equal(mixed[1](seen), slow[0](seen))
    assert not np.array_equal(mixed[1](seen), mixed[0](seen))
