"""Play against fixed opponents. Hits in self-play stay flat, because both sides learn."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Count, Settings
from predprey_env.env.task import Role, Task, role_of
from predprey_env.evaluation.episodes import Trial
from predprey_env.evaluation.table import count_hits, seat_hits
from predprey_env.policies.lineup import Lineup, read_team
from predprey_env.policies.names import bind
from predprey_env.policies.policy import Policy
from predprey_env.policies.scripted import SCRIPTED

_USUAL: dict[Role, str] = {"prey": "evader", "predator": "interceptor"}


@dataclass(frozen=True)
class Opponent:
    role: Role
    name: str
    sources: list[Any]  # One for each seat of its role.

    @property
    def column(self) -> str:
        """The name of the score that the other side gets against it."""
        if self.role == "prey":
            return f"hits_on_{self.name}"
        return f"hits_taken_from_{self.name}{'s' * (self.name in SCRIPTED)}"

    def seated(self, task: Task) -> dict[str, Policy]:
        agents = task.team(self.role)
        if len(agents) != len(self.sources):
            raise InputError(
                f"the task has {len(agents)} {self.role} seat(s), but {self.name!r} fills "
                f"{len(self.sources)}"
            )
        return {a: bind(source, task, a) for a, source in zip(agents, self.sources, strict=True)}


class FixedOpponents(Settings):
    """Each team is written as for `evaluate`. With none, they are the evader and Interceptors."""

    prey: tuple[Any, ...] = ()
    predators: tuple[Any, ...] = ()
    episodes: Count = 96
    steps: Count = 100

    def load(self, task: Task) -> list[Opponent]:
        teams: dict[Role, Any] = {"prey": self.prey, "predator": self.predators}
        found = [_load(task, role, team) for role, each in teams.items() for team in each]
        for role, name in () if found else _USUAL.items():
            with suppress(InputError):  # A scenario may hide what the script needs to see.
                found.append(_load(task, role, name))
        columns = [opponent.column for opponent in found]
        for opponent in found:
            if columns.count(opponent.column) > 1:
                raise InputError(f"two fixed opponents are named {opponent.name!r}")
        return found

    def scores(
        self, task: Task, seated: Mapping[str, Policy], opponents: Sequence[Opponent]
    ) -> dict[str, float]:
        """Mean hits in the same episodes each time, with each opponent in place of its side."""
        trial = Trial(episodes=self.episodes, steps=self.steps)
        task, scores = task.replace(max_cycles=self.steps), {}
        for opponent in opponents:
            if all(a in seated or role_of(a) == opponent.role for a in task.agents):
                everyone = {**seated, **opponent.seated(task)}
                lineup = Lineup(task, [everyone[agent] for agent in task.agents])
                counts = trial.play(lineup, count_hits, threads=1)
                hits = sum(seat_hits(each)[: task.num_predators].sum() for each in counts)
                scores[opponent.column] = float(hits / self.episodes)
        return scores


def _load(task: Task, role: Role, team: Any) -> Opponent:
    if isinstance(team, Opponent):
        return team
    members = team if isinstance(team, list | tuple) else [team]
    labels = (getattr(each, "name", getattr(each, "__name__", each)) for each in members)
    name = ",".join(str(label).strip() for label in labels)
    name = name.lower() if name.lower() in SCRIPTED else name
    opponent = Opponent(role, name, read_team(team, role, len(task.team(role))))
    opponent.seated(task)
    return opponent
