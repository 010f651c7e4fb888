import csv
import io

import pandas as pd
import pytest

from predprey_env.analysis.statistics import Estimate
from predprey_env.report.document import Table
from predprey_env.report.export import latex_text, to_csv, to_latex


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@SUM(A1)", "\t=1", "\r=1"])
def test_a_formula_stays_text_and_a_number_stays_a_number(name):
    text = to_csv(pd.DataFrame({name: [name], "value": [-1.5]}))
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert rows == [[f"'{name}", "value"], [f"'{name}", "-1.5"]]


def test_latex_specials_stay_text():
    assert latex_text(r"\input{a_b} 5% $x^2$ & #~") == (
        r"\textbackslash{}input\{a\_b\} 5\% \$x\textasciicircum{}2\$ \& \#\textasciitilde{}"
    )


def test_a_latex_table():
    rows = [["[a]", Estimate(-1, -2, 0.5)]]
    table = Table("hits", "Hits", "At 95%.", pd.DataFrame(), ["Model", "Mean"], rows)
    assert to_latex(table).splitlines()[2:-1] == [
        r"\caption{Hits. At 95\%.}\label{tab:hits}",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Model & Mean \\",
        r"\midrule",
        r"{[}a] & $-$1.00 {[}$-$2.00, 0.500] \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_a_long_latex_table_can_break_across_pages():
    lines = to_latex(Table("n", "N", "", pd.DataFrame(), ["N"], [["1"]] * 41)).splitlines()
    assert (lines[0], lines[-1]) == (r"\begin{longtable}{l}", r"\end{longtable}")
    assert lines.count(r"1 \\") == 41
