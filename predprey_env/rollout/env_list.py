"""Any PettingZoo ParallelEnvs, stepped one by one behind the arrays of a batch of worlds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from predprey_env.base.errors import InputError
from predprey_env.policies.policy import Floats, Keys, action_rows, to_space
from predprey_env.rollout.trajectory import Seat, Spans, observation_rows


class EnvList:
    """Agents may leave early or join late. One that has left keeps its last observation."""

    def __init__(self, envs: Sequence[Any], seats: Sequence[Seat], step_limit: int) -> None:
        self.envs, self._seats, self._step_limit = envs, seats, step_limit
        self._index = {seat.agent: index for index, seat in enumerate(seats)}
        rows, widths = observation_rows(seats), [action_rows(s.action_space) for s in seats]
        self.observations = np.zeros((rows[-1].stop, len(envs)), np.float32)
        self.actions = np.zeros((len(seats), max(widths), len(envs)), np.float32)
        self.rewards = np.zeros((len(seats), len(envs)), np.float32)
        self._seen = [self.observations[own] for own in rows]
        self._chosen = [own[:width] for own, width in zip(self.actions, widths, strict=True)]

    def seat_observations(self) -> list[Floats]:
        return self._seen

    def seat_actions(self) -> list[Floats]:
        return self._chosen

    def start(self, keys: Keys) -> None:
        self._step, shape = 0, self.rewards.shape
        self.spans = Spans(*np.zeros((2, *shape), np.int64), *np.zeros((2, *shape), np.bool_))
        # For each world, the agents that act next, and the last infos.
        self.live: list[list[str]] = [[] for _ in self.envs]
        self.infos: list[Any] = []
        for world, env in enumerate(self.envs):
            observations, infos = env.reset(seed=int(keys[world]) % 2**31)
            self.infos.append(infos)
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
        for world, live in enumerate(self.live):
            if live:
                self._advance_one(world, {a: actions[self._index[a]][world] for a in live})
        return sum(map(bool, self.live))

    def _advance_one(self, world: int, actions: dict[str, Any]) -> None:
        env, is_cut_off = self.envs[world], self._step >= self._step_limit
        observations, rewards, terminated, truncated, self.infos[world] = env.step(actions)
        live = self.live[world] = []
        for agent in actions:
            seat = self._index[agent]
            self.spans.end[seat, world] = self._step
            self.rewards[seat, world] = rewards.get(agent, 0)
            is_out_of_time = truncated.get(agent) or truncated.get("__all__")
            has_ended = terminated.get(agent) or terminated.get("__all__")
            if agent in observations:
                self._seen[seat][:, world] = observations[agent]
            elif not (has_ended or is_out_of_time) and agent in env.agents:
                raise InputError(
                    f"{agent} got no observation though its episode goes on, so the env takes "
                    "turns; use its parallel form, in which every agent acts on every step"
                )
            if has_ended or agent not in observations:
                self.spans.terminated[seat, world] = True
            elif is_out_of_time or is_cut_off:
                self.spans.truncated[seat, world] = True
            else:
                live.append(agent)
        if len(live) < len(observations) and not is_cut_off:
            ended = {a for a in observations if terminated.get(a) or truncated.get(a)}
            self._admit(world, {a: seen for a, seen in observations.items() if a not in ended})

    def _admit(self, world: int, observations: dict[str, Any]) -> None:
        """Seat the agents that have not acted yet."""
        for agent, observation in observations.items():
            seat = self._index.get(agent)
            if seat is not None and not self.spans.end[seat, world]:
                self.spans.begin[seat, world] = self.spans.end[seat, world] = self._step
                self._seen[seat][:, world] = observation
                self.live[world].append(agent)
