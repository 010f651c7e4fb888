"""Every behaviour measure of one model, as the tables that a study stores."""

from collections.abc import Sequence

import pandas as pd

from predprey_env.analysis.behaviour import (
    FRAMES,
    likeness,
    neural_diversity,
    occupancy,
    separation,
)
from predprey_env.analysis.cross_mapping import SHORTEST_EPISODE, coupling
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


def profile(model: Model, others: Sequence[Model], trial: Trial) -> dict[str, pd.DataFrame]:
    """Measure the first episodes of the learned teams, and of those that serve as controls."""
    task, teams = model.task, paper_teams(model.task)
    chasers, interceptors, _ = pure_teams(task)
    matches = own_matches(
        model, {t: teams[t] for t in [*learned_teams(task), chasers, interceptors]}
    )
    matches |= {k: match for k, match in stranger_matches(model, others).items() if k == STRANGERS}
    rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in COLUMNS}
    for team, match in matches.items():
        recording = record(
            match.predators, match.prey, min(trial.episodes, _MOST_EPISODES),
            min(trial.steps, _MOST_STEPS), trial.seed,
        )  # fmt: skip
        for frame in FRAMES:
            maps = {agent: occupancy(recording, agent, frame) for agent in task.predators}
            rows["separation"].append((team, frame, separation(list(maps.values()))))
            for agent in maps if team in (TRAINED, chasers, interceptors) else ():
                rows["occupancy"] += [(team, agent, frame, *c) for c in enumerate(maps[agent].flat)]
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
            rows["coupling"] += [
                (team, *row) for row in coupling(recording).itertuples(index=False)
            ]
    return {name: pd.DataFrame(rows[name], columns=COLUMNS[name]) for name in COLUMNS}
