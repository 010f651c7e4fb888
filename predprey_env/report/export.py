"""Tables as CSV and LaTeX. Whatever a name holds, it stays text."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from predprey_env.report.document import Table

# A spreadsheet runs a cell that starts with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@")
_ROWS_ON_A_PAGE = 40
_LATEX = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After the end of a row, these would be read as its arguments.
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
        "−": "$-$",
        "–": "--",
        "×": r"$\times$",
        "°": r"$^\circ$",
    }
)


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def as_written(cell: str) -> str:
    """A cell of text as it was before `to_csv`."""
    return cell[1:] if _inert(cell[1:]) == cell else cell


def to_csv(data: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    data = data.apply(lambda cells: cells if is_numeric_dtype(cells) else cells.map(_inert))
    # With this line ending, the writer quotes a cell that holds either of its characters.
    return data.rename(columns=_inert).to_csv(index=False, lineterminator="\r\n")


def latex_text(text: object) -> str:
    return str(text).translate(_LATEX)


def _latex_row(cells: Sequence[object]) -> str:
    return " & ".join(map(latex_text, cells)) + r" \\"


def to_latex(table: Table) -> str:
    """It needs the booktabs package, and longtable too if it would not fit a page."""
    header, rows = _latex_row(table.header), []
    for heading, block in table.blocks:
        spanning = rf"\multicolumn{{{len(table.header)}}}{{l}}{{\emph{{{latex_text(heading)}}}}}"
        rows += [rf"{spanning} \\"] * bool(heading) + list(map(_latex_row, block))
    widths = [max((len(str(row[n])) for row in table.rows), default=0) for n in range(table.labels)]
    columns = "".join(r"p{0.3\linewidth}" if width > 30 else "l" for width in widths)
    columns += "r" * (len(table.header) - table.labels)
    caption = rf"\caption{{{latex_text(f'{table.title}. {table.note}')}}}\label{{tab:{table.name}}}"
    head, body = [r"\toprule", header, r"\midrule"], [*rows, r"\bottomrule"]
    if len(rows) > _ROWS_ON_A_PAGE:
        opening = [rf"\begin{{longtable}}{{{columns}}}", rf"{caption}\\", *head, r"\endfirsthead"]
        lines = [*opening, *head, r"\endhead", *body, r"\end{longtable}"]
    else:
        opening = [
            r"\begin{table}",
            r"\centering\small",
            caption,
            rf"\begin{{tabular}}{{{columns}}}",
        ]
        lines = [*opening, *head, *body, r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"
