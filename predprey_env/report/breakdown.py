"""Things measured once per model, as a table or a dot plot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from predprey_env.analysis.scores import Scores
from predprey_env.analysis.statistics import FEWEST_MODELS, Estimate, Measure, per_model, present
from predprey_env.report.document import Cell, Chart, Table
from predprey_env.report.drawing import BLUE, INK, WIDTH

# Under each heading, each condition's measure.
Groups = Mapping[str, Mapping[str, Measure]]


@dataclass(frozen=True)
class Breakdown:
    name: str
    title: str
    note: str
    scores: Scores
    groups: Groups
    # Cells of the table, by heading and condition, that involve no model.
    fixed: Mapping[tuple[str, str], Estimate] = field(default_factory=dict)

    def table(self, conditions: str, folded: bool = False) -> Table:
        """A column per group and a row per condition; `conditions` heads the first column."""
        records, cells = [], dict(self.fixed)
        for heading, group in self.groups.items():
            for label, values in group.items():
                each = zip(self.scores.models, per_model(values), strict=True)
                records += [(heading, label, *pair) for pair in each]
                cells[heading, label] = self.scores.estimate(values)
        records += [(*key, "", estimate.value) for key, estimate in self.fixed.items()]
        data = pd.DataFrame(records, columns=["measure", "condition", "model", "value"])
        rows: list[list[Cell]] = [
            [label, *(cells.get((heading, label), "") for heading in self.groups)]
            for label in data["condition"].unique()
        ]
        note = f"{self.note} Means over models{self._intervals}."
        title = f"{self.title}, in numbers" if folded else self.title
        return Table(self.name, title, note, data, [conditions, *self.groups], rows, folded=folded)

    def chart(self, axis: str = "") -> Chart:
        note = f"{self.note} Dots are models; diamonds are their means{self._intervals}."
        return Chart(self.name, self.title, note, lambda figure: self._draw(figure, axis))

    @property
    def _intervals(self) -> str:
        most = max(len(present(v)) for group in self.groups.values() for v in group.values())
        return ", with 95% intervals" if self.scores.one_recipe and most >= FEWEST_MODELS else ""

    def _draw(self, figure: Figure, axis: str) -> None:
        figure.set_size_inches(WIDTH, 0.9 + 0.32 * max(map(len, self.groups.values())))
        aligned = len({tuple(group) for group in self.groups.values()}) == 1
        grid = figure.subplots(1, len(self.groups), sharex=True, sharey=aligned, squeeze=False)[0]
        for axes, (heading, group) in zip(grid, self.groups.items(), strict=True):
            draw_dots(axes, group, self.scores.estimate)
            axes.set(title=heading, xlabel=axis)
        grid[0].set_xlim(left=0)


def draw_dots(axes: Axes, group: Mapping[str, Any], estimate: Callable[[Any], Estimate]) -> None:
    """A row for each measure, with a dot for each model and a diamond for their mean."""
    for row, measure in enumerate(group.values()):
        values, mean = per_model(measure), estimate(measure)
        spread = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
        axes.plot(values, row + spread, "o", color=BLUE, alpha=0.45, markersize=4.5, mew=0)
        axes.plot([mean.low, mean.high], [row, row], color=INK, linewidth=1.5)
        axes.plot(mean.value, row, "D", color=INK, markersize=4.5)
    axes.set_yticks(range(len(group)), list(group))
    axes.set_ylim(len(group) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
