"""Where each predator goes, and whether teammates divide the arena between them."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from predprey_env.analysis.behaviour import BINS, FRAMES, occupancy, separation
from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.paper import TRAINED, paper_teams
from predprey_env.analysis.statistics import Array, Measure
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import PURE_LABELS, STRANGERS, labelled_teams
from predprey_env.env.task import Task
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.document import Chart
from predprey_env.report.drawing import INK, WIDTH, short
from predprey_env.report.topic import Results, Rows, Study, Topic

# The cells between two maps.
_GAP = 2
_WHERE = {"arena": "in the arena", "prey": "around the prey"}


def _teams(task: Task) -> dict[str, list[str]]:
    return {k: teams for k, teams in labelled_teams(task).items() if k != PURE_LABELS[2]}


def _draw(columns: Sequence[tuple[str, Array]], around_prey: bool, figure: Figure) -> None:
    """One column of maps per team, and one row per seat, in a single image."""
    seats, pitch = len(columns[0][1]), BINS + _GAP
    sheet = np.full((seats * pitch, len(columns) * pitch), np.nan)
    for column, (_, maps) in enumerate(columns):
        for seat, shares in enumerate(maps):
            sheet[seat * pitch :, column * pitch :][:BINS, :BINS] = BINS**2 * shares[::-1]
    figure.set_size_inches(WIDTH, 0.8 + seats * min(1.2, 7.3 / len(columns)))
    axes = figure.subplots()
    # The square root, and a ceiling, keep a few crowded cells from hiding the rest.
    scale = PowerNorm(0.5, 0, max(np.nanquantile(sheet, 0.995), 1))
    image = axes.imshow(sheet[:-_GAP, :-_GAP], "viridis", scale, interpolation="none")
    x, y = (np.arange(count) * pitch + (BINS - 1) / 2 for count in (len(columns), seats))
    axes.set_xticks(x, [short(name) for name, _ in columns], rotation=30, ha="right")
    axes.set_yticks(y, [f"Seat {seat}" for seat in range(seats)])
    axes.tick_params(length=0)
    axes.set_frame_on(False)
    if around_prey:
        axes.plot(*np.meshgrid(x, y), "^", color="white", markersize=3.5, mec=INK, mew=0.4)
    bar = axes.inset_axes((1.015, 0, 0.015, 1))
    figure.colorbar(image, bar, label="Time there (uniform = 1)", extend="max")


def _maps(study: Study, frame: str, team: str) -> Array:
    """(model, seat, y, x)."""
    rows, scores = study.tables["occupancy"], study.scores
    rows = rows[(rows["frame"] == frame) & (rows["team"] == team)]
    shares = rows.pivot(index=["model", "agent"], columns="cell", values="share")
    order = [(model, agent) for model in scores.models for agent in scores.task.predators]
    return shares.loc[order].to_numpy().reshape(len(scores.models), -1, BINS, BINS)


class Places(Topic):
    title = "Behaviour"
    tables: ClassVar = {
        "occupancy": {"team": str, "agent": str, "frame": str, "cell": int, "share": float},
        "separation": {"team": str, "frame": str, "distance": float},
    }

    def measure(self, subject: Subject) -> Rows:
        task, labelled = subject.task, _teams(subject.task)
        cells: list[Any] = []
        distances = []
        for team in [*subject.recordings, *labelled["Clones"], *labelled["Interceptors"]]:
            recording = subject.recordings.get(team) or subject.record(
                subject.match(paper_teams(task)[team])
            )
            for frame in FRAMES:
                maps = {agent: occupancy(recording, agent, frame) for agent in task.predators}
                distances.append((team, frame, separation(list(maps.values()))))
                for agent in () if team in (*labelled["Clones"], STRANGERS) else maps:
                    cells += [(team, agent, frame, *cell) for cell in enumerate(maps[agent].flat)]
        return {"occupancy": cells, "separation": distances}

    def results(self, study: Study) -> Results:
        scores, teams = study.scores, _teams(study.scores.task)
        groups: dict[str, dict[str, Measure]] = {}
        for frame, where in _WHERE.items():
            columns = [*zip(scores.models, _maps(study, frame, TRAINED), strict=True)]
            columns += [(k, _maps(study, frame, teams[k][0]).mean(axis=0)) for k in PURE_LABELS[:2]]
            centre = " The prey is at the centre, heading up." * (frame == "prey")
            yield Chart(
                f"occupancy_{frame}", f"Where each predator goes, {where}",
                f"Each square is as large as the arena.{centre} The scripted teams' maps are "
                "means over all prey.", partial(_draw, columns, frame == "prey"),
            )  # fmt: skip
            distance = partial(study.mean, "separation", "distance", frame=frame)
            group = groups[where.capitalize()] = {k: distance(team=v) for k, v in teams.items()}
            if study.has_strangers:
                group["Strangers"] = study.with_strangers(distance(team=STRANGERS))
        distance = partial(study.mean, "separation", "distance", frame="arena")
        measure = "distance between seats' occupancy maps (0 to 1), trained team minus"
        yield Hypothesis(
            "1.3", "Teammates differ in where they go, more than clones do.", f"{measure} clones",
            distance(team=TRAINED) - distance(team=teams["Clones"]),
        )  # fmt: skip
        if study.has_strangers:
            yield Hypothesis(
                "1.3", "Teammates learn roles: they divide the arena more than strangers do.",
                f"{measure} strangers",
                study.with_strangers(distance(team=TRAINED) - distance(team=STRANGERS)),
            )  # fmt: skip
        yield Breakdown(
            "separation", "How far apart the seats' maps are",
            "Total variation distance: 0 for the same map, 1 for maps with no cell in common.",
            scores, groups,
        ).table("Predators", folded=True)  # fmt: skip
