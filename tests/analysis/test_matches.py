from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest

from predprey_env import evaluate
from predprey_env.analysis.matches import Match, ShortHanded, play, play_each
from predprey_env.analysis.recording import record
from predprey_env.analysis.scores import best_of
from predprey_env.analysis.subject import ring
from predprey_env.analysis.teams import mixed_teams, reseated_teams, stranger_matches
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.names import ModelAgent
from tests.analysis.models import linear_model

TRIAL = Trial(episodes=6, steps=60, seed=3)
CHASERS = ["chaser"] * 3


def test_matches_and_recordings_are_the_episodes_of_evaluate():
    model = linear_model(0)
    expected = evaluate(model, model, 6, 60, 3)
    played, recording = play(Match(model, model), TRIAL), record(model, model, 6, 60, 3)
    pd.testing.assert_frame_equal(played.episodes, expected)
    on_prey = recording.hits[:, 1:, -1]
    assert expected["hits"].sum() > 0
    assert list(on_prey.sum(axis=1)) == list(expected["hits"])
    assert list(on_prey.sum(axis=0)) == list(played.hits_by_step)


def test_a_recording_ends_with_a_capture():
    options = {"episodes": 6, "steps": 60, "terminate_on_capture": True}
    steps = evaluate(CHASERS, "still", **options)["steps"]
    assert steps.max() < 60
    assert list(record(CHASERS, "still", **options).played.sum(axis=1)) == list(steps + 1)


@pytest.mark.parametrize("lost", range(3))
def test_a_lost_predator_leaves_the_world_of_a_smaller_team(lost):
    three, two = ShortHanded(Task(), 50, lost), Worlds(Task(num_predators=2), 50)
    for worlds in three, two:
        worlds.start(episode_keys(0, 0, 50))
    two.state[:] = np.delete(three.state, lost, axis=0)
    for pushes in np.random.default_rng(0).uniform(-1, 1, (20, 4, 2, 50)):
        three.actions[:], two.actions[:] = pushes, np.delete(pushes, lost, axis=0)
        three.advance(), two.advance()
        np.testing.assert_array_equal(np.delete(three.state, lost, axis=0), two.state)
    seen = [each for seat, each in enumerate(three.seat_observations()) if seat != lost]
    for padded, plain in zip(seen, two.seat_observations(), strict=True):
        np.testing.assert_array_equal(padded[padded.any(axis=1)], plain)


def test_a_lost_predator_scores_nothing():
    episodes = play(Match(CHASERS, "still", lost=1), TRIAL).episodes
    assert episodes["hits_predator_1"].sum() == 0 < episodes["hits_predator_0"].sum()
    with pytest.raises(InputError, match="seat from 0 to 2, got 3"):
        play(Match(CHASERS, "still", lost=3), TRIAL)


def test_with_nearest_a_lost_predator_leaves_an_empty_slot():
    worlds = ShortHanded(Task(nearest=2), 5, lost=0)
    worlds.start(episode_keys(0, 0, 5))
    worlds.advance()
    mates = worlds.seat_observations()[1][
        worlds.task.observation_slices("predator")["predator_offsets"]
    ]
    assert mates[:2].all()
    assert not mates[2:].any()


def test_seatings_that_share_a_batch_play_as_each_would_alone():
    models, agents = [linear_model(seed) for seed in range(3)], Task().agents
    picks = [(0, 1, 2, 0), (1, 1, 1, 2), (0, 1, 2, 0), (2, 0, 0, 1)]
    seatings = [
        [ModelAgent(models[m], a) for m, a in zip(each, agents, strict=True)] for each in picks
    ]
    starts = [5, 0, 2, 2]
    alone = [
        evaluate(s[:3], s[3:], 6, 60, 3)["hits"][k] for s, k in zip(seatings, starts, strict=True)
    ]
    assert len(set(alone)) > 2
    assert list(play_each(seatings, starts, TRIAL, Task())) == alone


def test_a_ring_goes_by_the_keys_and_not_by_the_order():
    assert ring(["c", "a", "b"]).tolist() == [[0, 1, 2], [1, 2, 0], [2, 0, 1]]
    assert ring(["c", "b", "a"]).tolist() == [[0, 2, 1], [1, 0, 2], [2, 1, 0]]


def test_the_mixes_are_every_two_of_one_and_one_of_another():
    task = Task()
    expected = [t for t in combinations_with_replacement(task.predators, 3) if len(set(t)) == 2]
    assert sorted(tuple(sorted(team)) for team in mixed_teams(task).values()) == expected
    assert mixed_teams(task)["mix_0_replaces_2"] == ["predator_0", "predator_1", "predator_0"]


@pytest.mark.parametrize(("predators", "count"), [(2, 1), (3, 5), (6, 5)])
def test_reseatings_are_new_orders_of_the_same_policies(predators, count):
    task = Task(num_predators=predators)
    teams = list(reseated_teams(task).values())
    assert len(teams) == count
    assert all(sorted(team) == task.predators != team for team in teams)


def test_strangers_share_no_model_and_use_each_predator_once():
    host, *others = map(linear_model, range(5))
    matches = stranger_matches(host, others)
    teams = [matches[f"strangers_{turn}"].predators for turn in range(3)]
    for team in teams:
        assert {seat.model.name for seat in team} == {"linear_1", "linear_2", "linear_3"}
        assert [seat.agent for seat in team] == host.task.predators
    assert len({(seat.model.name, seat.agent) for team in teams for seat in team}) == 9
    assert stranger_matches(host, others[:2]) == {}


def test_picking_the_best_of_equals_gains_nothing():
    hits = np.random.default_rng(0).normal(size=(2000, 6, 16))
    # Picked and scored on the same episodes, the best of six would lead by 0.32.
    assert best_of(hits).mean() == pytest.approx(0, abs=0.04)
    hits[:, 3] += 5
    assert best_of(hits).mean() == pytest.approx(5, abs=0.04)
