"""The matches of a study, by the names that they have in its episode tables."""

from collections.abc import Sequence
from itertools import cycle, permutations
from typing import Any

from predprey_env.analysis.matches import Match
from predprey_env.analysis.paper import (
    TRAINED,
    clone_teams,
    learned_teams,
    paper_teams,
    scripted_teams,
)
from predprey_env.env.task import Task
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent

STEERING, STRANGERS = "steering_interceptors", "strangers"
# What can become of a teammate, and how a report says it.
MISHAPS = {
    "lost": "Lost",
    "still": "Frozen",
    "random": "Random",
    "chaser": "A Chaser",
    "interceptor": "An Interceptor",
    "steering_interceptor": "A steering Interceptor",
}
SCRIPTED_PREY = ("random", "evader")
# How a report names the teams of `pure_teams`.
PURE_LABELS = ("Chasers", "Interceptors", "Steering Interceptors")


def mixed_teams(task: Task) -> dict[str, list[str]]:
    """Each team in which one predator's policy also takes another's seat."""
    return {
        f"mix_{doubled}_replaces_{dropped}": [
            task.predators[doubled if seat == dropped else seat]
            for seat in range(task.num_predators)
        ]
        for doubled, dropped in permutations(range(task.num_predators), 2)
    }


def reseated_teams(task: Task) -> dict[str, list[str]]:
    """The trained policies in every other order; for more than three, in every rotation."""
    seats = tuple(range(task.num_predators))
    orders = permutations(seats) if len(seats) <= 3 else (seats[n:] + seats[:n] for n in seats)
    return {
        f"reseated_{'_'.join(map(str, order))}": [task.predators[index] for index in order]
        for order in orders
        if order != seats
    }


def pure_teams(task: Task) -> dict[str, list[str]]:
    """All Chasers, all Interceptors, and all steering Interceptors."""
    interceptors, *_, chasers = scripted_teams(task).items()
    return dict([chasers, interceptors]) | {STEERING: ["steering_interceptor"] * task.num_predators}


def labelled_teams(task: Task) -> dict[str, list[str]]:
    """The names of the learned and the pure teams, under the labels that a report gives them."""
    pure = zip(PURE_LABELS, pure_teams(task), strict=True)
    learned = {"Trained team": [TRAINED], "Clones": list(clone_teams(task))}
    return learned | {label: [team] for label, team in pure}


def with_agents_of(model: Model, team: Sequence[Any]) -> list[Any]:
    """A team in which each name of an agent stands for that agent of `model`."""
    return [ModelAgent(model, seat) if seat in list(model.actors) else seat for seat in team]


def own_matches(model: Model, teams: dict[str, list[str]]) -> dict[str, Match]:
    """These teams against the model's own prey."""
    return {name: Match(with_agents_of(model, team), model) for name, team in teams.items()}


def teammate_matches(model: Model) -> dict[str, Match]:
    """Each seat of the trained team in turn lost, or taken by a scripted policy."""
    matches = {}
    for mishap in MISHAPS:
        for seat in range(model.task.num_predators):
            team, is_lost = with_agents_of(model, model.task.predators), mishap == "lost"
            team[seat] = "still" if is_lost else mishap
            matches[f"{mishap}_at_{seat}"] = Match(team, model, seat if is_lost else None)
    return matches


def scripted_prey_matches(model: Model) -> dict[str, Match]:
    """The trained team and its clones against each scripted prey."""
    teams = paper_teams(model.task)
    return {
        f"{team}_vs_{prey}": Match(with_agents_of(model, teams[team]), [prey] * model.task.num_prey)
        for prey in SCRIPTED_PREY
        for team in learned_teams(model.task)
    }


def scripted_matches(task: Task) -> dict[str, Match]:
    """The matches in which no model plays."""
    return {
        f"{name}_vs_{prey}": Match(team, [prey] * task.num_prey)
        for prey in SCRIPTED_PREY
        for name, team in pure_teams(task).items()
    }


def visitor_matches(host: Model, others: Sequence[Model]) -> dict[str, Match]:
    """Each other model's trained team against the host's prey: one column of cross-play."""
    return {f"visitors_{place}": Match(other, host) for place, other in enumerate(others, 1)}


def stranger_matches(host: Model, others: Sequence[Model]) -> dict[str, Match]:
    """Predators from different models, clones and reseatings, against a prey that none has met.

    The strangers are the predators of the first `others`, each used once and in its own seat.
    There are none unless there are as many other models as seats.
    """
    agents, matches = host.task.predators, {}
    orders = cycle(reseated_teams(host.task).values())
    for turn, cloned in enumerate(agents if len(others) >= len(agents) else ()):
        strangers = [
            ModelAgent(others[(seat + turn) % len(agents)], agent)
            for seat, agent in enumerate(agents)
        ]
        clones = [ModelAgent(others[turn], cloned)] * len(agents)
        matches[f"strangers_{turn}"] = Match(strangers, host)
        matches[f"visiting_clones_{turn}"] = Match(clones, host)
        matches[f"visiting_reseated_{turn}"] = Match(
            with_agents_of(others[turn], next(orders)), host
        )
    return matches
