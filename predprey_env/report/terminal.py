"""A report's main tables and claims, printed."""

import re
from dataclasses import replace

import rich.table
from rich import box
from rich.console import Console, Group, JustifyMethod, RenderableType
from rich.text import Text

from predprey_env.analysis.claims import Verdict
from predprey_env.analysis.statistics import Estimate
from predprey_env.report.document import Cell, Findings, Report, Table

_STYLES: dict[str, str] = {Verdict.SUPPORTED: "bold green", Verdict.CONTRADICTED: "bold red"}


def plain(console: Console, words: object, style: str = "") -> Text:
    """Words that are not read as markup, in characters that the console can take."""
    text = str(words).replace("−", "-").encode(console.encoding, "backslashreplace")
    return Text(text.decode(console.encoding), style)


def _text(console: Console, cell: Cell, separator: str) -> Text:
    if isinstance(cell, Estimate) and cell.shown_interval:
        interval = plain(console, cell.shown_interval, "dim")
        return Text.assemble(plain(console, cell.shown_value), separator, interval)
    return plain(console, cell)


def _fits(console: Console, table: Table, separator: str) -> bool:
    widths = [
        max(len(line) for cell in column for line in _text(console, cell, separator).split("\n"))
        for column in zip(table.header, *table.rows, strict=True)
    ]
    return sum(widths) + 3 * len(widths) <= console.width


def _grid(console: Console, table: Table) -> rich.table.Table:
    separator = " " if _fits(console, table, " ") else "\n"
    cells = [[_text(console, cell, separator) for cell in row] for row in table.rows]
    fits = _fits(console, table, separator)
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
    )
    for index, (title, *column) in enumerate(zip(table.header, *cells, strict=True)):
        # Where room is short, words wrap and numbers stay whole.
        text = " ".join(map(str, [title, *column]))
        widest = max(map(len, re.findall(r"\[.*?\]|< \S+|\S+", text)), default=1)
        limit = None if fits or index < table.labels else widest
        justify: JustifyMethod = "left" if index < table.labels else "right"
        grid.add_column(plain(console, title), justify=justify, overflow="fold", width=limit)
    for row in cells:
        grid.add_row(*row)
    return grid


def _print_table(console: Console, table: Table) -> None:
    parts: list[RenderableType] = []
    for heading, rows in table.blocks:
        parts += [plain(console, f"\n{heading}", "italic")] * bool(heading)
        parts.append(_grid(console, replace(table, rows=rows)))
    _print_block(console, table.title, Group(*parts), table.note)


def _print_block(console: Console, title: str, grid: RenderableType, note: str) -> None:
    console.print(plain(console, f"\n{title}", "bold"), grid, plain(console, note, "dim"), sep="\n")


def _print_findings(console: Console, findings: Findings) -> None:
    grid = rich.table.Table.grid(padding=(0, 2))
    grid.add_column(max_width=20)
    grid.add_column(overflow="fold")
    for claim in findings.claims:
        hypothesis = claim.hypothesis
        grid.add_row(
            Text(claim.verdict, _STYLES.get(claim.verdict, "bold yellow")),
            Text.assemble(
                plain(console, f"{hypothesis.statement}\n"),
                plain(console, f"{claim.estimate} {hypothesis.measure}; {claim.basis}", "dim"),
            ),
        )
    _print_block(console, findings.title, grid, findings.note)


def print_report(report: Report, console: Console) -> None:
    """The caveats, the first section's tables, and every claim."""
    console.print(plain(console, report.summary))
    for caveat in report.caveats:
        console.print(plain(console, caveat, "yellow"))
    for item in report.sections[0].items:
        if isinstance(item, Table) and not item.folded:
            _print_table(console, item)
    for findings in report.findings:
        _print_findings(console, findings)
