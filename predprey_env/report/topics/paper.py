"""The paper's experiment: its claims, its tables and its Figure 3."""

import math
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from predprey_env.analysis.matches import Match
from predprey_env.analysis.paper import (
    TABLE_1,
    learned_teams,
    paper_teams,
    scripted_teams,
    team_label,
)
from predprey_env.analysis.paper_claims import paper_hypotheses
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import (
    FEWEST_MODELS,
    Estimate,
    bootstrap_means,
    exponential_interval,
    format_number,
    format_p,
    ks_tests,
)
from predprey_env.analysis.subject import Subject
from predprey_env.analysis.teams import own_matches
from predprey_env.report.document import Cell, Chart, Table
from predprey_env.report.drawing import INK, LINE_STYLES, WIDTH, agent_colour, draw_legend, short
from predprey_env.report.topic import Results, Study, Topic

_BINS, _PANELS_IN_A_ROW = 30, 5


def _team_means(scores: Scores) -> pd.DataFrame:
    """Each of the paper's teams for each model: mean hits, with both kinds of interval."""
    teams = list(paper_teams(scores.task))
    hits = scores.stack(teams).reshape(len(scores.models) * len(teams), -1)
    fits = [exponential_interval(each) for each in hits]
    estimates = bootstrap_means(hits)
    columns = {
        "episodes": hits.shape[1],
        "mean": hits.mean(axis=1),
        "sd": pd.DataFrame(hits).std(axis=1).to_numpy(),
        "low": [each.low for each in estimates],
        "high": [each.high for each in estimates],
        "exponential_low": [each.low for each in fits],
        "exponential_high": [each.high for each in fits],
    }
    index = pd.MultiIndex.from_product([scores.models, teams], names=["model", "team"])
    return pd.DataFrame(columns, index).reset_index()


def _estimates(means: pd.DataFrame, prefix: str = "") -> list[Estimate]:
    return list(map(Estimate, means["mean"], means[f"{prefix}low"], means[f"{prefix}high"]))


def _is_pooled(scores: Scores) -> bool:
    return scores.one_recipe and len(scores.models) >= FEWEST_MODELS


def _table_1(scores: Scores, means: pd.DataFrame, beside_paper: bool) -> Table:
    teams = list(scripted_teams(scores.task))
    data = means[means["team"].isin(teams)].copy()
    pooled = _is_pooled(scores)
    ours = [f"Mean of {len(scores.models)} models", "Median", "Range"] if pooled else scores.models
    header, rows = ["Predators", *ours], []
    for team in teams:
        own = data[data["team"] == team]
        cells: list[Cell] = [*_estimates(own)]
        if pooled:
            low, median, high = map(format_number, own["mean"].quantile([0, 0.5, 1]))
            cells = [scores.estimate(scores.mean(team)), median, f"{low} to {high}"]
        printed = [Estimate(*each) for each in TABLE_1[team]] if beside_paper else []
        rows.append([team_label(team), *cells, *printed])
    kind = "t intervals over models and starts" if pooled else "bootstrap intervals over episodes"
    note = f"Hits per episode against each model's prey, with 95% {kind}."
    if beside_paper:
        header += ["Paper, Model 1", "Paper, Model 2"]
        note += " The paper's models are its own, and its intervals come from an exponential fit."
        for index in range(2):
            data[f"paper_model_{index + 1}"] = [TABLE_1[team][index][0] for team in data["team"]]
    return Table("table_1", "Scripted predators (Table 1)", note, data, header, rows)


def _learned_table(scores: Scores, means: pd.DataFrame) -> Table:
    teams = learned_teams(scores.task)
    data = means[means["team"].isin(teams)]
    rows: list[list[Cell]] = [[m, *_estimates(data[data["model"] == m])] for m in scores.models]
    note = "Hits per episode against the model's prey, with 95% bootstrap intervals over episodes"
    if _is_pooled(scores):
        rows.append(["Mean", *(scores.estimate(scores.mean(team)) for team in teams)])
        note += " (in the last row, t intervals over models and starts)"
    note += ". Clones of k are predator k's policy on every seat."
    header = ["Model", *map(team_label, teams)]
    return Table("learned_teams", "Learned teams beside their clones", note, data, header, rows)


