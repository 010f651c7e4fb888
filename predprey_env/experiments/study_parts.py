"""The parts of a study. Each needs nothing but its arguments, so it can run on any machine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from predprey_env.analysis import teams
from predprey_env.analysis.matches import Match, Played, play, side_by_side
from predprey_env.analysis.paper import paper_teams
from predprey_env.analysis.profile import COLUMNS, profile
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.lineup import read_team
from predprey_env.policies.model import MODEL_FILE, Model
from predprey_env.policies.names import ModelAgent
from predprey_env.report.export import to_csv

SCRIPTED_PART = "parts/scripted"
Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Part:
    folder: str
    tables: Sequence[str]
    measure: Callable[[], Tables]

    @property
    def files(self) -> list[str]:
        return [f"{self.folder}/{table}.csv" for table in self.tables]


def model_folder(index: int) -> str:
    """By number, because a model's name may be any path."""
    return f"parts/{index + 1}"


REPLAYED_MODEL = f"{model_folder(0)}/{MODEL_FILE}"


def run_part(part: Part) -> dict[str, bytes]:
    tables = part.measure()
    return {
        file: to_csv(tables[name]).encode()
        for name, file in zip(part.tables, part.files, strict=True)
    }


def _episodes(played: dict[str, Played]) -> pd.DataFrame:
    joined = pd.concat({team: each.episodes for team, each in played.items()}, names=["team"])
    return joined.reset_index("team")


def _who_played(matches: dict[str, Match]) -> pd.DataFrame:
    def names(seats: list[object]) -> str:
        return ", ".join(
            f"{seat.model.name}:{seat.agent}" if isinstance(seat, ModelAgent) else str(seat)
            for seat in seats
        )

    return pd.DataFrame(
        {
            "team": team,
            "predators": names(read_team(match.predators, "predator")),
            "prey": names(read_team(match.prey, "prey")),
        }
        for team, match in matches.items()
    )


def _play_model(
    model: Model, others: Sequence[Model], guests: dict[str, Model], trial: Trial, survey: Trial
) -> Tables:
    task = model.task
    timed = teams.own_matches(model, paper_teams(task) | teams.pure_teams(task))
    surveyed = (
        teams.own_matches(model, teams.mixed_teams(task) | teams.reseated_teams(task))
        | teams.visitor_matches(model, others)
        | teams.stranger_matches(model, others)
        | teams.teammate_matches(model)
        | teams.scripted_prey_matches(model)
    )
    if "switcher" in guests:
        surveyed[teams.SWITCHERS] = Match(guests["switcher"], model)
    if "strong" in guests:
        surveyed[teams.STRONG_PREDATORS] = Match(guests["strong"], model)
        surveyed[teams.STRONG_PREY] = Match(model, guests["strong"])
    played = side_by_side(
        lambda team, match: play(match, trial if team in timed else survey, threads=1),
        timed | surveyed,
    )
    steps = np.arange(1, trial.steps + 1)
    timing = pd.concat(
        pd.DataFrame(
            {"team": team, "step": steps, "hits": played[team].hits_by_step / trial.episodes}
        )
        for team in timed
    )
    return {"episodes": _episodes(played), "timing": timing, "teams": _who_played(timed | surveyed)}


def _play_scripted(task: Task, survey: Trial) -> Tables:
    played = {
        f"{name}_vs_{prey}": play(Match(team, [prey] * task.num_prey), survey, **task.model_dump())
        for prey in teams.SCRIPTED_PREY
        for name, team in teams.pure_teams(task).items()
    }
    return {"episodes": _episodes(played)}


def plan(
    models: Sequence[Model], guests: dict[str, Model], trial: Trial, survey: Trial
) -> list[Part]:
    """The paper's teams play `trial`, and every other team `survey`."""
    parts = [Part(SCRIPTED_PART, ["episodes"], partial(_play_scripted, models[0].task, survey))]
    for index, model in enumerate(models):
        folder, others = model_folder(index), [*models[index + 1 :], *models[:index]]
        matches = partial(_play_model, model, others, guests, trial, survey)
        parts.append(Part(folder, ["episodes", "timing", "teams"], matches))
        parts.append(Part(folder, list(COLUMNS), partial(profile, model, others, survey)))
    return parts
