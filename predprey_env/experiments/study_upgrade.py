"""Study folders of release 0.1.0, whose records hash only the models' weights."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import pandas as pd

from predprey_env.analysis.matches import Match, play
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.statistics import Array
from predprey_env.analysis.subject import Subject, ring
from predprey_env.analysis.teams import STRANGERS
from predprey_env.base.errors import InputError
from predprey_env.experiments.stored_tables import read_table
from predprey_env.experiments.study_models import describe
from predprey_env.experiments.study_origins import SHARING
from predprey_env.experiments.study_parts import model_folder
from predprey_env.report.topics import CrossPlay, Switchers
from predprey_env.report.topics.teams import CLONES, RESEATED
from predprey_env.store.run_folder import RunFolder

ADDED_TABLES = ("unmet", "company", "episode_length")
_CHECKED_EPISODES = 32


def is_old(folder: RunFolder) -> bool:
    return "inputs" not in folder.record


def _replayed(folder: RunFolder, name: str, subject: Subject) -> Iterator[tuple[str, bool]]:
    """For both sides of some stored episodes, whether the first hit now comes at another step."""
    stored = read_table(folder, name, {"team": str, "episode": int, "first_hit_step": float})
    trial = subject.survey.replace(episodes=min(subject.survey.episodes, _CHECKED_EPISODES))
    matches = {TRAINED: Match(subject.model, subject.model)}
    matches |= CrossPlay().matches(subject) | Switchers().matches(subject)
    for team, match in matches.items():
        rows = stored[stored["team"] == team].fillna(0)
        then = dict(zip(rows["episode"], rows["first_hit_step"], strict=True))
        now = play(match, trial, **subject.options).episodes["first_hit_step"].fillna(0)
        for side in f"predators of {match.predators.name}", f"prey of {subject.model.name}":
            yield from ((side, then.get(k, step) != step) for k, step in now.items())


def upgrade(subjects: Sequence[Subject], folder: RunFolder) -> None:
    """Make the record fit to go on with, if the models still play their stored episodes."""
    settings, survey = folder.record["settings"], subjects[0].survey
    for guest in settings["guests"].values():
        del guest["met"]
    # Any other run is refused for its settings, which says more.
    stored = [*settings["models"].values(), *map(settings["evaluation"].get, ("steps", "seed"))]
    is_same_run = stored == [*(describe(s.model) for s in subjects), survey.steps, survey.seed]
    replayed = [
        episode
        for index, subject in enumerate(subjects)
        if is_same_run and folder.exists(name := f"{model_folder(index)}/episodes.csv")
        for episode in _replayed(folder, name, subject)
    ]
    played, changed = Counter(s for s, _ in replayed), Counter(s for s, moved in replayed if moved)
    side = max(changed, key=lambda side: changed[side] / played[side], default="")
    # Other rounding, as on another processor, changes a few episodes even this early.
    if changed[side] > max(1, played[side] / 3):
        raise InputError(
            f"{folder.location} holds another run (the {side} no longer play the episodes that are "
            "stored there); choose another --out"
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
