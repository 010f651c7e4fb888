"""From a config's names to the loaded policies of a training, and RLlib's policy mapping."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from predprey_env.base.code import code_hash
from predprey_env.base.errors import InputError
from predprey_env.env.task import ROLES, Role, role_of
from predprey_env.evaluation.opponents import Opponent
from predprey_env.experiments.config import LEARNER, SHARED, Experiment
from predprey_env.learning.initial import resumed_actor
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.lineup import read_team
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent, bind, is_model, read_model, read_source


@dataclass(frozen=True)
class Schedule:
    """An RLlib policy mapping that takes the matches in turn, an episode each."""

    matches: list[dict[str, str]]  # each agent's policy id
    fixed: dict[str, Any]  # the loaded source of each policy that does not learn
    start_from: Model | None = None  # with an actor for each agent that learns
    opponents: list[Opponent] = field(default_factory=list)  # for the learning curves
    # The hashes of the user's scenario and critic.
    code: dict[str, str] = field(default_factory=dict)

    def __call__(self, agent_id: str, episode: Any, **kwargs: Any) -> str:
        return self.matches[episode.index % len(self.matches)][agent_id]

    @property
    def policies(self) -> list[str]:
        return list(dict.fromkeys(policy for match in self.matches for policy in match.values()))

    @property
    def learning(self) -> dict[str, list[str]]:
        """The agents of each policy that learns."""
        return {
            policy: [a for a in self.matches[0] if any(m[a] == policy for m in self.matches)]
            for policy in self.policies
            if policy not in self.fixed
        }

    @property
    def learners(self) -> list[str]:
        """The agents that learn in at least one match."""
        agents = self.matches[0]
        return [a for a in agents if any(match[a] not in self.fixed for match in self.matches)]

    def inputs(self) -> dict[str, str]:
        """The hash of each thing that the config only names."""
        sources = self.fixed | {
            f"{opponent.column}[{seat}]": source
            for opponent in self.opponents
            for seat, source in enumerate(opponent.sources)
        }
        sources |= {"start_from": self.start_from} if self.start_from else {}
        return self.code | {
            name: fingerprint(source)
            for name, source in sources.items()
            if not isinstance(source, str)
        }

    def hits_by_match(self, hits_by_policy: Mapping[str, float]) -> dict[str, float]:
        """For a pool, the hits in each match. A fixed policy's id belongs to one match."""
        return {
            f"hits_match_{number}": hits_by_policy[policy]
            for number, match in enumerate(self.matches if len(self.matches) > 1 else (), 1)
            for policy in match.values()
            if policy in self.fixed and policy in hits_by_policy
        }


def read_schedule(experiment: Experiment) -> Schedule:
    """Load and check everything that the config names, so that it fails before any training."""
    task, training, matches, fixed = experiment.task, experiment.training, [], {}
    for number, match in enumerate(experiment.matches):
        seats = {}
        for role, team in zip(ROLES, (match.predators, match.prey), strict=True):
            agents = task.team(role)
            for agent, source in zip(agents, _sources(team, role, len(agents)), strict=True):
                if source in (LEARNER, SHARED):
                    seats[agent] = agent if source == LEARNER else f"shared_{role}"
                else:
                    bind(source, task, agent)
                    seats[agent] = f"match_{number}_{agent}"
                    fixed[seats[agent]] = source
        if fixed.keys() >= set(seats.values()):
            raise InputError(f"nobody learns in match {number + 1}; write {LEARNER!r} for a seat")
        matches.append(seats)
    classes = {"scenario": task.scenario, "critic": training.recipe.critic}
    code = {name: code_hash(kind) for name, kind in classes.items() if kind}
    schedule = Schedule(matches, fixed, None, experiment.curves.load(task), code)
    for agent in task.agents:
        if len({match[agent] for match in matches} - fixed.keys()) > 1:
            raise InputError(f"{agent} learns both alone and shared; a seat has one learner")
    if training.switch_between and set(schedule.learners) & set(task.prey):
        raise InputError("with switch_between only predators learn; name a prey in [[matches]]")
    if training.start_from is None:
        return schedule
    return replace(schedule, start_from=_parent(training.start_from, experiment, schedule))


def _parent(name: str, experiment: Experiment, schedule: Schedule) -> Model:
    task, training = experiment.task, experiment.training
    source, actors = read_model(name) or read_source(name), {}
    if not isinstance(source, Model | ModelAgent):
        raise InputError(f"start_from must be a model or MODEL:AGENT, got {name!r}")
    for agent in schedule.learners:
        team = task.team(role_of(agent))
        owns = read_team(source, role_of(agent), len(team))
        if not owns:
            raise InputError(f"start_from = {name!r} has no {role_of(agent)} for {agent}")
        own = owns[team.index(agent)]
        bind(own, task, agent)
        actors[agent] = own.model.actor(own.agent)
        if (choices := actors[agent].spec.chooses_between) != training.switch_between:
            raise InputError(f"start_from = {name!r} needs switch_between = {list(choices)}")
    for agents in schedule.learning.values():
        ids = len(agents) if training.recipe.agent_id and len(agents) > 1 else 0
        resumed_actor([actors[agent] for agent in agents], ids, training.recipe)
    return replace(own.model, actors=actors)


def _sources(team: Any, role: Role, size: int) -> list[Any]:
    if isinstance(team, str) and team.strip().lower() in (LEARNER, SHARED):
        return [team.strip().lower()] * size
    if isinstance(team, str) and (is_model(team.strip()) or "," not in team):
        sources = read_team(team, role, size)
    else:
        names = [name.strip() for name in (team.split(",") if isinstance(team, str) else team)]
        sources = [
            name.lower() if name.lower() in (LEARNER, SHARED) else read_source(name)
            for name in names
        ]
    if len(sources) != size:
        raise InputError(f"the task has {size} {role} seat(s), but {team!r} fills {len(sources)}")
    return sources
