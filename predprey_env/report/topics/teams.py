"""Who is on the team: mixes, reseatings, clones and strangers, on their own prey and on others."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match, play_each
from predprey_env.analysis.paper import TRAINED, clone_teams
from predprey_env.analysis.scores import best_of
from predprey_env.analysis.statistics import Shared
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import STRANGERS, mixed_teams, reseated_teams
from predprey_env.env.palette import seat_number
from predprey_env.policies.names import ModelAgent
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.topic import Results, Rows, Study, Topic

CLONES, RESEATED = "clones", "reseated"


def _visits(subject: Subject) -> Iterator[tuple[str, int, int, list[int], list[str]]]:
    """Episodes on unmet prey, as (team, start, the prey's model, the predators' models, agents)."""
    task, (own, *others) = subject.task, subject.ring
    # Half the starts will do, since these teams differ far more by model than by chance.
    starts = range(subject.survey.episodes)[: max(2, subject.survey.episodes // 2)]
    seats = task.num_predators
    kinds = {name: [team] for name, team in mixed_teams(task).items()}
    kinds |= {CLONES: [*clone_teams(task).values()], RESEATED: [*reseated_teams(task).values()]}
    for name, teams in kinds.items() if others else ():
        # Reseatings can be many, so a start is played by only as many of them as there are seats.
        for turn in range(len(starts) * min(seats, len(teams))):
            start, prey = turn % len(starts), others[turn // len(teams) % len(others)]
            yield name, start, prey, [own] * seats, teams[turn % len(teams)]
    # Every model draws the same places of its ring, so each is a stranger equally often.
    random = np.random.default_rng(subject.survey.seed)
    for start in [*starts] * seats if len(others) >= seats else ():
        yield STRANGERS, start, own, random.permutation(others)[:seats].tolist(), task.predators


def _on_unmet_prey(study: Study) -> dict[str, Any]:
    scores, rows = study.scores, study.tables["unmet"]
    models, mixes = len(scores.models), np.array(list(mixed_teams(scores.task)))
    hits = rows["hits"].to_numpy()[:, None] * scores.weights(rows["episode"].to_numpy())
    members = (rows["prey"] + " " + rows["predators"]).str.split(expand=True).to_numpy(int) - 1
    # The best mix is picked on its own prey, and so by other episodes than these.
    best = mixes[scores.stack(mixes).mean(axis=2).argmax(axis=1)]
    kinds = {
        "Reseated": rows["team"] == RESEATED,
        "Best mix": rows["team"] == best[members[:, 1]],
        "All mixes": rows["team"].isin(mixes),
        "Strangers": rows["team"] == STRANGERS,
        "Clones": rows["team"] == CLONES,
    }
    return {"Trained team": scores.between_models(scores.cross_play())} | {
        label: Shared.of_matches(hits[chosen], members[chosen], models)
        for label, chosen in kinds.items()
        if chosen.any()
    }


class Teams(Topic):
    title = "Teams"
    # Models are given by their numbers in the run folder, one for each seat of the predators.
    tables: ClassVar = {
        "unmet": {"team": str, "episode": int, "prey": str, "predators": str, "hits": float}
    }

    def matches(self, subject: Subject) -> dict[str, Match]:
        teams = mixed_teams(subject.task) | reseated_teams(subject.task)
        return {name: subject.match(team) for name, team in teams.items()}

    def measure(self, subject: Subject) -> Rows:
        visits, models = list(_visits(subject)), subject.models
        seatings = [
            [ModelAgent(models[m], agent) for m, agent in zip(predators, agents, strict=True)]
            + [ModelAgent(models[prey], agent) for agent in subject.task.prey]
            for _, _, prey, predators, agents in visits
        ]
        hits = play_each(seatings, [v[1] for v in visits], subject.survey, subject.task)
        rows = [
            (team, start, prey + 1, " ".join(str(model + 1) for model in predators), scored)
            for (team, start, prey, predators, _), scored in zip(visits, hits, strict=True)
        ]
        return {"unmet": rows}

    def results(self, study: Study) -> Results:
        scores = study.scores
        mixes, orders = mixed_teams(scores.task), reseated_teams(scores.task)
        own: dict[str, Any] = {
            "Trained team": scores.mean(TRAINED),
            "Reseated": scores.mean(*orders),
            "Best mix": scores.average(best_of(scores.stack(mixes))),
            "All mixes": scores.mean(*mixes),
            "Clones": scores.mean(*clone_teams(scores.task)),
        }
        unmet = _on_unmet_prey(study) if len(study.tables["unmet"]) else {}
        for teams, prey, section, statement, better, worse in (
            (own, "their own", "4.1", "Doubling one policy in place of another can beat the "
             "trained team.", "Best mix", "Trained team"),
            (unmet, "an unmet", "4.1", "That best mix beats the trained team on other prey.",
             "Best mix", "Trained team"),
            (own, "their own", "1.3", "Each policy needs its own seat: in another order, they "
             "score less.", "Trained team", "Reseated"),
            (unmet, "an unmet", "4.1", "Predators from different models beat clones of one.",
             "Strangers", "Clones"),
            (unmet, "an unmet", "1.4", "Training together helps: trained teams beat strangers.",
             "Trained team", "Strangers"),
        ):  # fmt: skip
            if better in teams and worse in teams:
                measure = f"hits per episode on {prey} prey, {better} minus {worse}".lower()
                yield Hypothesis(section, statement, measure, teams[better] - teams[worse])
        groups = {"Against their own prey": own, "Against a prey that none has met": unmet}
        breakdown = Breakdown(
            "teams", "Who is on the team",
            "In a mix, one policy also takes a teammate's seat. Strangers each come from a "
            "different model. Neither they nor clones ever trained as a team, so these do not "
            "show what a team that is trained as one policy can do.",
            scores, {heading: group for heading, group in groups.items() if group},
        )  # fmt: skip
        yield breakdown.chart("Hits per episode")
        yield breakdown.table("Team", folded=True)
        each = {
            ", ".join(str(seat_number(agent)) for agent in team): scores.mean(name)
            for name, team in (mixes | orders).items()
        }
        yield Breakdown(
            "seatings", "Every mix and reseating", "A policy's number means nothing across models; "
            "the CSV has each model's own figures.", scores, {"Hits per episode": each},
        ).table("Policies, by seat", folded=True)  # fmt: skip
