"""A task with a policy on every seat."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.env.task import Role, Task, role_of
from predprey_env.policies.model import Model, load_model
from predprey_env.policies.names import ModelAgent, bind, is_model, read_source, task_for
from predprey_env.policies.policy import Policy


@dataclass(frozen=True)
class Lineup:
    task: Task
    policies: list[Policy]


def read_team(team: Any, role: Role) -> list[Any]:
    """One source per seat, from a list, a comma-separated string, or one model for its team."""
    if isinstance(team, Path) or (isinstance(team, str) and is_model(team.strip())):
        team = load_model(team.strip() if isinstance(team, str) else team)
    if isinstance(team, Model):
        return [ModelAgent(team, agent) for agent in team.task.agents if role_of(agent) == role]
    if isinstance(team, str):
        # A path may hold commas of its own.
        path, _, agent = team.rpartition(":")
        team = [team] if "," not in agent and is_model(path.strip()) else team.split(",")
    return [read_source(each) for each in (team if isinstance(team, list | tuple) else [team])]


def line_up(
    predators: Any, prey: Any, options: Mapping[str, Any], deterministic: bool | None = None
) -> Lineup:
    """Seat both teams, on the task that their models were trained on with `options` on top."""
    hunters, hunted = read_team(predators, "predator"), read_team(prey, "prey")
    task = task_for(hunters + hunted, options)
    for team, option in (hunters, "num_predators"), (hunted, "num_prey"):
        if len(team) != getattr(task, option):
            raise InputError(
                f"the task has {option}={getattr(task, option)}, but the team has {len(team)}; "
                f"name one policy per seat, or set {option}"
            )
    seats = zip(hunters + hunted, task.agents, strict=True)
    return Lineup(task, [bind(s, task, role_of(agent), deterministic) for s, agent in seats])
