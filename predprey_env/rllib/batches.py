"""What a runner keeps of the episodes that it plays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from predprey_env.evaluation.table import Counts
from predprey_env.learning.transitions import Layout, Recording
from predprey_env.policies.policy import Floats, Policy
from predprey_env.rllib.arena import NativeWorlds
from predprey_env.rllib.env_list import EnvList
from predprey_env.rollout.loop import decider


@dataclass
class EpisodeBatch:
    """Whole episodes that had one seating. Arrays are (seat, episode) unless they say otherwise."""

    seating: dict[str, str]  # each agent's policy
    returns: NDArray[np.float64]
    agent_lengths: NDArray[np.int64]
    lengths: NDArray[np.int64]  # (episode,)
    counts: Counts | None  # for the episode table, if the batched kernel played
    rows: Floats | None  # (step, feature) for the replay buffer, if they were recorded
    numbers: list[int] = field(default_factory=list)

    def env_steps(self) -> int:
        return int(self.lengths.sum())

    def agent_steps(self) -> int:
        return int(self.agent_lengths.sum())


def collect(
    worlds: NativeWorlds | EnvList,
    steps: Iterator[int],
    *,
    seating: dict[str, str],
    policies: Sequence[Policy],
    layout: Layout,
    is_learner: Sequence[bool] | None,
) -> EpisodeBatch:
    """Run a rollout to its end. With `is_learner`, record every step for the replay buffer."""
    returns = np.zeros(worlds.rewards.shape)
    observations, actions, rewards = [], [], []

    def watched() -> Iterator[int]:
        for step in steps:
            np.add(returns, worlds.rewards, out=returns)
            if is_learner is not None:
                observations.append(worlds.observations.copy())
                actions.append(worlds.actions.copy())
                rewards.append(worlds.rewards.copy())
            yield step

    counts = worlds.play_out(watched())
    begin, end, terminated = worlds.spans()
    rows = None
    if is_learner is not None:
        if not all(is_learner):
            # The critics' targets need what the fixed policies would do at the last observation.
            decider(worlds, policies, worlds.keys)(len(actions) - 1)
        joint = np.array([*actions[1:], worlds.actions]).reshape(len(actions), -1, len(worlds.keys))
        ends = np.cumsum([len(chosen) for chosen in worlds.seat_actions()])
        by_seat = np.split(joint, ends[:-1], axis=1)
        recording = Recording(
            np.array(observations), by_seat, np.array(rewards[1:]), begin, end, terminated
        )
        rows = layout.rows(recording, is_learner)
    return EpisodeBatch(seating, returns, end - begin, end.max(axis=0), counts, rows)
