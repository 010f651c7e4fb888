"""When in an episode the hits happen."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from predprey_env.analysis.behaviour import OPENING_STEPS, opening_share
from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match
from predprey_env.analysis.statistics import Array, ratio
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import PURE_LABELS, labelled_teams, own_matches, pure_teams
from predprey_env.report.breakdown import Breakdown
from predprey_env.report.document import Chart
from predprey_env.report.drawing import FAINT, WIDTH, draw_models, line_style
from predprey_env.report.topic import Results, Study, Topic


def _draw(curves: Mapping[str, Array], figure: Figure) -> None:
    figure.set_size_inches(WIDTH, 3.2)
    axes = figure.subplots()
    for index, (label, hits) in enumerate(curves.items()):
        steps = np.unique(np.geomspace(1, hits.shape[1], 80).round().astype(int))
        shares = ratio(hits.cumsum(axis=1), hits.sum(axis=1, keepdims=True))[:, steps - 1]
        draw_models(axes, steps, shares, label=label, **line_style(index))
    axes.axvspan(1, OPENING_STEPS, color=FAINT, alpha=0.35, linewidth=0, zorder=0)
    axes.set(xscale="log", xlim=(1, steps[-1]), ylim=(0, 1.02))
    axes.set(xlabel=f"Step (log scale; the first {OPENING_STEPS} shaded)", ylabel="Share of hits")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:.0%}")
    figure.legend(loc="outside right center")


class Timing(Topic):
    title = "Behaviour"
    whole = True

    def matches(self, subject: Subject) -> dict[str, Match]:
        return own_matches(subject.model, pure_teams(subject.task))

    def results(self, study: Study) -> Results:
        scores, timing = study.scores, study.tables["timing"]
        steps = timing["step"].max()
        # In shorter episodes, most hits would fall in the opening by chance.
        if steps < 4 * OPENING_STEPS:
            return
        curves = {
            label: timing[timing["team"].isin(teams)]
            .pivot_table("hits", "model", "step")
            .reindex(scores.models)
            .to_numpy()
            for label, teams in labelled_teams(scores.task).items()
        }
        shares = {label: opening_share(curve) for label, curve in curves.items()}
        for label in PURE_LABELS[:2]:
            yield Hypothesis(
                "3.2", f"{label} score mostly in an episode's opening, not by pursuit later on.",
                f"share of their hits in the first {OPENING_STEPS} of {steps:,} steps",
                shares[label], threshold=0.5,
            )  # fmt: skip
        groups = {
            f"Share in the first {OPENING_STEPS} steps": shares,
            "Hits in them": {k: v[:, :OPENING_STEPS].sum(axis=1) for k, v in curves.items()},
            "Hits after them": {k: v[:, OPENING_STEPS:].sum(axis=1) for k, v in curves.items()},
        }
        title, note = "When hits happen", "The share of a team's hits that have come by each step."
        yield Chart("timing", title, f"{note} Thin lines are models.", partial(_draw, curves))
        note = "Hits are per episode, and all figures are for the starts that were played."
        yield Breakdown("timing", title, note, scores, groups).table("Predators", folded=True)
