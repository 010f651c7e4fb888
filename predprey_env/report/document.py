"""What a report is made of, apart from how it is printed, drawn or exported."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from predprey_env.analysis.claims import ALPHA, Claim, Hypothesis, judge
from predprey_env.analysis.statistics import FEWEST_MODELS, Estimate

Cell = str | Estimate


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    note: str
    # Unrounded, one number a cell, for CSV.
    data: pd.DataFrame
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # How many columns, from the left, hold words.
    labels: int = 1
    # Long tables are folded away on the page, and not printed.
    folded: bool = False
    # For each row, a heading that it may share with the rows around it.
    headings: Sequence[str] = ()

    @property
    def blocks(self) -> list[tuple[str, list[Sequence[Cell]]]]:
        """Each heading, or "" if there are none, and the rows under it."""
        runs = groupby(zip_longest(self.headings, self.rows), lambda pair: pair[0] or "")
        return [(heading, [row for _, row in pairs]) for heading, pairs in runs]


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    note: str
    draw: Callable[[Figure], None]


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Table | Chart]

    @classmethod
    def of(cls, title: str, results: Iterable[Any]) -> Self:
        """The tables and charts among some topics' results."""
        return cls(title, [each for each in results if not isinstance(each, Hypothesis)])


@dataclass(frozen=True)
class Findings:
    """One family of claims, corrected together."""

    name: str
    title: str
    claims: Sequence[Claim]

    @classmethod
    def of(cls, name: str, title: str, results: Iterable[Any], one_recipe: bool = True) -> Self:
        """The verdicts on the hypotheses among some topics' results."""
        return cls(
            name, title, judge([r for r in results if isinstance(r, Hypothesis)], one_recipe)
        )

    @property
    def note(self) -> str:
        if any(claim.unit == "models" for claim in self.claims):
            return (
                "The trained model is the unit: 95% t intervals, t-tests at "
                f"{ALPHA} with Holm's correction over this list, and Cohen's d. Both allow for "
                "models that meet, and, for hits, for shared starts. The verdict follows the "
                "corrected test, which is stricter than the interval."
            )
        note = f"A conclusion about training in general takes {FEWEST_MODELS} seeds of one recipe."
        if any(claim.hypothesis.outcomes is not None for claim in self.claims):
            note += (
                " Each count is about this run's models alone, from tests on shared starts with "
                "Holm's correction; 95% intervals are over episodes."
            )
        return note

    def table(self) -> Table:
        data = pd.DataFrame(
            {
                "section": claim.hypothesis.section,
                "claim": claim.hypothesis.statement,
                "verdict": str(claim.verdict),
                "measure": claim.hypothesis.measure,
                "threshold": claim.hypothesis.threshold,
                "value": claim.estimate.value,
                "low": claim.estimate.low,
                "high": claim.estimate.high,
                "interval_over": claim.unit,
                "holds_in": claim.holds_in,
                "models": claim.models,
                "p_holm": claim.p_holm,
                "effect_size": claim.effect_size,
            }
            for claim in self.claims
        )
        rows: list[list[Cell]] = [
            [c.hypothesis.statement, c.verdict, f"{c.hypothesis.measure}; {c.basis}", c.estimate]
            for c in self.claims
        ]
        header = ["Claim", "Verdict", "Measure and basis", "Estimate"]
        return Table(self.name, self.title, self.note, data, header, rows, labels=3)


@dataclass(frozen=True)
class Report:
    title: str
    summary: str
    caveats: Sequence[str]
    findings: Sequence[Findings]
    sections: Sequence[Section]
    provenance: dict[str, str]
    # By their labels, results of `replay_of`.
    replays: dict[str, Any] = field(default_factory=dict)
    # What goes beside the page, besides its tables and figures.
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def tables(self) -> list[Table]:
        items = [item for section in self.sections for item in section.items]
        return [i for i in items if isinstance(i, Table)] + [f.table() for f in self.findings]

    @property
    def charts(self) -> list[Chart]:
        return [i for section in self.sections for i in section.items if isinstance(i, Chart)]
