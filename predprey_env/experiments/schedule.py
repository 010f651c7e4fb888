"""From a config's matches to RLlib's policies and policy mapping."""

from dataclasses import dataclass
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.env.task import Role
from predprey_env.experiments.config import LEARNER, SHARED, Experiment
from predprey_env.policies.lineup import read_team
from predprey_env.policies.names import ModelAgent, bind, is_model


@dataclass(frozen=True)
class Schedule:
    """An RLlib policy mapping that takes the matches in turn, a round of episodes each."""

    matches: list[dict[str, str]]  # each agent's policy id
    fixed: dict[str, Any]  # the loaded source of each policy that does not learn
    round_size: int

    def __call__(self, agent_id: str, episode: Any, **kwargs: Any) -> str:
        return self.matches[episode.index // self.round_size % len(self.matches)][agent_id]

    @property
    def policies(self) -> list[str]:
        return list(dict.fromkeys(policy for match in self.matches for policy in match.values()))

    @property
    def learners(self) -> list[str]:
        """The agents that learn in at least one match."""
        agents = self.matches[0]
        return [a for a in agents if any(match[a] not in self.fixed for match in self.matches)]

    @property
    def models_met(self) -> list[str]:
        return sorted({s.model.name for s in self.fixed.values() if isinstance(s, ModelAgent)})


def read_schedule(experiment: Experiment) -> Schedule:
    """Load and check every fixed policy, so that a wrong name fails before any training."""
    task, matches, fixed = experiment.task, [], {}
    for number, match in enumerate(experiment.matches):
        seats = {}
        teams: list[tuple[Role, Any, list[str]]] = [
            ("predator", match.predators, task.predators),
            ("prey", match.prey, task.prey),
        ]
        for role, team, agents in teams:
            for agent, source in zip(agents, _sources(team, role, len(agents)), strict=True):
                if source in (LEARNER, SHARED):
                    seats[agent] = agent if source == LEARNER else f"shared_{role}"
                else:
                    bind(source, task, role)
                    seats[agent] = f"match_{number}_{agent}"
                    fixed[seats[agent]] = source
        if fixed.keys() >= set(seats.values()):
            raise InputError(f"nobody learns in match {number + 1}; write {LEARNER!r} for a seat")
        matches.append(seats)
    schedule = Schedule(matches, fixed, experiment.training.parallel_episodes)
    for agent in task.agents:
        if len({match[agent] for match in matches} - fixed.keys()) > 1:
            raise InputError(f"{agent} learns both alone and shared; a seat has one learner")
    if experiment.training.switch_between and set(schedule.learners) & set(task.prey):
        raise InputError("with switch_between only predators learn; name a prey in [[matches]]")
    return schedule


def _sources(team: Any, role: Role, size: int) -> list[Any]:
    if isinstance(team, str) and team.strip().lower() in (LEARNER, SHARED):
        return [team.strip().lower()] * size
    if isinstance(team, str) and is_model(team.strip()):
        sources = read_team(team, role)
    else:
        names = [name.strip() for name in (team.split(",") if isinstance(team, str) else team)]
        sources = [
            name.lower() if name.lower() in (LEARNER, SHARED) else read_team([name], role)[0]
            for name in names
        ]
    if len(sources) != size:
        raise InputError(f"the task has {size} {role} seat(s), but {team!r} fills {len(sources)}")
    return sources
