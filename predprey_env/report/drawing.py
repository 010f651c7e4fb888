"""The look of every figure, and saving one."""

import io
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from predprey_env.analysis.statistics import Array, format_number
from predprey_env.env.palette import seat_colour
from predprey_env.report.document import Chart

INK, GREY, FAINT = "#1b1f24", "#6b7280", "#d5d9df"
# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE = "#0072b2"
_COLOURS = (BLUE, "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", INK)
LINE_STYLES = ("-", "--", "-.", ":")
# In inches.
WIDTH = 9.0
# With more rows, the numbers would not fit the cells of a cross-play figure.
_MOST_ANNOTATED = 16

_STYLE: dict[Any, Any] = {
    # Dollar signs in a model's name are not mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    # With this and no dates, the same tables give the same bytes.
    "svg.hashsalt": "predprey",
}


def agent_colour(agent: str) -> str:
    return "#{:02x}{:02x}{:02x}".format(*seat_colour(agent))


def short(name: str, length: int = 16) -> str:
    """The end of a long name, which for a path is the part that tells it from others."""
    return name if len(name) <= length else f"…{name[1 - length :]}"


def line_style(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "ls": LINE_STYLES[index % len(LINE_STYLES)]}


def draw_legend(figure: Figure) -> None:
    """Above all panels, with each label once."""
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {label: handle for each in pairs for handle, label in each}
    columns = max(1, 90 // (8 + max(map(len, handles), default=0)))
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=columns)


def draw_models(axes: Axes, x: Any, curves: Array, **style: Any) -> None:
    """A thin line for each row, and a thick one for their mean."""
    axes.plot(x, curves.T, color=style["color"], linewidth=0.6, alpha=0.3)
    axes.plot(x, pd.DataFrame(curves).mean().to_numpy(), linewidth=2, **style)


def draw_cross_play(table: pd.DataFrame, figure: Figure) -> None:
    """`table` has predators down and prey across."""
    figure.set_size_inches(WIDTH, min(2.0 + 0.26 * len(table), WIDTH))
    axes, matrix = figure.subplots(), table.to_numpy()
    mesh = axes.pcolormesh(matrix, cmap="Blues", edgecolors="white", linewidth=0.5)
    x, y = ([short(name, 32) for name in names] for names in (table.columns, table.index))
    axes.set_xticks(np.arange(len(x)) + 0.5, x, rotation=30, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(y)) + 0.5, y)
    axes.set(xlabel="Prey", ylabel="Predators", frame_on=False, ylim=(len(y), 0))
    axes.tick_params(length=0)
    figure.colorbar(mesh, label="Hits per episode")
    dark = np.nanmin(matrix) + (np.nanmax(matrix) - np.nanmin(matrix)) * 5 / 8
    for (row, column), hits in np.ndenumerate(matrix) if len(x) <= _MOST_ANNOTATED else ():
        axes.text(
            column + 0.5, row + 0.5, format_number(hits), ha="center", va="center",
            color="white" if hits > dark else INK, fontsize="small",
            fontweight="bold" if table.index[row] == table.columns[column] else "normal",
        )  # fmt: skip


def render(chart: Chart) -> dict[str, bytes]:
    """The chart as "svg" and as "pdf"."""
    files = {}
    with matplotlib.rc_context(_STYLE):
        figure = Figure(layout="constrained")
        chart.draw(figure)
        figure.draw_without_rendering()
        figure.set_layout_engine(None)
        for kind, date in ("svg", "Date"), ("pdf", "CreationDate"):
            buffer = io.BytesIO()
            figure.savefig(buffer, format=kind, metadata={date: None})
            files[kind] = buffer.getvalue()
    return files
