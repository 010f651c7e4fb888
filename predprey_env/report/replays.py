"""The data from which the page replays a match."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from predprey_env.env.palette import seat_number
from predprey_env.env.task import role_of
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.names import origin
from predprey_env.report.drawing import FAINT, agent_colour

REPLAYS_FILE = "replays.json"
_EPISODES, _STEPS = 3, 400


def _film(worlds: Worlds, steps: Iterator[int]) -> list[dict[str, Any]]:
    """Each world's episode. Lengths are in thousandths of the arena's half-width."""
    scale, predators = 1000 / worlds.task.arena_size, worlds.task.num_predators
    frames = [
        (scale * worlds.state[:, :2], scale * worlds.discs(), worlds.hits[:predators].sum(axis=0))
        for _ in steps
    ]
    positions, discs, hits = (np.round(each).astype(int) for each in zip(*frames, strict=True))
    arrays = {"positions": positions, "discs": discs, "hits": hits.cumsum(axis=0)}
    return [
        {name: array[: last + 1, ..., world].tolist() for name, array in arrays.items()}
        for world, last in enumerate(worlds.steps)
    ]


def replay_of(predators: Any, prey: Any, trial: Trial, **options: Any) -> dict[str, Any]:
    """The openings of the first episodes that `evaluate` would play, fit for JSON."""
    trial = trial.replace(episodes=min(_EPISODES, trial.episodes), steps=min(_STEPS, trial.steps))
    lineup = trial.line_up(predators, prey, options)
    task = lineup.task
    bodies = [
        {"colour": FAINT, "radius": body.radius / task.arena_size, "label": ""}
        for body in task.bodies
    ]
    for body, seat, policy in zip(bodies, task.agents, lineup.policies, strict=False):
        agent, is_prey = getattr(origin(policy), "agent", seat), role_of(seat) == "prey"
        label = "" if is_prey else seat_number(agent)
        body.update(colour=agent_colour(agent), label=label, isPrey=is_prey)
    [episodes] = trial.play(lineup, _film)
    return {"bodies": bodies, "episodes": episodes}
