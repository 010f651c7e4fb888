"""Every hypothesis beyond the paper's, on made-up data in which it is true, and then false."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

from predprey_env.analysis.behaviour import BINS, FRAMES
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.subject import Subject, ring
from predprey_env.analysis.teams import scripted_matches
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.report.document import Findings
from predprey_env.report.topic import Study
from predprey_env.report.topics import TOPICS, CrossPlay, Paper
from tests.analysis.models import linear_model

MODELS, TASK = 6, Task()
# Words of each statement, and by how much it is made true.
EFFECTS = {
    "Doubling one policy": 10,
    "That best mix": 11,
    "its own seat": 5,
    "different models beat clones": 12,
    "Training together": 13,
    "more on their own prey": 3,
    "is lost": 6,
    "is frozen": 7,
    "can stand in": 20,
    "its inertia": 8,
    "scripted evader": 14,
    "Learning to switch": 4,
    "strong model's predators": 15,
    "strong model's prey": 16,
    "Chasers score mostly": 0.3,
    "Interceptors score mostly": 0.2,
    "more than clones do": 0.1,
    "divide the arena": 0.15,
    "Beside its clones": 0.05,
    "Scripted teammates change": 0.07,
    "many of 100 steps": 0.02,
    "many of 25 steps": 0.04,
    "more like an Interceptor": 0.25,
    "learn to differ": 0.12,
    "paths are coupled": 0.35,
    "coupled than Chasers": 0.06,
    "coupled than strangers": 0.08,
}


def made_up(sign):
    effect, random = {k: sign * v for k, v in EFFECTS.items()}, np.random.default_rng(0)
    visitors = 100 - effect["more on their own prey"]
    # By the start of a team's name. Any other team scores 30.
    hits = {
        "trained_vs_strong": visitors - effect["strong model's prey"],
        "trained_vs_evader": 30 + effect["scripted evader"],
        "trained": 100,
        "mix_0_replaces_1": 100 + effect["Doubling one policy"],
        "reseated": 100 - effect["its own seat"],
        "visitors": visitors,
        "lost": 200 / 3 + effect["is lost"] + 1,
        "still": 200 / 3 + effect["is frozen"] + 1,
        "chaser_at": 100 - effect["can stand in"],
        "steering_interceptors": 30 + effect["its inertia"],
        "3_chasers": 2,
        "switchers": 30 + effect["Learning to switch"],
        "strong_predators": visitors + effect["strong model's predators"],
    }
    strangers = visitors - effect["Training together"]
    unmet = {
        "mix_0_replaces_1": visitors + effect["That best mix"],
        "mix_1_replaces_0": 500,
        "strangers": strangers,
        "clones": strangers - effect["different models beat clones"],
    }
    models = [linear_model(0)] * MODELS
    guests = dict.fromkeys(["strong", "switcher"], models[0])
    subject = Subject(models, range(MODELS), guests, TASK, Trial())
    teams = {team for topic in TOPICS for team in topic.matches(subject)}
    opening = {
        "3_chasers": effect["Chasers score mostly"],
        "3_interceptors": effect["Interceptors score mostly"],
    }
    opening |= dict.fromkeys(["trained", "clones_of_0", "steering_interceptors"], 0)
    apart = {"trained": 0.5, "strangers": 0.5 - effect["divide the arena"]}
    shifts = {"trained": 0.3, "clones": 0.3 + effect["Beside its clones"], "evader": 0.9}
    shifts |= dict.fromkeys(
        ["chaser", "interceptor"], shifts["clones"] + effect["Scripted teammates change"]
    )
    skills = {"trained": 0.5, "3_chasers": 0.5 - effect["coupled than Chasers"]}
    skills["strangers"] = 0.5 - effect["coupled than strangers"]
    rows = {
        "episodes": [
            (team, k, next((hits[start] for start in hits if team.startswith(start)), 30), 1, 1, 1)
            for team, k in product(sorted(teams), range(2))
        ],
        "timing": [
            (team, step, {1: 0.5 + early, 100: 0.5 - early}.get(step, 0))
            for (team, early), step in product(opening.items(), range(1, 101))
        ],
        "occupancy": list(product(opening, TASK.predators, FRAMES, range(BINS**2), [0.1])),
        "separation": [
            (team, "arena", apart.get(team, 0.5 - effect["more than clones do"]))
            for team in (*apart, "clones_of_0")
        ],
        "company": [(company, "predator_0", shift, 1, 1) for company, shift in shifts.items()],
        "episode_length": [(1000, 0.8)]
        + [(n, 0.8 * (0.95 + effect[f"many of {n} steps"])) for n in (100, 25)],
        "likeness": [("predator_0", 0.5, 0.5 + effect["more like an Interceptor"])],
        "diversity": [("trained", 0.4), ("strangers", 0.4 - effect["learn to differ"])],
        "coupling": [(k, 10, 0.1, 0.1) for k in skills]
        + [(k, 50, skill, skill - effect["paths are coupled"]) for k, skill in skills.items()],
    }  # fmt: skip
    columns = {name: list(each) for topic in TOPICS for name, each in topic.tables.items()}
    columns["episodes"] = ["team", "episode", "hits", *(f"hits_{a}" for a in TASK.predators)]
    columns["timing"] = ["team", "step", "hits"]
    tables = {
        name: pd.concat(
            pd.DataFrame(own, columns=columns[name]).assign(model=str(m)) for m in range(MODELS)
        )
        for name, own in rows.items()
    }
    tables["unmet"] = pd.DataFrame(
        [
            (team, k, prey, " ".join(predators), float(scored))
            for (team, scored), k in product(unmet.items(), range(2))
            for prey, *predators in permutations("123456", 4)
        ],
        columns=columns["unmet"],
    )
    tables["scripted"] = pd.DataFrame({"team": list(scripted_matches(TASK)), "hits": 1})
    for table in tables.values():
        for column in table.select_dtypes(float):
            table[column] = table[column].to_numpy() * random.normal(1, 1e-4, len(table))
    scores, met = Scores(tables["episodes"], TASK), np.arange(MODELS) == 0
    return Study(scores, scores, False, tables, ring(range(MODELS)), dict.fromkeys(guests, met))


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted")])
def test_every_hypothesis_finds_its_effect(sign, verdict):
    study = made_up(sign)
    results = [
        each for topic in TOPICS if type(topic) is not Paper for each in topic.results(study)
    ]
    for claim, (words, effect) in zip(
        Findings.of("", "", results).claims, EFFECTS.items(), strict=True
    ):
        assert words in claim.hypothesis.statement
        found = claim.estimate.value - claim.hypothesis.threshold
        assert (claim.verdict, found) == (verdict, pytest.approx(sign * effect, rel=0.01)), words


def test_strong_sides_are_not_taken_for_overfitting():
    """Each side has a strength of its own, and every model scores 3 less on its own prey."""
    predators, prey = np.array([0, 40, 5, 80, 20]), np.array([90, 30, 10, 60, 0])
    rows = [
        (
            host,
            f"visitors_{place}" if place else "trained",
            0,
            predators[(host + place) % 5] + prey[host] + 3 * bool(place),
        )
        for host, place in product(range(5), range(5))
    ]
    scores = Scores(pd.DataFrame(rows, columns=["model", "team", "episode", "hits"]), TASK)
    [claim] = Findings.of("", "", CrossPlay().results(Study(scores, scores))).claims
    assert str(claim.estimate) == "−3.00 [−3.00, −3.00]"
