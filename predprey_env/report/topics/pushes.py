"""What the predators' pushes resemble, and how they differ."""

from collections.abc import Mapping
from functools import partial
from typing import ClassVar

import pandas as pd
from matplotlib.figure import Figure

from predprey_env.analysis.behaviour import likeness, neural_diversity
from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import Measure
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import STRANGERS
from predprey_env.report.breakdown import Breakdown, draw_dots
from predprey_env.report.document import Chart
from predprey_env.report.drawing import BLUE, GREY, WIDTH
from predprey_env.report.topic import Results, Rows, Study, Topic

_SCRIPTED_PAIR = "chaser_and_interceptor"
_COSINE = "The cosine between two pushes is 1 for the same direction and 0 for unrelated ones."
_DISTANCE = "System Neural Diversity is the mean distance between pushes on the same observations."


def _draw(
    scores: Scores, cosines: pd.DataFrame, diversity: Mapping[str, Measure], figure: Figure
) -> None:
    figure.set_size_inches(WIDTH, 3.2)
    left, right = figure.subplots(1, 2)
    left.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle=":")
    left.plot(cosines["chaser"], cosines["interceptor"], "o", color=BLUE, alpha=0.6, mew=0)
    limits = (min(0, cosines[["chaser", "interceptor"]].min().min() - 0.05), 1)
    left.set(xlim=limits, ylim=limits, aspect=1)
    left.set(xlabel="Cosine with a Chaser", ylabel="Cosine with an Interceptor")
    draw_dots(right, diversity, scores.estimate)
    right.set(xlabel="System Neural Diversity", xlim=(0, None))


class Pushes(Topic):
    title = "Behaviour"
    tables: ClassVar = {
        "likeness": {"agent": str, "chaser": float, "interceptor": float},
        "diversity": {"team": str, "distance": float},
    }

    def measure(self, subject: Subject) -> Rows:
        task, recording = subject.task, subject.recordings[TRAINED]
        team, seen = subject.match(task.predators).predators, recording.predator_observations()
        groups = {TRAINED: (team, seen), _SCRIPTED_PAIR: (["chaser", "interceptor"], seen)}
        if subject.strangers:
            seen = subject.recordings[STRANGERS].predator_observations()
            groups[STRANGERS] = subject.strangers, seen
        own = (recording.observations[agent][recording.played] for agent in task.predators)
        return {
            "likeness": [
                (seat.agent, *likeness(seat, its, task, seat.agent).values())
                for seat, its in zip(team, own, strict=True)
            ],
            "diversity": [(name, neural_diversity(*group, task)) for name, group in groups.items()],
        }

    def results(self, study: Study) -> Results:
        scores, distance = study.scores, partial(study.mean, "diversity", "distance")
        yield Hypothesis(
            "4.2", "Trained predators push more like an Interceptor than like a Chaser.",
            "cosine with an Interceptor's push minus with a Chaser's",
            study.mean("likeness", "interceptor") - study.mean("likeness", "chaser"),
        )  # fmt: skip
        distances: dict[str, Measure] = {"Teammates": distance(team=TRAINED)}
        if study.has_strangers:
            distances["Strangers"] = study.with_strangers(distance(team=STRANGERS))
            yield Hypothesis(
                "1.3", "Teammates learn to differ, more than separately trained predators do.",
                "System Neural Diversity, teammates minus strangers",
                study.with_strangers(distance(team=TRAINED) - distance(team=STRANGERS)),
            )  # fmt: skip
        distances["Chaser and Interceptor"] = distance(team=_SCRIPTED_PAIR)
        yield Chart(
            "policies", "What the policies resemble, and how they differ",
            f"Left, a dot is one trained predator. {_COSINE} Right, a dot is one model. "
            f"{_DISTANCE} Clones have none.",
            partial(_draw, scores, study.tables["likeness"], distances),
        )  # fmt: skip
        cosines = {
            f"Like {label}": {a: study.mean("likeness", k, agent=a) for a in scores.task.predators}
            for label, k in (("a Chaser", "chaser"), ("an Interceptor", "interceptor"))
        }
        yield Breakdown("likeness", "Likeness", _COSINE, scores, cosines).table("Seat", True)
        groups = {"System Neural Diversity": distances}
        yield Breakdown("diversity", "Diversity", _DISTANCE, scores, groups).table("Between", True)
