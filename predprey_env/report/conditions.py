"""The tables and figures of a comparison. Conditions meet only within their group."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from predprey_env.analysis.claims import ALPHA
from predprey_env.analysis.conditions import FEWEST_SEEDS, contrast, interquartile_mean, over_seeds
from predprey_env.analysis.statistics import Array, Estimate, Mean, format_number, format_p, ratio
from predprey_env.report.breakdown import draw_dots
from predprey_env.report.document import Cell, Chart, Table
from predprey_env.report.drawing import WIDTH, draw_cross_play, draw_legend, line_style

_SIDES = {"predators": "Predators (more is better)", "prey": "Prey (fewer is better)"}
_HEADINGS = ("Side", "Group")
_SEEDS = "A seed's score is its hits per episode, averaged over its opponents."


def cell_label(group: str, condition: str) -> str:
    return f"{condition} ({group})" if group else condition


def _shown(key: str, value: Any) -> Cell:
    if isinstance(value, float):
        return format_p(value) if key == "p" else format_number(value)
    return value if isinstance(value, Estimate) else str(value)


def _table(
    name: str, title: str, note: str, rows: list[dict[str, Any]], folded: bool = False
) -> Table:
    """The keys in `_HEADINGS` group the rows, and the others are columns, with the words first."""
    header = [key for key in rows[0] if key not in _HEADINGS]
    headings = [", ".join(row[key] for key in _HEADINGS if row.get(key)) for row in rows]
    data: dict[str, Any] = {}
    for key, first in rows[0].items():
        column, values = key.lower().replace(" ", "_"), [row[key] for row in rows]
        data[column] = values
        if isinstance(first, Estimate):
            ends = zip(*map(astuple, values), strict=True)
            data |= dict(zip((column, f"{column}_low", f"{column}_high"), ends, strict=True))
    cells = [[_shown(key, row[key]) for key in header] for row in rows]
    labels = sum(isinstance(rows[0][key], str) for key in header)
    return Table(name, title, note, pd.DataFrame(data), header, cells, labels, folded, headings)


def _mean(hits: Array) -> Estimate:
    return over_seeds(hits).estimate


@dataclass(frozen=True)
class Standing:
    """The final scores that are judged as one family."""

    # The endings of its files' names, and of its titles.
    suffix: str
    subtitle: str
    rows: pd.DataFrame

    @cached_property
    def seeds(self) -> dict[tuple[str, str, str], Array]:
        """For each side, group and condition, the score of each seed."""
        keys = ["side", "group", "condition"]
        means = self.rows.groupby([*keys, "seed"], sort=False)["hits"].mean()
        cells = sorted(means.groupby(keys, sort=False), key=lambda cell: cell[0][0])
        return {key: hits.to_numpy() for key, hits in cells}

    def pairs(self, margin: float) -> Iterator[Table]:
        """The table of verdicts, if any group has two conditions."""
        pairs = [(a, b) for a, b in combinations(self.seeds, 2) if a[:2] == b[:2]]
        if not pairs:
            return
        found = contrast(
            [(self.seeds[a], self.seeds[b], a[0] == "predators") for a, b in pairs], margin
        )
        rows = [
            {
                "Side": side, "Group": group, "Condition": first, "Verdict": each.verdict,
                "Against": second, "Difference": each.difference,
                "Probability of improvement": each.improvement,
                "p": each.p_equivalent if each.verdict == "equivalent" else each.p_different,
            }
            for ((side, group, first), (*_, second)), each in zip(pairs, found, strict=True)
        ]  # fmt: skip
        note = (
            f"{_SEEDS} Prey are better with fewer. Verdicts take {FEWEST_SEEDS} seeds, and follow "
            f"Welch's tests at {ALPHA} with Holm's correction over this table, which are stricter "
            f"than the 95% intervals. Equivalent means that neither mean exceeds the other by "
            f"{100 * margin:g}%; p is then that test's. The probability is that a seed of the "
            "condition does better than one of the other."
        )
        yield _table(f"pairs{self.suffix}", f"Each pair{self.subtitle}", note, rows)

    def table(self) -> Table:
        rows = [
            {
                "Side": side, "Group": group, "Condition": condition, "Seeds": len(hits),
                "Mean": _mean(hits), "Interquartile mean": interquartile_mean(hits),
            }
            for (side, group, condition), hits in self.seeds.items()
        ]  # fmt: skip
        note = f"{_SEEDS} Brackets are 95% intervals over seeds."
        return _table(f"final{self.suffix}", f"Final scores{self.subtitle}", note, rows)

    def _panels(self, figure: Figure, height: float) -> dict[str, Any]:
        sides = list(dict.fromkeys(side for side, *_ in self.seeds))
        figure.set_size_inches(WIDTH, height)
        panels = dict(zip(sides, figure.subplots(1, len(sides), squeeze=False)[0], strict=True))
        for side, axes in panels.items():
            axes.set_title(_SIDES[side])
        return panels

    def _draw_seeds(self, figure: Figure) -> None:
        cells = {key[1:] for key in self.seeds}
        previous: list[str] = []
        for side, axes in self._panels(figure, 0.9 + 0.32 * len(cells)).items():
            own = {cell_label(*key[1:]): hits for key, hits in self.seeds.items() if key[0] == side}
            draw_dots(axes, own, _mean)
            axes.set(xlabel="Hits per episode", xlim=(0, None))
            axes.tick_params(labelleft=list(own) != previous)
            previous = list(own)

    def chart(self) -> Chart:
        note = f"{_SEEDS} Dots are seeds; diamonds are their means, with 95% t intervals."
        return Chart(f"final{self.suffix}", f"Every seed{self.subtitle}", note, self._draw_seeds)

    def _draw_sweep(self, key: str, cells: Sequence[Mapping[str, Any]], figure: Figure) -> None:
        lines: dict[str, list[Mapping[str, Any]]] = {}
        for cell in cells:
            others = ", ".join(f"{k}={v}" for k, v in cell["values"].items() if k != key)
            lines.setdefault(cell_label(others, cell["condition"]), []).append(cell)
        values = {
            str(v): v for v in (cell["values"][key] for cell in cells if key in cell["values"])
        }
        if all(type(value) in (int, float) for value in values.values()):
            values = dict(sorted(values.items(), key=lambda pair: pair[1]))
        for side, axes in self._panels(figure, 3.4).items():
            for index, (label, line) in enumerate(lines.items()):
                points = sorted(
                    (list(values).index(str(cell["values"][key])), *astuple(_mean(self.seeds[at])))
                    for cell in line
                    if key in cell["values"]
                    and (at := (side, cell["group"], cell["condition"])) in self.seeds
                )
                x, mean, low, _ = np.reshape(points, (-1, 4)).T
                x = x + 0.15 * ((index + 0.5) / len(lines) - 0.5)
                axes.errorbar(x, mean, mean - low, marker="o", label=label, **line_style(index))
            axes.set_xticks(range(len(values)), list(values))
            axes.set(xlabel=key, ylabel="Hits per episode", ylim=(0, None))
            axes.grid(axis="y")
        draw_legend(figure)

    def sweep(self, key: str, cells: Sequence[Mapping[str, Any]]) -> Chart:
        name = re.sub(r"\W", "_", f"sweep_{key}{self.suffix}")
        note = "Means over seeds, with 95% t intervals. The values are evenly spaced."
        return Chart(name, f"By {key}{self.subtitle}", note, partial(self._draw_sweep, key, cells))


def by_opponent(scores: pd.DataFrame) -> Table:
    keys = ["side", "group", "condition", "actions", "opponent"]
    scores = scores.sort_values("side", kind="stable")
    rows = [
        dict(zip(map(str.capitalize, keys), key, strict=True)) | {"Mean": _mean(hits.to_numpy())}
        for key, hits in scores.groupby(keys, sort=False)["hits"]
    ]
    note = "Hits per episode, with 95% t intervals over seeds. tables/scores.csv has each seed's."
    return _table("opponents", "Against each opponent", note, rows, folded=True)


def cross_play(matches: pd.DataFrame) -> Iterator[Chart | Table]:
    note = "Hits per episode, averaged over pairs of models that never met."
    rows = []
    for index, ((group, actions), own) in enumerate(
        matches.groupby(["group", "actions"], sort=False), 1
    ):
        means = own.groupby(["condition", "prey_condition"], sort=False)["hits"].mean()
        rows += [
            {"Group": group, "Actions": actions, "Predators": predators, "Prey": prey, "Mean": hits}
            for (predators, prey), hits in means.items()
        ]
        if actions == matches["actions"].iloc[0] and len(means) > 1:
            matrix = means.unstack().loc[own["condition"].unique(), own["prey_condition"].unique()]
            draw = partial(draw_cross_play, matrix)
            yield Chart(
                f"cross_play_{index}",
                cell_label(group, "Cross-play"),
                f"{note} Actions are {actions}.",
                draw,
            )
    if rows:
        yield _table("cross_play", "Cross-play, in numbers", note, rows, folded=True)


def exploit_table(exploits: pd.DataFrame) -> Table:
    rows = [
        {
            "Measure": "Its predators score" if row.side == "predators" else "Its prey concedes",
            "Against itself": Mean(row.own_hits, row.own_hits_error**2, np.inf).estimate,
            "Against a best response": Mean(row.hits, row.hits_error**2, np.inf).estimate,
            "Ratio": float(ratio(row.hits, row.own_hits)),
        }
        for row in exploits.itertuples()
    ]
    note = (
        "Hits per episode, with 95% intervals over episodes. Each response is one training, so a "
        "better one may move the score further."
    )
    return _table("exploits", "How far the score moves", note, rows)
