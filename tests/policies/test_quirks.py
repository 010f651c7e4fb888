import numpy as np
import pytest

from predprey_env import BatchEnv, evaluate, load_policy, record
from predprey_env.base.errors import InputError
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import load_model
from tests.env.scenarios import Tiring


def first_seat(name, episodes=400, **options):
    """What the seat did, and what a plain Chaser would have, as (episode, step, ...)."""
    frame = record([name, "still", "still"], "evader", episodes, 20, **options).to_frame(True)
    frame = frame[frame["agent"] == "predator_0"].dropna(subset="action_0")
    seen = frame.filter(like="observation_").to_numpy(np.float32)
    done = frame.filter(like="action_").to_numpy(np.float32)
    plain = load_policy("chaser", **options)(seen)
    return done.reshape(episodes, 20, -1), plain.reshape(episodes, 20, -1)


@pytest.mark.parametrize("continuous", [True, False])
def test_a_late_policy_stands_still_and_then_does_what_it_chose_earlier(continuous):
    # More than one batch, each of which must begin afresh.
    done, plain = first_seat(" Chaser + LATE = 3", 1100, continuous_actions=continuous)
    assert not done[:, :3].any()
    assert np.array_equal(done[:, 3:], plain[:, :-3])


def test_a_noisy_policy_slips_on_its_share_of_steps_and_then_acts_uniformly():
    done, plain = first_seat("chaser+noisy=0.25")
    slipped = (done != plain).any(axis=-1)
    assert slipped.mean() == pytest.approx(0.25, abs=0.015)
    assert done[slipped].mean(axis=0) == pytest.approx([0, 0], abs=0.04)
    assert done[slipped].std(axis=0) == pytest.approx([3**-0.5] * 2, abs=0.02)


def test_an_episode_is_the_same_in_any_batch_and_an_empty_quirk_changes_nothing():
    team = "model_1:predator_0+late=2+noisy=0.1,model_1:predator_1+noisy=0.5,interceptor"
    many, few = (evaluate(team, "model_1", episodes, 100) for episodes in (600, 5))
    assert few.equals(many[:5])
    assert few["hits"].any()
    plain, zero = (evaluate("model_1", f"model_1:prey_0{end}", 5, 100) for end in ("", "+late=0"))
    assert plain.equals(zero)


def test_quirks_after_a_models_name_go_to_each_of_its_actors():
    seats = [f"model_1:predator_{seat}+late=1" for seat in range(3)]
    whole = evaluate("model_1+late=1", "model_2+turned", 5, 100)
    assert whole.equals(evaluate(seats, "model_2:prey_0+turned", 5, 100))
    assert not whole.equals(evaluate("model_1", "model_2+turned", 5, 100))


def test_a_quirky_actor_keeps_its_task_and_has_a_fingerprint_of_its_own(tmp_path):
    model = load_model("model_1")
    type(model)("slow", model.task.replace(dt=0.05), model.actors).save(file := tmp_path / "m")
    with pytest.raises(InputError, match=r"was trained with dt=0\.05"):
        evaluate([f"{file}:predator_0+late=1", "model_1:predator_1", "still"], "still", 1, 1)
    names = ["chaser", "chaser+late=1", "chaser+late=2", "chaser+noisy=1", "still+late=1"]
    assert len(set(map(fingerprint, names))) == 5
    assert fingerprint("chaser+late=1+noisy=.5") == fingerprint("chaser+noisy=0.5+late=1")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("chaser+late=1.5", "late: should be a valid integer"),
        ("chaser+late=1001", "late: should be less than or equal to 1000"),
        ("chaser+noisy=2", "noisy: should be less than or equal to 1"),
        ("chaser+noisy=", "noisy: should be a valid number"),
        ("chaser+late", "late: should be a valid integer"),
        ("chaser+turned=3", "turned: should be a valid boolean"),
        ("chaser+late=1+late=2", "sets late twice"),
        ("model_1+late=1", "'model_1' is a whole model"),
        ("evader+late=1", "evader plays a prey"),
    ],
)
def test_a_wrong_quirk_is_refused(name, message):
    with pytest.raises(InputError, match=message):
        evaluate([name, "still", "still"], "still", 1, 1)


def test_a_late_policy_is_refused_where_its_memory_would_cross_episodes():
    with pytest.raises(InputError, match="restart one by one"):
        BatchEnv(2, fixed={"prey_0": "evader+late=1"}, autoreset=True, terminate_on_capture=True)
    policy = load_policy("chaser+late=1")
    policy(np.ones((2, 12)))
    with pytest.raises(InputError, match=r"call its reset\(\)"):
        policy(np.ones((3, 12)))


def north_east(observations):
    return np.tile([0.25, 0.5], (len(observations), 1))


def test_teammates_take_one_of_eight_turns_for_a_whole_episode_and_the_prey_its_own():
    name = f"{__file__}:north_east+turned"
    pushes = record([name] * 3, name, 1600, 3).actions
    assert np.array_equal(pushes["predator_0"], pushes["predator_2"])
    assert np.array_equal(pushes["predator_0"][:, 0], pushes["predator_0"][:, 2])
    turns, counts = np.unique(pushes["predator_0"][:, 0], axis=0, return_counts=True)
    assert np.sort(np.abs(turns)).tolist() == [[0.25, 0.5]] * 8
    assert counts == pytest.approx([200] * 8, abs=45)
    alike = (pushes["predator_0"] == pushes["prey_0"]).all(axis=(1, 2))
    assert alike.mean() == pytest.approx(1 / 8, abs=0.03)


def test_turning_changes_nothing_in_a_policy_that_has_no_sense_of_direction():
    np.testing.assert_allclose(*first_seat("chaser+turned", num_obstacles=2), atol=1e-6)


@pytest.mark.parametrize("options", [{"continuous_actions": False}, {"scenario": Tiring}])
def test_turning_is_refused_where_numbers_need_not_be_vectors(options):
    with pytest.raises(InputError, match=r"chaser\+turned needs continuous_actions, and no"):
        load_policy("chaser+turned", seat="predator", **options)
