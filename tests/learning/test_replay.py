import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given, settings
from hypothesis import strategies as st

from predprey_env.base.errors import InputError
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning.replay import Replay
from predprey_env.learning.transitions import Layout
from predprey_env.rollout.trajectory import Seat, Spans, Trajectory


@settings(max_examples=50, derandomize=True, deadline=None)
@given(capacity=st.integers(1, 20), sizes=st.lists(st.integers(1, 50), min_size=1, max_size=5))
@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_samples_are_whole_rows_from_the_latest_steps(as_on_a_gpu, capacity, sizes):
    replay, total = Replay(capacity, 3), 0
    if as_on_a_gpu:
        replay._far_rows = torch.zeros(capacity, 3)
    for size in sizes:
        replay.add(np.arange(total, total + size, dtype=np.float32)[:, None] + [0, 0.25, 0.5])
        total += size
    batch = replay.sample(episode_keys(0, 0, 501)).numpy()
    assert set(batch[0]) == set(range(max(0, total - capacity), total))
    assert (batch[1:] - batch[0] == [[0.25], [0.5]]).all()


@given(*[st.integers(1, 12)] * 2, st.integers(0, 30))
def test_a_restored_buffer_of_any_capacity_keeps_the_latest_steps_in_turn(old, new, steps):
    saved, restored = Replay(old, 1), Replay(new, 1)
    saved.add(np.arange(steps, dtype=np.float32)[:, None])
    restored.restore(saved.rows, saved.added)
    assert old != new or np.array_equal(restored.rows, saved.rows)
    restored.add(np.float32([[steps]]))
    assert sorted(restored.rows[:, 0]) == list(range(max(0, steps - old), steps + 1))[-new:]


def test_an_empty_buffer_is_not_sampled():
    with pytest.raises(InputError, match="empty"):
        Replay(5, 3).sample(episode_keys(0, 0, 1))


def test_rows_of_an_agent_that_terminates_beside_a_fixed_one_that_is_truncated():
    layout = Layout([Seat("learner", 1, Box(-9, 9, (1,))), Seat("fixed", 1, Discrete(2))])
    terminated = np.array([[True], [False]])
    trajectory = Trajectory(
        layout.seats,
        observations=np.float32([[1, 11], [2, 12], [3, 13]])[..., None],
        actions=np.float32([[5, 0], [6, 1], [7, 0]])[..., None, None],
        rewards=np.float32([[10, -10], [0, -20]])[..., None],
        spans=Spans(np.array([[0], [0]]), np.array([[1], [2]]), terminated, ~terminated),
        extras={},
    )
    assert layout.rows(trajectory, np.array([[1], [0]])).tolist() == [
        # seen, acted      | next seen, acted | rewards | learning | continues
        [1, 11, 5, 1, 0, 0, 12, 0, 0, 1, 10, -10, 1, 0, 0, 0],
        [0, 12, 0, 0, 1, 0, 13, 0, 1, 0, 0, -20, 0, 0, 0, 0],
    ]


def counting(begin, end, terminated, steps):
    """Every seat sees and plays the step's number, and earns 2**step while it acts."""
    begin, end, step = np.array(begin), np.array(end), np.arange(steps + 1)[:, None, None]
    numbers = np.broadcast_to(step, (steps + 1, *end.shape)).astype(np.float32)
    rewards = (2**numbers * ((begin <= step) & (step < end)))[:-1]
    seats = [Seat(str(seat), 1, Box(-9, 9, (1,))) for seat in range(len(end))]
    spans = Spans(begin, end, np.array(terminated), ~np.array(terminated))
    return Trajectory(seats, numbers, numbers[:, :, None], rewards, spans, {})


def test_n_step_rows_sum_rewards_and_stop_at_the_end_of_each_episode():
    layout = Layout([Seat("a", 1, Box(-9, 9, (1,)))], n_step=3, gamma=0.5)
    trajectory = counting([[0, 0]], [[4, 2]], [[False, True]], steps=4)
    assert layout.rows(trajectory, np.ones((1, 2))).tolist() == [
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
    rows = layout.rows(
        counting([[0], [0]], [[2], [5]], [[False], [False]], steps=5), np.ones((2, 1))
    )
    assert rows[:, layout.next][:, :2].tolist() == [[2, 2], [2, 2], [0, 5], [0, 5], [0, 5]]
    assert rows[:, layout.continues].tolist() == [[0.5, 0.5], [1, 1], [0, 0.25], [0, 0.5], [0, 1]]
