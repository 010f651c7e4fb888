"""The data from which the page replays a trained and a cloned team."""

from typing import Any

from predprey_env.analysis.paper import TRAINED, clone_teams, paper_teams, team_label
from predprey_env.analysis.recording import record
from predprey_env.analysis.scores import Scores
from predprey_env.env.palette import seat_number
from predprey_env.env.task import role_of
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent
from predprey_env.report.drawing import FAINT, agent_colour

_EPISODES, _STEPS = 3, 400


def replay_data(model: Model, scores: Scores, trial: Trial) -> dict[str, Any]:
    """The first episodes of the first model of `scores`: its trained team and its best clones."""
    task, clones = model.task, list(clone_teams(model.task))
    shown = [TRAINED, clones[scores.means(clones)[0].argmax()]] if clones else [TRAINED]
    radii = {"predator": task.predator_radius, "prey": task.prey_radius}
    teams = []
    for team in shown:
        seats = paper_teams(task)[team]
        recording = record(
            [ModelAgent(model, agent) for agent in seats], model, min(_EPISODES, trial.episodes),
            min(_STEPS, trial.steps), trial.seed, deterministic=trial.deterministic,
        )  # fmt: skip
        bodies: list[dict[str, Any]] = [
            {
                "colour": agent_colour(agent),
                "radius": radii[role_of(agent)] / task.arena_size,
                "label": seat_number(agent) if role_of(agent) == "predator" else "",
                "isPrey": role_of(agent) == "prey",
            }
            for agent in seats + task.prey
        ]
        obstacle = {"colour": FAINT, "radius": task.obstacle_radius / task.arena_size, "label": ""}
        episodes = [
            {
                # In thousandths of the arena's half-width.
                "positions": (1000 * path[played] / task.arena_size).round().astype(int).tolist(),
                "hits": hits[played, : task.num_predators].sum(axis=1).cumsum().tolist(),
            }
            for path, hits, played in zip(
                recording.positions, recording.hits.astype(int), recording.played, strict=True
            )
        ]
        bodies += [obstacle] * task.num_obstacles
        teams.append({"label": team_label(team), "bodies": bodies, "episodes": episodes})
    return {"model": scores.models[0], "teams": teams}
