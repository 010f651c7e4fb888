"""The look of every figure, and saving one."""

import io
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from predprey_env.env.palette import seat_colour
from predprey_env.report.document import Chart

INK, GREY, FAINT = "#1b1f24", "#6b7280", "#d5d9df"
# From Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
LINE_STYLES = ("-", "--", "-.", ":")
# In inches.
WIDTH = 9.0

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
