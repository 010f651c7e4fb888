"""Every step of a match: for the behaviour measures, for a user's own analysis, for offline RL."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from predprey_env.base import defaults
from predprey_env.base.errors import InputError, MissingExtraError
from predprey_env.base.files import replacing
from predprey_env.base.machine import require_memory
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.lineup import Lineup
from predprey_env.rollout.trajectory import Recorder, Trajectory, join, observation_rows, seats_of

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]


@dataclass(frozen=True)
class Recording:
    """Arrays begin (episode, step). Bodies are agents, then obstacles.

    Step t leads from moment t, by `actions[t]`, to `rewards[t]` and moment t + 1, so there is one
    more moment than there are steps. Everything after an episode's end is zero.
    """

    task: Task
    positions: Array  # (episode, moment, body, 2)
    velocities: Array  # (episode, moment, body, 2)
    hits: Array  # (episode, moment, agent), in the step that led there
    observations: dict[str, Array]  # By agent, (episode, moment, size)
    played: Array  # (episode, moment): whether the episode came this far
    actions: dict[str, Array]  # By agent, (episode, step, size), or (episode, step) if discrete
    rewards: Array  # (episode, step, agent)
    terminated: Array  # (episode,): whether it ended for good rather than ran out of time

    def predator_observations(self) -> Array:
        """Everything that any predator saw, as (sample, size)."""
        return np.concatenate([self.observations[a][self.played] for a in self.task.predators])

    def to_arrays(self) -> dict[str, Array]:
        """New arrays by name, as an .npz file has them. docs/evaluation.md lists them."""
        self._require_room(2 * self._bytes(), "these arrays")
        agents, shape = self.task.agents, self.played.shape
        bodies = np.concatenate([self.positions, self.velocities], axis=-1)
        parts = bodies[:, :, : len(agents)], self.positions[:, :, len(agents) :]
        arrays = {
            "states": np.concatenate([part.reshape(*shape, -1) for part in parts], axis=-1),
            **{f"observations_{agent}": self.observations[agent] for agent in agents},
            **{f"actions_{agent}": self.actions[agent] for agent in agents},
            "rewards": self.rewards,
            "hits": self.hits[:, 1:],
            "played": self.played[:, 1:],
            **self._ends(),
            "agents": np.array(agents),
            "task": np.array(self.task.model_dump_json()),
        }
        return {name: array.copy(order="C") for name, array in arrays.items()}

    def to_frame(self, observations: bool = False) -> "pd.DataFrame":
        """A row for each episode, step and agent: where it was, what it did, and what it got."""
        import pandas as pd

        agents, played = self.task.agents, self.played[:, 1:]
        vectors = {"action": self.actions} | (
            {"observation": self.observations} if observations else {}
        )
        widths = {k: max(np.atleast_3d(a).shape[2] for a in v.values()) for k, v in vectors.items()}
        self._require_room(
            played.size * len(agents) * (60 + 4 * sum(widths.values())), "this table"
        )

        def column(values: Array) -> Array:
            """From (episode, step or moment, agent or body)."""
            flat = values[:, : played.shape[1], : len(agents)].reshape(played.size, -1)
            flat = flat if played.all() else flat[played.ravel()]
            return flat.ravel() if flat.shape[1] > 1 else flat.repeat(len(agents))

        episode, step = np.indices((*played.shape, 1))[:2]
        seats = np.tile(np.arange(len(agents), dtype=np.int16), played.sum())
        columns = {
            "episode": column(episode),
            "step": column(step),
            "agent": pd.Categorical.from_codes(seats, agents),
            **{name: column(self.positions[..., i]) for i, name in enumerate(("x", "y"))},
            **{name: column(self.velocities[..., i]) for i, name in enumerate(("vx", "vy"))},
        }
        for kind, arrays in vectors.items():
            for i in range(widths[kind]):
                by_agent = [
                    array[..., i] if i < array.shape[2] else np.full_like(array[..., 0], np.nan)
                    for array in map(np.atleast_3d, arrays.values())
                ]
                columns[f"{kind}_{i}"] = column(np.stack(by_agent, axis=-1))
        columns |= {"reward": column(self.rewards), "hits": column(self.hits[:, 1:])}
        columns |= {name: column(ends[..., None]) for name, ends in self._ends().items()}
        return pd.DataFrame(columns, copy=False)

    def save(self, path: str | Path, observations: bool = False) -> None:
        """Write `to_arrays` to an .npz file, or `to_frame` to a .csv or .parquet file."""
        with replacing(path) as file:
            self.write(file, file_format(path), observations)

    def write(self, file: BinaryIO, suffix: str, observations: bool) -> None:
        if suffix == ".npz":
            np.savez(file, **self.to_arrays())  # type: ignore[arg-type]
        elif suffix == ".parquet":
            self.to_frame(observations).to_parquet(file, index=False)
        else:
            self.to_frame(observations).to_csv(file, index=False)

    def _ends(self) -> dict[str, Array]:
        """(episode, step): true at an episode's last step, under the way in which it ended."""
        last = np.arange(1, self.played.shape[1]) == self.played[:, 1:].sum(axis=1, keepdims=True)
        for_good = self.terminated[:, None]
        return {"terminated": last & for_good, "truncated": last & ~for_good}

    def _bytes(self) -> int:
        arrays = self.positions, self.velocities, self.hits, self.rewards
        return sum(a.nbytes for a in (*arrays, *self.observations.values(), *self.actions.values()))

    def _require_room(self, size: int, what: str) -> None:
        require_memory(self._bytes() + size, f"{what} and the recording")


