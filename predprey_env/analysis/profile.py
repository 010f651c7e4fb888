"""Every behaviour measure of one model, as the tables that a study stores."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from predprey_env.analysis.behaviour import (
    FRAMES,
    likeness,
    neural_diversity,
    occupancy,
    separation,
)
from predprey_env.analysis.cross_mapping import SHORTEST_EPISODE, coupling
from predprey_env.analysis.matches import Match, side_by_side
from predprey_env.analysis.paper import TRAINED, learned_teams, paper_teams
from predprey_env.analysis.recording import record
from predprey_env.analysis.teams import own_matches, pure_teams, stranger_matches
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.model import Model

STRANGERS, SCRIPTED_PAIR = "strangers_0", "chaser_and_interceptor"
# Each table's columns. An occupancy map takes one row per cell.
COLUMNS = {
    "occupancy": ["team", "agent", "frame", "cell", "share"],
    "separation": ["team", "frame", "distance"],
    "likeness": ["agent", "chaser", "interceptor"],
    "diversity": ["team", "distance"],
    "coupling": ["team", "library", "skill", "null"],
}
_MOST_EPISODES, _MOST_STEPS = 100, 1000


def _measure(trial: Trial, team: str, match: Match) -> dict[str, list[tuple[Any, ...]]]:
    """The rows that one team adds to each table."""
    recording = record(
        match.predators, match.prey, min(trial.episodes, _MOST_EPISODES),
        min(trial.steps, _MOST_STEPS), trial.seed,
    )  # fmt: skip
    task = recording.task
    chasers, interceptors, _ = pure_teams(task)
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in COLUMNS}
    for frame in FRAMES:
        maps = {agent: occupancy(recording, agent, frame) for agent in task.predators}
        rows["separation"].append((team, frame, separation(list(maps.values()))))
        if team in (TRAINED, chasers, interceptors):
            rows["occupancy"] += [
                (team, agent, frame, *cell)
                for agent in maps
                for cell in enumerate(maps[agent].flat)
            ]
    if team in (TRAINED, STRANGERS):
        seen = recording.predator_observations()
        rows["diversity"].append((team, neural_diversity(match.predators, seen, task)))
    if team == TRAINED:
        pair = neural_diversity(["chaser", "interceptor"], seen, task)
        rows["diversity"].append((SCRIPTED_PAIR, pair))
        for agent, policy in zip(task.predators, match.predators, strict=True):
            own = recording.observations[agent][recording.played]
            rows["likeness"].append((agent, *likeness(policy, own, task).values()))
    is_long = trial.steps >= SHORTEST_EPISODE and recording.played[:, -1].sum() >= 2
    if team in (TRAINED, STRANGERS, chasers) and is_long:
        rows["coupling"] = [(team, *row) for row in coupling(recording).itertuples(index=False)]
    return rows


def profile(model: Model, others: Sequence[Model], trial: Trial) -> dict[str, pd.DataFrame]:
    """Measure the first episodes of the learned teams, and of those that serve as controls."""
    teams, (chasers, interceptors, _) = paper_teams(model.task), pure_teams(model.task)
    matches = {k: match for k, match in stranger_matches(model, others).items() if k == STRANGERS}
    matches |= own_matches(
        model, {team: teams[team] for team in [*learned_teams(model.task), chasers, interceptors]}
    )
    measured = side_by_side(partial(_measure, trial), matches).values()
    return {
        name: pd.DataFrame([row for rows in measured for row in rows[name]], columns=columns)
        for name, columns in COLUMNS.items()
    }
