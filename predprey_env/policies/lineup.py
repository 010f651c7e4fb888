"""The one way from "these policies, these options" to a task with policies on its seats."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from predprey_env.base.code import code_files
from predprey_env.base.errors import InputError, suggest
from predprey_env.base.files import typed_path
from predprey_env.base.settings import Count, Settings
from predprey_env.env.task import Role, Task, role_of
from predprey_env.policies.identity import source_files
from predprey_env.policies.model import holds_model
from predprey_env.policies.names import (
    ModelAgent,
    bind,
    is_model,
    read_model,
    read_source,
    task_for,
)
from predprey_env.policies.policy import Policy
from predprey_env.policies.quirks import Quirky, split_quirks
from predprey_env.policies.scripted import SCRIPTED


@dataclass(frozen=True)
class Lineup:
    task: Task
    policies: list[Policy]

    def files(self) -> set[Path]:
        """What the policies and the scenario were read from, which no output may replace."""
        scenario = code_files(self.task.scenario)
        return scenario.union(*map(source_files, self.policies))

    def sampling(self) -> dict[str, bool]:
        """For each seat of a trained actor or an RLlib module, whether its actions are drawn."""
        seats = zip(self.task.agents, self.policies, strict=True)
        return {agent: policy.samples for agent, policy in seats if policy.samples is not None}


class _Sizes(Settings):
    num_predators: Annotated[Count, Field(le=1000)] | None = None
    num_prey: Annotated[Count, Field(le=1000)] | None = None


def read_team(team: Any, role: Role, size: int | None = None) -> list[Any]:
    """One source per seat, from a list, a comma-separated string, or one model for its team.

    Given a `size`, a model's actors take that many seats in turn, and a lone policy takes them all.
    """
    if isinstance(team, list | tuple):
        return [read_source(each) for each in team]
    if not (sources := _model_team(team, role)):
        if isinstance(team, str) and _is_list(team):
            return [read_source(each) for each in team.split(",")]
        _refuse_namesake(team)
        sources = [read_source(team)]
    return list(islice(cycle(sources), size)) if size else sources


def _model_team(team: Any, role: Role) -> list[Any]:
    """The role's actors if `team` is a whole model, each with any quirks that follow its name."""
    quirks = None
    if isinstance(team, str) and not is_model(team.strip()):
        team, quirks = split_quirks(team.strip())
    model = read_model(team)
    actors = [ModelAgent(model, agent) for agent in model.task.team(role)] if model else []
    return [Quirky(actor, quirks) for actor in actors] if quirks else actors


def _is_list(team: str) -> bool:
    # A path may hold commas of its own.
    path, _, agent = team.rpartition(":")
    is_file = is_model(path.strip().removeprefix("rllib:"))
    return "," in agent or ("," in path and not is_file)


def _refuse_namesake(team: Any) -> None:
    name = team.strip() if isinstance(team, str) else ""
    if name.lower() in SCRIPTED and holds_model(typed_path(name)):
        raise InputError(
            f"{name!r} is both a scripted policy and a model of yours here. Write ./{name} for "
            "the model, or rename it"
        )


def seat(
    sources: Mapping[str, Any], options: Mapping[str, Any], deterministic: bool | None = None
) -> tuple[Task, dict[str, Policy]]:
    """Seat some of the agents, on the task that their models were trained on with `options` on top.

    A whole model stands for its actor of that agent. The policies can be seated again, elsewhere.
    """
    sources = {agent: _read_seat(source, agent) for agent, source in sources.items()}
    task = task_for(sources.values(), options)
    agents = task.agents
    for agent in sources.keys() - set(agents):
        raise InputError(f"the task has no agent {agent!r}; {suggest(agent, agents)}")
    return task, {agent: bind(s, task, agent, deterministic) for agent, s in sources.items()}


def _read_seat(source: Any, agent: str) -> Any:
    team, number = _model_team(source, role_of(str(agent))), str(agent).rpartition("_")[2]
    if not team:
        _refuse_namesake(source)
        return read_source(source)
    return team[int(number) % len(team) if number.isdecimal() else 0]


def read_teams(predators: Any, prey: Any, options: Mapping[str, Any]) -> list[list[Any]]:
    """The sources of both teams, in the sizes that `options` ask for."""
    sizes = _Sizes.parse({key: options[key] for key in _Sizes.model_fields if key in options})
    if isinstance(predators, str) and isinstance(prey, str) and predators == prey:
        predators = prey = read_model(prey) or prey  # Read once.
    hunters = read_team(predators, "predator", sizes.num_predators)
    hunted = read_team(prey, "prey", sizes.num_prey)
    return [hunters, hunted]


def line_up(
    predators: Any, prey: Any, options: Mapping[str, Any], deterministic: bool | None = None
) -> Lineup:
    """Seat both teams, on the task that their models were trained on with `options` on top."""
    hunters, hunted = read_teams(predators, prey, options)
    task = task_for(hunters + hunted, options)
    for team, option in (hunters, "num_predators"), (hunted, "num_prey"):
        if len(team) != getattr(task, option):
            raise InputError(
                f"the task has {option}={getattr(task, option)}, but the team has {len(team)}; "
                f"name one policy per seat, or set {option}"
            )
    seats = zip(hunters + hunted, task.agents, strict=True)
    return Lineup(task, [bind(source, task, agent, deterministic) for source, agent in seats])
