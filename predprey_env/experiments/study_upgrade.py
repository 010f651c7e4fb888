"""Study folders of release 0.1.0, whose records hash only the models' weights."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd

from predprey_env.analysis.matches import play
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.statistics import Array
from predprey_env.analysis.subject import Subject, ring
from predprey_env.analysis.teams import STRANGERS
from predprey_env.base.errors import InputError
from predprey_env.experiments.stored_tables import read_table
from predprey_env.experiments.study_models import describe
from predprey_env.experiments.study_origins import SHARING
from predprey_env.experiments.study_parts import model_folder
from predprey_env.report.topics.teams import CLONES, RESEATED
from predprey_env.store.run_folder import RunFolder

ADDED_TABLES = ("unmet", "company", "episode_length")
_CHECKED_EPISODES = 32


def is_old(folder: RunFolder) -> bool:
    return "inputs" not in folder.record


def upgrade(subjects: Sequence[Subject], folder: RunFolder) -> None:
    """Make the record fit to go on with, if the models still play their stored episodes."""
    settings = folder.record["settings"]
    for guest in settings["guests"].values():
        del guest["met"]
    for subject in subjects:
        part, survey = model_folder(subject.ring[0]), subject.survey
        is_same_run = settings["models"].get(part) == describe(subject.model) and all(
            settings["evaluation"][key] == getattr(survey, key) for key in ("steps", "seed")
        )
        if is_same_run and folder.exists(name := f"{part}/episodes.csv"):
            stored = read_table(
                folder, name, {"team": str, "episode": int, "first_hit_step": float}
            )
            stored = stored[stored["team"] == TRAINED].sort_values("episode")[:_CHECKED_EPISODES]
            trial = survey.replace(episodes=max(1, len(stored)))
            played = play(subject.match(subject.task.predators), trial, **subject.options).episodes
            then, now = (each["first_hit_step"].fillna(0).to_numpy() for each in (stored, played))
            # Another processor rounds differently, which changes a few episodes this early.
            if 4 * sum(then != now) > len(then):
                raise InputError(
                    f"{folder.location} holds another run ({subject.model.name} no longer plays "
                    "the episodes that are stored there); choose another --out"
                )


def upgrade_tables(tables: dict[str, pd.DataFrame], seats: int) -> tuple[Array, list[Any]]:
    """Bring the tables to today's form, and return the ring and the traits that they show.

    Its only teams on unmet prey came from the next models in the order given.
    """
    for name in "separation", "diversity", "coupling":
        tables[name] = tables[name].replace({"team": {"strangers_0": STRANGERS}})
    by_model = [rows for _, rows in tables["episodes"].groupby("model", sort=False)]
    order, visits = ring(range(len(by_model))), []
    teams = {"strangers": STRANGERS, "visiting_clones": CLONES, "visiting_reseated": RESEATED}
    for own, (prey, *others) in zip(by_model, (order + 1).astype(str), strict=True):
        for (old, team), turn in product(teams.items(), range(seats)):
            models = others[:seats] if team == STRANGERS else others[turn : turn + 1] * seats
            rows = own[own["team"] == f"{old}_{turn}"]
            visits.append(rows.assign(team=team, prey=prey, predators=" ".join(models)))
    tables["unmet"] = pd.concat(visits, ignore_index=True)
    distances = tables["diversity"].query(f"team == {TRAINED!r}")["distance"]
    return order, [{SHARING: (seats - 1) * (distance == 0)} for distance in distances]
