"""Learning curves over seeds."""

from collections.abc import Iterator
from dataclasses import astuple
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from predprey_env.analysis.conditions import FEWEST_SEEDS, over_seeds
from predprey_env.analysis.statistics import Array
from predprey_env.report.document import Chart
from predprey_env.report.drawing import WIDTH, draw_legend, line_style

_POINTS = 50


def resampled(rows: pd.DataFrame, axis: str, by: str, points: int) -> tuple[Array, Array]:
    """Even places on the stretch that all curves share, and their (curve, place) hits."""
    curves = [curve.sort_values(axis) for _, curve in rows.groupby(by, sort=False)]
    last = min(curve[axis].iloc[-1] for curve in curves)
    places = np.linspace(min(last, max(curve[axis].iloc[0] for curve in curves)), last, points)
    return places, np.array([np.interp(places, curve[axis], curve["hits"]) for curve in curves])


def _draw(curves: pd.DataFrame, axis: str, figure: Figure) -> None:
    groups, names = list(curves["group"].unique()), list(curves["condition"].unique())
    matches = sorted(set(zip(curves["side"], curves["opponent"], strict=True)))
    figure.set_size_inches(WIDTH, 0.7 + 2.4 * len(groups))
    grid = figure.subplots(len(groups), len(matches), squeeze=False)
    for (group, side, opponent, name), rows in curves.groupby(
        ["group", "side", "opponent", "condition"], sort=False
    ):
        axes = grid[groups.index(group), matches.index((side, opponent))]
        style = line_style(names.index(name))
        places, hits = resampled(rows, axis, "seed", _POINTS)
        mean, low, high = np.transpose([astuple(over_seeds(each).estimate) for each in hits.T])
        axes.plot(places, mean, label=name, marker="o" * (np.ptp(places) == 0).item(), **style)
        axes.fill_between(places, low, high, color=style["color"], alpha=0.15, linewidth=0)
        axes.set_title(f"{group}\n{side.capitalize()} against {opponent}".strip())
    for axes in grid.flat:
        axes.set(xlim=(0, None), ylim=(0, None), visible=axes.has_data())
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if axis == "steps" else "{x:,g}")
        axes.grid(axis="y")
    figure.supxlabel("Env steps" if axis == "steps" else "Seconds of training", fontsize="medium")
    figure.supylabel("Hits per episode", fontsize="medium")
    draw_legend(figure)


def curve_charts(curves: pd.DataFrame) -> Iterator[Chart]:
    note = (
        "Short episodes against fixed opponents during training; prey do better with fewer hits. "
        f"Lines are means over seeds, and from {FEWEST_SEEDS} seeds on, bands are 95% t intervals "
        "at each point. Time is the seeds' mean time to that step."
    )
    moments = curves.groupby(["group", "condition", "steps"])["seconds"]
    curves = curves.assign(seconds=moments.transform("mean"))
    for axis, against in ("steps", "steps"), ("seconds", "time"):
        if len(known := curves.dropna(subset=[axis, "hits"])):
            draw = partial(_draw, known, axis)
            yield Chart(f"learning_{axis}", f"Learning against {against}", note, draw)
