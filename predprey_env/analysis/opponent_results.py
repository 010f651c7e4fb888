"""What a study finds about scripted prey, better scripted predators, Switchers and `strong`."""

import numpy as np
import pandas as pd

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.comparison import Comparison
from predprey_env.analysis.document import Topic
from predprey_env.analysis.paper import TRAINED, clone_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Array, ratio
from predprey_env.analysis.team_results import cross_play
from predprey_env.analysis.teams import (
    PURE_LABELS,
    SCRIPTED_PREY,
    STRONG_PREDATORS,
    STRONG_PREY,
    SWITCHERS,
    pure_teams,
)


def _unmet(values: Array, met: Array) -> Array:
    return np.where(met, np.nan, values)


def scripted_results(scores: Scores, scripted: pd.DataFrame, met: Array | None) -> Topic:
    """`scripted` has the episodes in which no model plays; `met`, the Switchers' training prey."""
    teams = dict(zip(PURE_LABELS, pure_teams(scores.task), strict=True))
    clones, means = clone_teams(scores.task), scripted.groupby("team")["hits"].mean()
    own = {label: scores.mean(team) for label, team in teams.items()}
    chasers, interceptors, steering = own.values()
    hypotheses = [
        Hypothesis(
            "", "An Interceptor that allows for its inertia beats the paper's.",
            "hits per episode, steering Interceptors minus the paper's", steering - interceptors,
        )
    ]  # fmt: skip
    groups = {"Trained prey": own | {"Clones": scores.mean(*clones)}}
    groups["Trained prey"]["Trained team"] = scores.mean(TRAINED)
    for prey in SCRIPTED_PREY:
        groups[prey.title()] = {
            **{k: np.full(len(chasers), means[f"{team}_vs_{prey}"]) for k, team in teams.items()},
            "Clones": scores.mean(*(f"{team}_vs_{prey}" for team in clones)),
            "Trained team": scores.mean(f"{TRAINED}_vs_{prey}"),
        }
    hypotheses.append(
        Hypothesis(
            "4.1", "The trained team also beats its clones against a scripted evader.",
            "hits per episode, trained team minus its clones",
            groups["Evader"]["Trained team"] - groups["Evader"]["Clones"],
        )
    )  # fmt: skip
    note = "Hits per episode. Scripted teams against a scripted prey involve no model."
    items = [Comparison("prey", "Other prey", note, scores.models, groups).table("Predators")]
    if met is not None:
        rivals = own | {"Switchers": scores.mean(SWITCHERS)}
        groups = {
            f"Prey {heading} ({(~skipped).sum()})": {
                k: _unmet(v, skipped) for k, v in rivals.items()
            }
            for heading, skipped in {"that it trained on": ~met, "that it never met": met}.items()
            if not skipped.all()
        }
        note = (
            "Hits per episode. At each step, a Switcher picks a Chaser's or an Interceptor's push."
        )
        items.append(
            Comparison("switcher", "The Switcher", note, scores.models, groups).table("Predators")
        )
        hypotheses.append(
            Hypothesis(
                "4.2", "Learning to switch between Chaser and Interceptor beats either.",
                "hits per episode on an unmet prey, Switchers minus the better pure team",
                _unmet(rivals["Switchers"] - np.maximum(chasers, interceptors), met),
            )
        )  # fmt: skip
    return Topic(hypotheses, items)


def strong_results(scores: Scores, met: Array | None) -> Topic:
    """`met` marks the models that `strong` sparred with, which are left out as opponents."""
    if met is None or met.all() or len(met) < 2:
        return Topic()
    visits = cross_play(scores)
    np.fill_diagonal(visits, np.nan)
    sides = {
        "Its predators score": (scores.mean(STRONG_PREDATORS), np.nanmean(visits, axis=0)),
        "Its prey concedes": (scores.mean(STRONG_PREY), np.nanmean(visits, axis=1)),
    }
    groups = {
        "strong": {side: _unmet(its, met) for side, (its, _) in sides.items()},
        "The other models": {side: _unmet(theirs, met) for side, (_, theirs) in sides.items()},
        "Ratio": {side: _unmet(ratio(*both), met) for side, both in sides.items()},
    }
    scored, conceded = (_unmet(its - theirs, met) for its, theirs in sides.values())
    hypotheses = [
        Hypothesis(
            "", "The strong model's predators outscore the other models'.",
            "hits per episode on the same unmet prey, its minus theirs", scored,
        ),
        Hypothesis(
            "", "The strong model's prey concedes less than the other models'.",
            "hits per episode by the same unmet predators, on theirs minus on its", -conceded,
        ),
    ]  # fmt: skip
    note = (
        f"Hits per episode against the models that it never met ({(~met).sum()}), beside what the "
        "other models' predators and prey do against the same opponents."
    )
    comparison = Comparison("strong", "The strong baseline", note, scores.models, groups)
    return Topic(hypotheses, [comparison.table("Side")])
