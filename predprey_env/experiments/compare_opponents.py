"""Who plays whom in a comparison. Nobody is scored against a policy that it trained with."""

from collections.abc import Iterator, Sequence
from itertools import product

from predprey_env.base.errors import InputError, blaming
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.compare_config import Cell, Comparison
from predprey_env.experiments.compare_scores import (
    OTHER,
    ROLES,
    Entry,
    Pairing,
    Team,
    stand_ins,
)
from predprey_env.experiments.study_origins import content_hashes, trained_against
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.lineup import read_team
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent, without_quirks

# Where a config names no opponents, those of these that fit the task and were not met.
_USUAL = {"predators": ("strong", "interceptor"), "prey": ("strong", "evader")}

# For each group and scored side: the opponents' teams by name, before they are fitted to a task.
Panels = dict[tuple[str, str], dict[str, Team]]


def sides_of(cell: Cell) -> list[str]:
    """The sides that the cell's models have learned, or will."""
    learners = cell.training[1].learners if cell.training else cell.models[0].actors
    return [side for side, role in ROLES.items() if set(cell.task.team(role)) & set(learners)]


def _has_met(cell: Cell, models: Sequence[Model], side: str, opponents: Team) -> bool:
    """Whether this side of the cell's models and any of the opponents trained together."""
    own = {each for model in models for each in content_hashes(model)}
    # Every actor of a model with one of these hashes counts as met.
    related: set[str] = set()
    met = set(own)
    if cell.training:
        schedule, seats = cell.training[1], cell.task.team(ROLES[OTHER[side]])
        policies = {match[agent] for match in schedule.matches for agent in seats}
        fixed = (schedule.fixed[policy] for policy in policies & schedule.fixed.keys())
        met |= {fingerprint(without_quirks(source)) for source in fixed}
        related.update(content_hashes(schedule.start_from) if schedule.start_from else ())
    else:
        related.update(*(trained_against(model.provenance) or () for model in models))
    opponents = list(map(without_quirks, opponents))
    sources = (each.model for each in opponents if isinstance(each, ModelAgent))
    return bool((met | related) & set(map(fingerprint, opponents))) or any(
        related & set(content_hashes(model)) or own & (trained_against(model.provenance) or set())
        for model in sources
    )


def named_opponents(comparison: Comparison) -> Panels:
    """The opponents that exist already. One that does not fit, or that is met, is refused."""
    panels: Panels = {}
    groups: dict[tuple[str, str], list[Cell]] = {}
    for cell in comparison.cells:
        for side in sides_of(cell):
            groups.setdefault((cell.group, side), []).append(cell)
    rivals = {rival.condition for rival in comparison.rivals}
    for (group, side), cells in groups.items():
        panels[group, side], other = {}, OTHER[side]
        for team in getattr(comparison.opponents, other, _USUAL[other]):
            name = team.strip() if isinstance(team, str) else ",".join(team)
            if name in rivals:
                continue
            try:
                with blaming(f"opponents.{other}: {name}"):
                    panels[group, side][name] = _checked(team, cells, side, comparison.evaluation)
            except InputError:
                if comparison.opponents:
                    raise
    _require_opponents(comparison, panels)
    return panels


def _checked(team: object, cells: Sequence[Cell], side: str, trial: Trial) -> Team:
    role = ROLES[OTHER[side]]
    for cell in cells:
        opponents = read_team(team, role, len(cell.task.team(role)))
        Pairing(side, stand_ins(cell.task, side), opponents, cell.task, trial).rehearse()
        if _has_met(cell, cell.models, side, opponents):
            raise InputError(f"the {side} of {cell.label} meet it in training; name another")
    return read_team(team, role)


def _require_opponents(comparison: Comparison, panels: Panels) -> None:
    served = {key for key, panel in panels.items() if panel}
    for rival in comparison.rivals:
        for side in rival_sides(comparison, rival):
            if side not in sides_of(rival):
                raise InputError(f"opponents.{side}: {rival.condition} has no trained {side}")
            for cell in (cell for cell in comparison.cells if cell.group == rival.group):
                if misfit := cell.task.misfit(rival.task, ROLES[side]):
                    raise InputError(
                        f"{rival.condition} cannot meet {cell.label}: it is trained with {misfit}"
                    )
            served.add((rival.group, OTHER[side]))
    for cell in comparison.cells:
        if not any((cell.group, side) in served for side in sides_of(cell)):
            other = OTHER[sides_of(cell)[0]]
            raise InputError(f"{cell.label} has no opponent; name some in [opponents], as {other}")


def rival_sides(comparison: Comparison, rival: Cell) -> list[str]:
    return [side for side in ROLES if rival.condition in getattr(comparison.opponents, side)]


def leave_out_met(panels: Panels, entries: Sequence[Entry]) -> Iterator[str]:
    """Drop each opponent that some model turns out to know, and say so.

    A seed and a recipe always give the same weights, so a run can be a shipped model's twin.
    """
    for (group, side), panel in panels.items():
        scored = [entry for entry in entries if entry.cell.group == group and side in entry.teams]
        for name, team in list(panel.items()):
            if twin := next((e for e in scored if _has_met(e.cell, [e.model], side, team)), None):
                del panel[name]
                yield (
                    f"The opponent {name} is left out, because the {side} of {twin.cell.label}, "
                    f"seed {twin.seed}, trained against the same weights."
                )


def cross_pairs(entries: Sequence[Entry], trial: Trial) -> Iterator[tuple[Entry, Entry]]:
    """Each model's predators with the next unmet prey of each cell of its group that fits."""
    cells: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        cells.setdefault((entry.cell.group, entry.cell.condition), []).append(entry)
    for ((group, _), hunters), ((other_group, _), hunted) in product(cells.items(), repeat=2):
        first, last = hunters[0], hunted[0]
        if group != other_group or "predators" not in first.teams or "prey" not in last.teams:
            continue
        try:
            teams = first.teams["predators"], last.teams["prey"]
            Pairing("predators", *teams, first.cell.task, trial).rehearse()
        except InputError:
            continue
        for start, entry in enumerate(hunters, 1):
            in_turn = (hunted[(start + step) % len(hunted)] for step in range(len(hunted)))
            for prey in in_turn:
                if not _has_met(entry.cell, [entry.model], "predators", prey.teams["prey"]):
                    yield entry, prey
                    break
