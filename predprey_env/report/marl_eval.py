"""A comparison in the JSON layout that the marl-eval library reads."""

import json
from typing import Any

import pandas as pd

from predprey_env.report.curves import resampled

# That library wants as many for every run.
_POINTS = 20


def marl_eval(scores: pd.DataFrame, curves: pd.DataFrame) -> bytes:
    """A task is a group's side. Its `return` lists the hits on each opponent, negative for prey."""
    keys = ["group", "side", "condition", "seed"]
    learned = dict(list(curves.dropna(subset="hits").groupby(keys)))
    tasks: dict[str, Any] = {}
    for key, rows in scores.groupby(keys, sort=False):
        (group, side, condition, seed), run = key, {}
        sign = 1 if side == "predators" else -1
        if key in learned:
            steps, hits = resampled(learned[key], "steps", "opponent", _POINTS)
            for number, (step, returns) in enumerate(zip(steps, sign * hits.T, strict=True), 1):
                run[f"step_{number}"] = {"step_count": round(step), "return": returns.tolist()}
        run["absolute_metrics"] = {"return": (sign * rows["hits"]).tolist()}
        task = tasks.setdefault(f"{group}, {side}" if group else side, {})
        task.setdefault(condition, {})[f"seed_{seed}"] = run
    return json.dumps({"predprey-env": tasks}, indent=1).encode()
