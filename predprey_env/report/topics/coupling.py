"""Whether convergent cross mapping tells coordination from sharing a prey."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from matplotlib.figure import Figure

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.cross_mapping import SHORTEST_EPISODE, coupling
from predprey_env.analysis.paper import TRAINED
from predprey_env.analysis.statistics import Array, Measure
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import STRANGERS, pure_teams
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.document import Chart
from predprey_env.report.drawing import BLUE, GREY, WIDTH, draw_legend, draw_models
from predprey_env.report.topic import Results, Rows, Study, Topic

_TITLE = "Coordination by convergent cross mapping"
_NOTE = (
    "Skill is the correlation between a teammate's position and its estimate from a predator's "
    "own recent path. Chasers ignore each other, so theirs is what sharing a prey can give. "
    "Periodic paths predict each other even across episodes."
)


def _draw(
    libraries: Sequence[int], skill: Mapping[str, Array], null: Mapping[str, Array], figure: Figure
) -> None:
    figure.set_size_inches(WIDTH, 2.9)
    grid = figure.subplots(1, len(skill), sharey=True, squeeze=False)[0]
    for axes, label in zip(grid, skill, strict=True):
        draw_models(axes, libraries, skill[label], color=BLUE, marker="o", label="Same episode")
        draw_models(axes, libraries, null[label], color=GREY, ls="--", label="Shuffled episodes")
        axes.set(title=label, xscale="log", xlabel="Library (steps)")
        axes.set_xticks(libraries, map(str, libraries))
        axes.minorticks_off()
        axes.grid(axis="y")
    grid[0].set(ylabel="Cross-map skill", ylim=(None, 1.02))
    draw_legend(figure)


class Coupling(Topic):
    title = "Behaviour"
    tables: ClassVar = {"coupling": {"team": str, "library": int, "skill": float, "null": float}}

    def measure(self, subject: Subject) -> Rows:
        rows = [
            (team, *row)
            for team, recording in subject.recordings.items()
            if subject.survey.steps >= SHORTEST_EPISODE and recording.played[:, -1].sum() >= 2
            for row in coupling(recording).itertuples(index=False)
        ]
        return {"coupling": rows}

    def results(self, study: Study) -> Results:
        table, chasers = study.tables["coupling"], next(iter(pure_teams(study.scores.task)))
        teams = {"Trained team": TRAINED, "Strangers": STRANGERS, "Chasers": chasers}
        teams = {label: team for label, team in teams.items() if team in set(table["team"])}
        if "Trained team" not in teams:
            return
        libraries = sorted(set(table["library"]))
        # For "skill" and "null", each team's (model, library) array.
        skill, null = (
            {
                label: np.transpose(
                    [study.mean("coupling", column, team=team, library=n) for n in libraries]
                )
                for label, team in teams.items()
            }
            for column in ("skill", "null")
        )

        def of(label: str, values: Array) -> Measure:
            return study.with_strangers(values) if label == "Strangers" else values

        trained = skill["Trained team"][:, -1]
        yield Hypothesis(
            "1.4", "Teammates' paths are coupled.",
            "cross-map skill, the same episode minus a shuffled one",
            trained - null["Trained team"][:, -1],
        )  # fmt: skip
        for label, rivals in ("Chasers", "Chasers"), ("Strangers", "strangers"):
            if label in teams:
                yield Hypothesis(
                    "1.4", f"Teammates are more tightly coupled than {rivals} on the same prey.",
                    f"raw cross-map skill, trained team minus {rivals}",
                    of(label, trained - skill[label][:, -1]),
                )  # fmt: skip
        draw = partial(_draw, libraries, skill, null)
        yield Chart("coupling", _TITLE, f"{_NOTE} Thin lines are models.", draw)
        groups = {
            f"Skill, library of {libraries[0]}": {k: of(k, skill[k][:, 0]) for k in teams},
            f"Skill, library of {libraries[-1]}": {k: of(k, skill[k][:, -1]) for k in teams},
            "Shuffled episodes": {k: of(k, null[k][:, -1]) for k in teams},
            "Skill above shuffled": {k: of(k, (skill[k] - null[k])[:, -1]) for k in teams},
        }
        yield Breakdown("coupling", _TITLE, _NOTE, study.scores, groups).table("Predators", True)
