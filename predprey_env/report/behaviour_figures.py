"""How the behaviour measures are drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from predprey_env.analysis.behaviour import BINS, OPENING_STEPS
from predprey_env.analysis.statistics import Array, ratio
from predprey_env.report.comparison import draw_dots
from predprey_env.report.drawing import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    INK,
    LINE_STYLES,
    ORANGE,
    VERMILION,
    WIDTH,
    short,
)

_COLOURS = (INK, ORANGE, VERMILION, BLUE, GREEN)
# The cells between two occupancy maps.
_GAP = 2


def _draw_models(axes: Axes, x: Any, curves: Array, **style: Any) -> None:
    """A thin line for each row, and a thick one for their mean."""
    axes.plot(x, curves.T, color=style["color"], linewidth=0.6, alpha=0.3)
    axes.plot(x, pd.DataFrame(curves).mean().to_numpy(), linewidth=2, **style)


def timing(curves: Mapping[str, Array], figure: Figure) -> None:
    figure.set_size_inches(WIDTH, 3.2)
    axes = figure.subplots()
    for index, (label, hits) in enumerate(curves.items()):
        steps = np.unique(np.geomspace(1, hits.shape[1], 80).round().astype(int))
        shares = ratio(hits.cumsum(axis=1), hits.sum(axis=1, keepdims=True))[:, steps - 1]
        style = LINE_STYLES[index % len(LINE_STYLES)]
        _draw_models(axes, steps, shares, color=_COLOURS[index], linestyle=style, label=label)
    axes.axvspan(1, OPENING_STEPS, color=FAINT, alpha=0.35, linewidth=0, zorder=0)
    axes.set(xscale="log", xlim=(1, steps[-1]), ylim=(0, 1.02))
    axes.set(xlabel=f"Step (log scale; the first {OPENING_STEPS} shaded)", ylabel="Share of hits")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:.0%}")
    figure.legend(loc="outside right center")


def occupancy(
    columns: Sequence[tuple[str, Sequence[Array]]], around_prey: bool, figure: Figure
) -> None:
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


def policies(likeness: pd.DataFrame, diversity: Mapping[str, Array], figure: Figure) -> None:
    figure.set_size_inches(WIDTH, 3.2)
    left, right = figure.subplots(1, 2)
    left.axline((0, 0), slope=1, color=GREY, linewidth=0.8, linestyle=":")
    left.plot(likeness["chaser"], likeness["interceptor"], "o", color=BLUE, alpha=0.6, mew=0)
    limits = (min(0, likeness[["chaser", "interceptor"]].min().min() - 0.05), 1)
    left.set(xlim=limits, ylim=limits, aspect=1)
    left.set(xlabel="Cosine with a Chaser", ylabel="Cosine with an Interceptor")
    draw_dots(right, diversity)
    right.set(xlabel="System Neural Diversity", xlim=(0, None))


def coupling(
    libraries: Sequence[int], skill: Mapping[str, Array], null: Mapping[str, Array], figure: Figure
) -> None:
    figure.set_size_inches(WIDTH, 2.9)
    grid = figure.subplots(1, len(skill), sharey=True, squeeze=False)[0]
    for axes, label in zip(grid, skill, strict=True):
        _draw_models(axes, libraries, skill[label], color=BLUE, marker="o", label="Same episode")
        _draw_models(
            axes, libraries, null[label], color=GREY, linestyle="--", label="Shuffled episodes"
        )
        axes.set(title=label, xscale="log", xlabel="Library (steps)")
        axes.set_xticks(libraries, map(str, libraries))
        axes.minorticks_off()
        axes.grid(axis="y")
    grid[0].set(ylabel="Cross-map skill", ylim=(None, 1.02))
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