def _means_table(means: pd.DataFrame) -> Table:
    columns = (
        means["model"],
        means["team"].map(team_label),
        _estimates(means),
        [each.shown_interval for each in _estimates(means, "exponential_")],
        means["sd"].map(format_number),
    )
    return Table(
        "means",
        "Every team, with both kinds of interval",
        "An exponential fit takes the standard deviation to equal the mean. Where it is larger, "
        "the fit's interval is too narrow, and where it is smaller, too wide.",
        means,
        ["Model", "Team", "Mean and bootstrap interval", "Exponential fit", "SD"],
        list(zip(*columns, strict=True)),
        labels=2,
        folded=True,
    )


def _ks_table(scores: Scores) -> Table:
    learned, scripted = learned_teams(scores.task), list(scripted_teams(scores.task))
    data = pd.concat(
        ks_tests(dict(zip(teams, hits, strict=True))).assign(model=model)
        for teams in (learned, scripted)
        if len(teams) > 1
        for model, hits in zip(scores.models, scores.stack(teams), strict=True)
    )[["model", "first", "second", "distance", "p", "p_holm"]]
    rows = [
        [model, team_label(first), team_label(second), format_number(distance), format_p(p_holm)]
        for model, first, second, distance, _, p_holm in data.itertuples(index=False)
    ]
    return Table(
        "ks_tests",
        "Kolmogorov-Smirnov tests",
        "Two-sample tests as in the paper, with Holm's correction over a model's learned teams and "
        "over its scripted ones. Tied counts make them conservative.",
        data,
        ["Model", "Team", "Against", "Distance", "p"],
        rows,
        labels=3,
        folded=True,
    )


def _draw_densities(scores: Scores, figure: Figure) -> None:
    teams, models = learned_teams(scores.task), scores.models
    hits = scores.stack(teams)
    # Whole-numbered widths, so that every bin can hold as many values as any other.
    width = hits.max() // _BINS + 1
    edges = np.arange(-0.5, hits.max() + 2 * width, width)
    centres = edges[:-1] + width / 2
    rows = math.ceil(len(models) / _PANELS_IN_A_ROW)
    columns = math.ceil(len(models) / rows)
    figure.set_size_inches(WIDTH, 0.8 + rows * (2.6 if columns <= 2 else 1.7))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    colours = [INK, *(agent_colour(agent) for agent in scores.task.predators)]
    for axes, model, samples in zip(grid, models, hits, strict=False):
        axes.set_title(short(model))
        axes.tick_params(labelbottom=True)
        for index, team in enumerate(teams):
            density, _ = np.histogram(samples[index], edges, density=True)
            axes.fill_between(centres, density, color=colours[index], alpha=0.12, linewidth=0)
            axes.plot(
                centres, density, color=colours[index], linewidth=1.5, label=team_label(team),
                linestyle=LINE_STYLES[index % len(LINE_STYLES)],
            )  # fmt: skip
    for axes in grid[len(models) :]:
        axes.remove()
    grid[0].set_ylim(bottom=0)
    draw_legend(figure)
    figure.supxlabel("Hits per episode", fontsize="medium")
    figure.supylabel("Probability density", fontsize="medium")


class Paper(Topic):
    title = "The paper's experiment"
    whole = True

    def matches(self, subject: Subject) -> dict[str, Match]:
        return own_matches(subject.model, paper_teams(subject.task))

    def results(self, study: Study) -> Results:
        scores, means = study.whole, _team_means(study.whole)
        yield from paper_hypotheses(scores)
        yield _table_1(scores, means, study.beside_paper)
        yield _learned_table(scores, means)
        yield Chart(
            "figure_3", "The learned teams' hits (Figure 3)",
            "The density of hits per episode for each trained team and its clones, on the same "
            "starts.", partial(_draw_densities, scores),
        )  # fmt: skip
        yield _means_table(means)
        yield _ks_table(scores)
