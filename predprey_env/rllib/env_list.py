"""Any PettingZoo ParallelEnvs, stepped one by one behind the arrays of a batch of worlds."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from predprey_env.learning.transitions import Seat
from predprey_env.policies.policy import Floats, Keys, action_rows, to_space

# A Recording's `begin`, `end` and `terminated`.
Spans = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.bool_]]


class EnvList:
    """Agents may leave early or join late. One that has left keeps its last observation."""

    def __init__(self, envs: Sequence[Any], seats: Sequence[Seat], step_limit: int) -> None:
        self._envs, self._seats, self._step_limit = envs, seats, step_limit
        self._index = {seat.agent: index for index, seat in enumerate(seats)}
        self.observations, self._seen = _rows([seat.observation_size for seat in seats], len(envs))
        self.actions, self._chosen = _rows([action_rows(s.action_space) for s in seats], len(envs))
        self.rewards = np.zeros((len(seats), len(envs)), np.float32)

    def seat_observations(self) -> list[Floats]:
        return self._seen

    def seat_actions(self) -> list[Floats]:
        return self._chosen

    def spans(self) -> Spans:
        return self._begin, self._end, self._terminated

    def play_out(self, steps: Iterator[int]) -> None:
        deque(steps, maxlen=0)

    def start(self, keys: Keys) -> None:
        self.keys, self._step = keys, 0
        self._begin, self._end = np.zeros((2, *self.rewards.shape), np.int64)
        self._terminated = np.zeros(self.rewards.shape, np.bool_)
        self._live: list[list[str]] = [[] for _ in self._envs]
        for world, env in enumerate(self._envs):
            observations, _ = env.reset(seed=int(keys[world]) % 2**31)
            self._admit(world, observations)

    def advance(self) -> int:
        actions = []
        for seat, chosen in zip(self._seats, self._chosen, strict=True):
            space = seat.action_space
            batch = to_space(chosen, space)
            # Rounding can leave an action a hair outside, which strict envs refuse.
            actions.append(batch.clip(space.low, space.high) if isinstance(space, Box) else batch)
        self._step += 1
        self.rewards.fill(0)
        for world, live in enumerate(self._live):
            if live:
                self._advance_one(world, {a: actions[self._index[a]][world] for a in live})
        return sum(map(bool, self._live)) if self._step < self._step_limit else 0

    def _advance_one(self, world: int, actions: dict[str, Any]) -> None:
        observations, rewards, terminated, truncated, _ = self._envs[world].step(actions)
        live = self._live[world] = []
        for agent in actions:
            seat = self._index[agent]
            self._end[seat, world] = self._step
            self.rewards[seat, world] = rewards.get(agent, 0)
            if agent in observations:
                self._seen[seat][:, world] = observations[agent]
            if terminated.get(agent) or terminated.get("__all__") or agent not in observations:
                self._terminated[seat, world] = True
            elif not (truncated.get(agent) or truncated.get("__all__")):
                live.append(agent)
        if len(live) < len(observations):
            self._admit(
                world,
                {
                    a: o
                    for a, o in observations.items()
                    if not (terminated.get(a) or truncated.get(a))
                },
            )

    def _admit(self, world: int, observations: dict[str, Any]) -> None:
        """Seat the agents that have not acted yet."""
        for agent, observation in observations.items():
            seat = self._index.get(agent)
            if seat is not None and not self._end[seat, world]:
                self._begin[seat, world] = self._end[seat, world] = self._step
                self._seen[seat][:, world] = observation
                self._live[world].append(agent)


def _rows(sizes: list[int], worlds: int) -> tuple[Floats, list[Floats]]:
    whole = np.zeros((sum(sizes), worlds), np.float32)
    return whole, np.split(whole, np.cumsum(sizes)[:-1])
