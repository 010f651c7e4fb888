"""Conditions measured once per model, as a table or a dot plot."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from predprey_env.analysis.statistics import FEWEST_MODELS, Array, Estimate, mean_over_models
from predprey_env.report.document import Cell, Chart, Table
from predprey_env.report.drawing import BLUE, INK, WIDTH

# Under each heading, each condition's value for each model. NaN where a model has none.
Groups = Mapping[str, Mapping[str, Array]]


@dataclass(frozen=True)
class Comparison:
    name: str
    title: str
    note: str
    models: list[str]
    groups: Groups
    # Cells of the table, by heading and condition, that involve no model.
    fixed: Mapping[tuple[str, str], Estimate] = field(default_factory=dict)

    def table(self, conditions: str, folded: bool = False) -> Table:
        """A column per group and a row per condition; `conditions` heads the first column."""
        records, cells = [], dict(self.fixed)
        for heading, group in self.groups.items():
            for label, values in group.items():
                records += [
                    (heading, label, *each) for each in zip(self.models, values, strict=True)
                ]
                cells[heading, label] = mean_over_models(values)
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
        counts = [np.isfinite(v).sum() for group in self.groups.values() for v in group.values()]
        return ", with 95% bootstrap intervals" if max(counts) >= FEWEST_MODELS else ""

    def _draw(self, figure: Figure, axis: str) -> None:
        figure.set_size_inches(WIDTH, 0.9 + 0.32 * max(map(len, self.groups.values())))
        aligned = len({tuple(group) for group in self.groups.values()}) == 1
        grid = figure.subplots(1, len(self.groups), sharex=True, sharey=aligned, squeeze=False)[0]
        for axes, (heading, group) in zip(grid, self.groups.items(), strict=True):
            draw_dots(axes, group)
            axes.set(title=heading, xlabel=axis)
        grid[0].set_xlim(left=0)


def draw_dots(axes: Axes, group: Mapping[str, Array]) -> None:
    for row, values in enumerate(group.values()):
        spread = np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
        axes.plot(values, row + spread, "o", color=BLUE, alpha=0.45, markersize=4.5, mew=0)
        mean = mean_over_models(values)
        axes.plot([mean.low, mean.high], [row, row], color=INK, linewidth=1.5)
        axes.plot(mean.value, row, "D", color=INK, markersize=4.5)
    axes.set_yticks(range(len(group)), list(group))
    axes.set_ylim(len(group) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")