def file_format(path: str | Path) -> str:
    """The suffix that says how a recording is saved. Without one, as for a pipe, it is CSV."""
    suffix = Path(path).suffix.lower() or ".csv"
    if suffix not in (".npz", ".csv", ".parquet"):
        raise InputError(f"cannot write {path}: a recording is an .npz, .csv or .parquet file")
    if suffix == ".parquet" and not find_spec("pyarrow"):
        raise MissingExtraError("a .parquet file needs pyarrow: pip install pyarrow")
    return suffix


def _keep(worlds: Worlds, steps: Iterator[int]) -> Trajectory:
    recorder = Recorder(worlds, seats_of(worlds.task), {"state": worlds.state, "hits": worlds.hits})
    for _ in recorder.watch(steps):
        pass
    kept = recorder.finish()
    return replace(kept, extras={**kept.extras, "state": kept.extras["state"].astype(np.float32)})


def record_lineup(trial: Trial, lineup: Lineup, threads: int | None = None) -> Recording:
    task, moments, one = lineup.task, trial.steps + 1, Worlds(lineup.task, 1)
    arrays = one.state, one.hits, one.observations, one.actions, one.rewards
    # Twice, because the blocks are joined.
    require_memory(2 * sum(a.nbytes for a in arrays) * trial.episodes * moments, "this recording")
    whole = join(trial.play(lineup, _keep, threads))
    played = np.arange(moments)[:, None] <= whole.spans.end[0]

    def by_episode(array: Array, is_played: Array) -> Array:
        if not is_played.all():
            array, kept = np.zeros((len(is_played), *array.shape[1:]), array.dtype), array
            mask = np.expand_dims(is_played, tuple(range(1, array.ndim - 1)))[: len(kept)]
            np.copyto(array[: len(kept)], kept, where=mask)
        return np.moveaxis(array, -1, 0)

    state, seen = by_episode(whole.extras["state"], played), by_episode(whole.observations, played)
    actions = [by_episode(whole.seat_actions(i)[:-1], played[1:]) for i in range(len(whole.seats))]
    if not task.continuous_actions:
        actions = [chosen[..., 0].astype(np.int64) for chosen in actions]
    return Recording(
        task,
        positions=state[..., :2],
        velocities=state[..., 2:],
        hits=by_episode(whole.extras["hits"], played),
        observations={
            agent: seen[..., rows]
            for agent, rows in zip(task.agents, observation_rows(whole.seats), strict=True)
        },
        played=played.T,
        actions=dict(zip(task.agents, actions, strict=True)),
        rewards=by_episode(whole.rewards, played[1:]),
        terminated=whole.spans.terminated[0].copy(),
    )


def record(
    predators: Any,
    prey: Any,
    episodes: int = defaults.RECORD_EPISODES,
    steps: int = defaults.STEPS,
    seed: int = 0,
    *,
    deterministic: bool | None = None,
    threads: int | None = None,
    **options: Any,
) -> Recording:
    """Play the episodes that `evaluate` would with these arguments, and keep every step."""
    trial = Trial.parse(
        {"episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic}
    )
    return record_lineup(trial, trial.line_up(predators, prey, options), threads)
