"""Each model's predators against each model's prey."""

from functools import partial

import numpy as np
import pandas as pd

from predprey_env.analysis.claims import Hypothesis
from predprey_env.analysis.matches import Match
from predprey_env.analysis.statistics import format_number
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import visitor_matches
from predprey_env.report.document import Chart, Table
from predprey_env.report.drawing import draw_cross_play
from predprey_env.report.topic import Results, Study, Topic


class CrossPlay(Topic):
    title = "Teams"

    def matches(self, subject: Subject) -> dict[str, Match]:
        models, own = subject.models, subject.ring[0]
        return visitor_matches(subject.model, [*models[own + 1 :], *models[:own]])

    def results(self, study: Study) -> Results:
        scores, models = study.scores, study.scores.models
        if len(models) < 2:
            return
        hits = scores.cross_play()
        own = np.einsum("iic->ic", hits)
        # Within a pair of models, the strength of each side counts once for and once against.
        surplus = (own + own[:, None] - hits - hits.swapaxes(0, 1)) / 2
        yield Hypothesis(
            "", "Predators score more on their own prey than the strength of each side explains.",
            "hits per episode in each pair of models, on their own prey minus on the other's",
            scores.between_models(surplus),
        )  # fmt: skip
        matrix = pd.DataFrame(hits[..., 0], models, models)
        note = "Hits per episode of each model's trained team against each model's prey."
        yield Chart("cross_play", "Cross-play", note, partial(draw_cross_play, matrix))
        data = matrix.stack().rename_axis(["predators", "prey"]).reset_index(name="mean")
        rows = [[model, *map(format_number, row)] for model, *row in matrix.itertuples()]
        header = ["Predators", *models]
        yield Table("cross_play", "Cross-play, in numbers", note, data, header, rows, folded=True)
