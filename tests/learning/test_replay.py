import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from predprey_env.base.errors import InputError
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning.replay import Replay
from predprey_env.learning.transitions import Layout, Recording, Seat


@settings(max_examples=50, derandomize=True, deadline=None)
@given(capacity=st.integers(1, 20), sizes=st.lists(st.integers(1, 50), min_size=1, max_size=5))
def test_samples_are_whole_rows_from_the_latest_steps(capacity, sizes):
    replay, total = Replay(capacity, 3), 0
    for size in sizes:
        replay.add(np.arange(total, total + size, dtype=np.float32)[:, None] + [0, 0.25, 0.5])
        total += size
    batch = replay.sample(episode_keys(0, 0, 501))
    assert set(batch[0]) == set(range(max(0, total - capacity), total))
    assert (batch[1:] - batch[0] == [[0.25], [0.5]]).all()


def test_an_empty_buffer_is_not_sampled():
    with pytest.raises(InputError, match="empty"):
        Replay(5, 3).sample(episode_keys(0, 0, 1))


def test_rows_of_an_agent_that_terminates_beside_a_fixed_one_that_is_truncated():
    layout = Layout([Seat("learner", 1, Box(-9, 9, (1,))), Seat("fixed", 1, Discrete(2))])
    recording = Recording(
        observations=np.float32([[1, 11], [2, 12], [3, 13]])[..., None],
        actions=[np.float32([5, 6, 7])[:, None, None], np.float32([0, 1, 0])[:, None, None]],
        rewards=np.float32([[10, -10], [0, -20]])[..., None],
        begin=np.array([[0], [0]]),
        end=np.array([[1], [2]]),
        terminated=np.array([[True], [False]]),
    )
    assert layout.rows(recording, [True, False]).tolist() == [
        # seen, acted      | next seen, acted | rewards | learning | continues
        [1, 11, 5, 1, 0, 0, 12, 0, 0, 1, 10, -10, 1, 0, 0, 0],
        [0, 12, 0, 0, 1, 0, 13, 0, 1, 0, 0, -20, 0, 0, 0, 0],
    ]


def counting(begin, end, terminated, steps):
    """Every seat sees and plays the step's number, and earns 2**step while it acts."""
    begin, end, step = np.array(begin), np.array(end), np.arange(steps + 1)[:, None, None]
    numbers = np.broadcast_to(step, (steps + 1, *end.shape)).astype(np.float32)
    rewards = (2**numbers * ((begin <= step) & (step < end)))[:-1]
    actions = np.split(numbers, len(end), axis=1)
    return Recording(numbers, actions, rewards, begin, end, np.array(terminated))


def test_n_step_rows_sum_rewards_and_stop_at_the_end_of_each_episode():
    layout = Layout([Seat("a", 1, Box(-9, 9, (1,)))], n_step=3, gamma=0.5)
    recording = counting([[0, 0]], [[4, 2]], [[False, True]], steps=4)
    assert layout.rows(recording, [True]).tolist() == [
        # seen, acted | next seen, acted | reward | learning | continues
        [0, 0, 3, 3, 3, 1, 0.25],
        [1, 1, 4, 4, 6, 1, 0.25],
        [2, 2, 4, 4, 8, 1, 0.5],
        [3, 3, 4, 4, 8, 1, 1],
        [0, 0, 0, 0, 2, 1, 0],
        [1, 1, 0, 0, 2, 1, 0],
    ]


def test_an_agent_that_is_truncated_before_the_others_is_still_bootstrapped():
    layout = Layout([Seat(name, 1, Box(-9, 9, (1,))) for name in "ab"], n_step=10**9, gamma=0.5)
    rows = layout.rows(counting([[0], [0]], [[2], [5]], [[False], [False]], steps=5), [True] * 2)
    assert rows[:, layout.next][:, :2].tolist() == [[2, 2], [2, 2], [0, 5], [0, 5], [0, 5]]
    assert rows[:, layout.continues].tolist() == [[0.5, 0.5], [1, 1], [0, 0.25], [0, 0.5], [0, 1]]
