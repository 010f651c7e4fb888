"""A training's curves, kept as a table and for TensorBoard."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from tensorboardX import SummaryWriter

from predprey_env.store.storage import Storage

_LOSSES = ("critic_loss", "actor_loss", "entropy")


class History:
    def __init__(self, columns: Mapping[str, Any]) -> None:
        """`columns` are those of an earlier History, or empty."""
        self._rows: list[dict[str, Any]] = pd.DataFrame(columns).to_dict("records")
        self._shown = len(self._rows)

    def add(self, result: Mapping[str, Any], seconds: float, scores: Mapping[str, float]) -> None:
        """Take one result of `Algorithm.train()`, the time that it took, and any more columns."""
        sampled, last = result["env_runners"], self._rows[-1] if self._rows else {}
        row = {
            "episodes": last.get("episodes", 0) + int(sampled["num_episodes"]),
            "steps": last.get("steps", 0) + int(sampled["num_env_steps_sampled"]),
            "seconds": round(last.get("seconds", 0) + seconds, 3),
            "hits": sampled.get("hits_mean", math.nan),
            **scores,
        }
        for policy, values in sorted(result["learners"].items()):
            row |= {f"{policy}_{name}": values[name] for name in _LOSSES if name in values}
        self._rows.append(row)

    def columns(self) -> dict[str, Any]:
        return {str(name): values.to_numpy() for name, values in pd.DataFrame(self._rows).items()}

    def write(self, storage: Storage, folder: str) -> None:
        storage.write(
            f"{folder}progress.csv", pd.DataFrame(self._rows).to_csv(index=False).encode()
        )
        news, self._shown = self._rows[self._shown :], len(self._rows)
        if not news:
            return
        with tempfile.TemporaryDirectory() as scratch:
            with SummaryWriter(scratch) as writer:
                for row in news:
                    for name, value in row.items():
                        if not math.isnan(value):
                            writer.add_scalar(name, value, row["steps"])
            (events,) = Path(scratch).iterdir()
            # TensorBoard reads a folder's files in the order of their names.
            name = f"{folder}tensorboard/events.out.tfevents.{news[0]['steps']:012}"
            storage.write(name, events.read_bytes())
