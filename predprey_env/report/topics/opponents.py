"""Players from outside the study: scripted predators and prey, Switchers and `strong`."""

from functools import partial

import numpy as np

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match
from predprey_env.analysis.paper import TRAINED, clone_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Array, Shared, bootstrap_mean, ratio
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import (
    PURE_LABELS,
    SCRIPTED_PREY,
    pure_teams,
    scripted_prey_matches,
)
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.topic import Results, Study, Topic

SWITCHERS, STRONG_PREDATORS, STRONG_PREY = "switchers", "strong_predators", f"{TRAINED}_vs_strong"


def _only(chosen: Array, measure: Array) -> Array:
    return np.where(chosen[:, None], measure, np.nan)


def _pure_means(scores: Scores) -> dict[str, Array]:
    return dict(zip(PURE_LABELS, map(scores.mean, pure_teams(scores.task)), strict=True))


class ScriptedPlayers(Topic):
    title = "Other players"

    def matches(self, subject: Subject) -> dict[str, Match]:
        return scripted_prey_matches(subject.model)

    def results(self, study: Study) -> Results:
        scores = study.scores

        def learned(suffix: str) -> dict[str, Array]:
            clones = scores.mean(*(team + suffix for team in clone_teams(scores.task)))
            return {"Clones": clones, "Trained team": scores.mean(TRAINED + suffix)}

        pure, hits = _pure_means(scores), study.tables["scripted"].set_index("team")["hits"]
        groups = {"Trained prey": pure | learned("")}
        groups |= {prey.title(): learned(f"_vs_{prey}") for prey in SCRIPTED_PREY}
        fixed = {
            (prey.title(), label): bootstrap_mean(hits[[f"{team}_vs_{prey}"]])
            for prey in SCRIPTED_PREY
            for label, team in zip(PURE_LABELS, pure_teams(scores.task), strict=True)
        }
        _, interceptors, steering = pure.values()
        yield Hypothesis(
            "", "An Interceptor that allows for its inertia beats the paper's.",
            "hits per episode, steering Interceptors minus the paper's", steering - interceptors,
        )  # fmt: skip
        yield Hypothesis(
            "4.1", "The trained team also beats its clones against a scripted evader.",
            "hits per episode, trained team minus its clones",
            groups["Evader"]["Trained team"] - groups["Evader"]["Clones"],
        )  # fmt: skip
        note = "Hits per episode. Where both sides are scripted, the interval is over episodes."
        yield Breakdown("prey", "Other prey", note, scores, groups, fixed).table("Predators")


class Switchers(Topic):
    title = "Other players"

    def matches(self, subject: Subject) -> dict[str, Match]:
        switcher = subject.guests.get("switcher")
        return {SWITCHERS: Match(switcher, subject.model)} if switcher else {}

    def results(self, study: Study) -> Results:
        if "switcher" not in study.met:
            return
        scores, met = study.scores, study.met["switcher"]
        rivals = _pure_means(scores) | {"Switchers": scores.mean(SWITCHERS)}
        chasers, interceptors, _, switchers = rivals.values()
        prey = {"may have met": np.ones(len(scores.models), bool)}
        if met is not None:
            prey = {"trained on": met, "never met": ~met}
            yield Hypothesis(
                "4.2", "Learning to switch between Chaser and Interceptor beats either.",
                "hits per episode on an unmet prey, Switchers minus the better pure team",
                _only(~met, switchers - np.maximum(chasers, interceptors)),
            )  # fmt: skip
        groups = {
            f"Prey that it {how} ({chosen.sum()})": {k: _only(chosen, v) for k, v in rivals.items()}
            for how, chosen in prey.items()
            if chosen.any()
        }
        note = "Hits per episode. A Switcher picks a Chaser's or an Interceptor's push each step."
        yield Breakdown("switcher", "The Switcher", note, scores, groups).table("Predators")


class Strong(Topic):
    title = "Other players"

    def matches(self, subject: Subject) -> dict[str, Match]:
        strong, own = subject.guests.get("strong"), subject.model
        if not strong:
            return {}
        return {STRONG_PREDATORS: Match(strong, own), STRONG_PREY: Match(own, strong)}

    def results(self, study: Study) -> Results:
        scores, met = study.scores, study.met.get("strong")
        if met is None or met.all() or len(met) < 2:
            return
        groups: dict[str, dict[str, Array | Shared]] = {"strong": {}, "The other models": {}}
        groups["Ratio"], hits = {}, scores.cross_play()
        for side, team, visits, sign, statement, measure in (
            ("Its predators score", STRONG_PREDATORS, hits, 1,
             "The strong model's predators outscore the other models'.",
             "on the same unmet prey, its minus theirs"),
            ("Its prey concedes", STRONG_PREY, hits.swapaxes(0, 1), -1,
             "The strong model's prey concedes less than the other models'.",
             "by the same unmet predators, on theirs minus on its"),
        ):  # fmt: skip
            its = _only(~met, scores.mean(team))
            groups["strong"][side] = its
            groups["The other models"][side] = scores.between_models(visits + 0 * its)
            groups["Ratio"][side] = scores.between_models(visits, partial(ratio, its))
            lead = scores.between_models(sign * (its - visits))
            yield Hypothesis("", statement, f"hits per episode {measure}", lead)
        note = (
            f"Hits per episode against the models that it never met ({(~met).sum()}), beside what "
            "the other models' predators and prey do against the same opponents."
        )
        yield Breakdown("strong", "The strong baseline", note, scores, groups).table("Side")
