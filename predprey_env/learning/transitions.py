"""One joint step as a row of numbers: what a replay buffer keeps."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from gymnasium.spaces import Discrete
from numpy.typing import NDArray

from predprey_env.policies.policy import Floats
from predprey_env.rollout.trajectory import Seat, Trajectory


class Layout:
    """The parts of a row:

    now        every seat's observation, then every seat's action
    next       the same, k steps on
    rewards    each seat's discounted sum over those steps
    learning   where the seat acted, which of its learners held it: 1, 2, ..., or 0 for none
    continues  γ^(k − 1) where a learning policy holds the seat and it has a future, else 0

    k is `n_step`, or less where an agent's episode ends sooner.

    Only fixed policies' next actions are used as stored. Target actors supply the learners'.
    """

    def __init__(self, seats: Sequence[Seat], n_step: int = 1, gamma: float = 1.0) -> None:
        self.seats, self._n_step, self._gamma = seats, n_step, np.float32(gamma)
        sizes = [seat.observation_size for seat in seats] + [seat.action_size for seat in seats]
        parts = [np.arange(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        # Both index into `now`, and equally into `next`.
        self.observation, self.action = parts[: len(seats)], parts[len(seats) :]
        ends = list(accumulate([sum(sizes)] * 2 + [len(seats)] * 3, initial=0))
        self.now, self.next, self.rewards, self.learning, self.continues = (
            slice(*pair) for pair in pairwise(ends)
        )
        self.width = ends[-1]
        self._owner = np.repeat(np.tile(np.arange(len(seats)), 2), sizes)

    def rows(self, trajectory: Trajectory, learners: NDArray[np.int64]) -> Floats:
        """Every step, episode after episode. `learners` is `learning` by (seat, world)."""
        step = np.arange(len(trajectory.observations))[:, None, None]
        acting, (_, end, terminated, _) = trajectory.acting, trajectory.spans
        # A truncated agent has a future: its last observation is bootstrapped from.
        has_future = (acting | ((step == end) & ~terminated & (step > 0)))[1:]
        actions = [_as_critics_see(s, trajectory.seat_actions(i)) for i, s in enumerate(self.seats)]
        joint = np.concatenate([trajectory.observations, *actions], axis=1)
        parts = [
            joint[:-1] * acting[:-1, self._owner],
            joint[1:] * has_future[:, self._owner],
            trajectory.rewards,
            acting[:-1] * learners,
            has_future & (learners > 0),
        ]
        steps = np.concatenate(parts, axis=1, dtype=np.float32)
        in_play = acting[:-1].any(axis=1)
        rows = steps.transpose(2, 0, 1)[in_play.T]
        if self._n_step > 1:
            someone_ends = (step[1:] == end).any(axis=1)
            self._look_further(rows, someone_ends.T[in_play.T])
        return rows

    def _look_further(self, rows: Floats, someone_ends: NDArray[np.bool_]) -> None:
        """Turn rows of one step into rows of `n_step`, in place."""
        last = np.arange(len(rows))
        rewards, discount = rows[:, self.rewards].copy(), np.ones((len(rows), 1), np.float32)
        for _ in range(self._n_step - 1):
            (going,) = np.nonzero(~someone_ends[last])
            if not len(going):
                break
            last[going] += 1
            discount[going] *= self._gamma
            rewards[going] += discount[going] * rows[last[going], self.rewards]
        rows[:, self.next] = rows[last, self.next]
        rows[:, self.continues] = discount * rows[last, self.continues]
        rows[:, self.rewards] = rewards


def _as_critics_see(seat: Seat, actions: Floats) -> NDArray[np.generic]:
    space = seat.action_space
    if isinstance(space, Discrete):
        return actions == int(space.start) + np.arange(seat.action_size)[:, None]
    return actions
