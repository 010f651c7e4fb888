"""What a study finds about scripted prey, better scripted predators, Switchers and `strong`."""

import numpy as np
import pandas as pd

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.paper import TRAINED, clone_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Array, bootstrap_mean, ratio
from predprey_env.analysis.teams import (
    PURE_LABELS,
    SCRIPTED_PREY,
    STRONG_PREDATORS,
    STRONG_PREY,
    SWITCHERS,
    pure_teams,
)
from predprey_env.report.comparison import Comparison
from predprey_env.report.document import Topic
from predprey_env.report.team_results import cross_play


def _only(chosen: Array, values: Array) -> Array:
    return np.where(chosen, values, np.nan)


def _pure_means(scores: Scores) -> dict[str, Array]:
    return dict(zip(PURE_LABELS, map(scores.mean, pure_teams(scores.task)), strict=True))


def scripted_results(scores: Scores, scripted: pd.DataFrame) -> Topic:
    """`scripted` has the episodes in which no model plays."""

    def learned(suffix: str) -> dict[str, Array]:
        clones = scores.mean(*(team + suffix for team in clone_teams(scores.task)))
        return {"Clones": clones, "Trained team": scores.mean(TRAINED + suffix)}

    pure, hits = _pure_means(scores), scripted.set_index("team")["hits"]
    groups = {"Trained prey": pure | learned("")}
    groups |= {prey.title(): learned(f"_vs_{prey}") for prey in SCRIPTED_PREY}
    fixed = {
        (prey.title(), label): bootstrap_mean(hits[[f"{team}_vs_{prey}"]])
        for prey in SCRIPTED_PREY
        for label, team in zip(PURE_LABELS, pure_teams(scores.task), strict=True)
    }
    _, interceptors, steering = pure.values()
    hypotheses = [
        Hypothesis(
            "", "An Interceptor that allows for its inertia beats the paper's.",
            "hits per episode, steering Interceptors minus the paper's", steering - interceptors,
        ),
        Hypothesis(
            "4.1", "The trained team also beats its clones against a scripted evader.",
            "hits per episode, trained team minus its clones",
            groups["Evader"]["Trained team"] - groups["Evader"]["Clones"],
        ),
    ]  # fmt: skip
    note = "Hits per episode. Where both sides are scripted, the interval is over episodes."
    comparison = Comparison("prey", "Other prey", note, scores.models, groups, fixed)
    return Topic(hypotheses, [comparison.table("Predators")])


def switcher_results(scores: Scores, met: Array | None) -> Topic:
    """`met` marks the models whose prey the Switcher trained against."""
    if met is None:
        return Topic()
    rivals = _pure_means(scores) | {"Switchers": scores.mean(SWITCHERS)}
    chasers, interceptors, _, switchers = rivals.values()
    hypothesis = Hypothesis(
        "4.2", "Learning to switch between Chaser and Interceptor beats either.",
        "hits per episode on an unmet prey, Switchers minus the better pure team",
        _only(~met, switchers - np.maximum(chasers, interceptors)),
    )  # fmt: skip
    groups = {
        f"Prey that it {how} ({chosen.sum()})": {k: _only(chosen, v) for k, v in rivals.items()}
        for how, chosen in (("trained on", met), ("never met", ~met))
        if chosen.any()
    }
    note = "Hits per episode. At each step, a Switcher picks a Chaser's or an Interceptor's push."
    comparison = Comparison("switcher", "The Switcher", note, scores.models, groups)
    return Topic([hypothesis], [comparison.table("Predators")])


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
        "strong": {side: _only(~met, its) for side, (its, _) in sides.items()},
        "The other models": {side: _only(~met, theirs) for side, (_, theirs) in sides.items()},
        "Ratio": {side: _only(~met, ratio(*both)) for side, both in sides.items()},
    }
    scored, conceded = (_only(~met, its - theirs) for its, theirs in sides.values())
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
