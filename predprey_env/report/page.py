"""A report as files: its tables, its figures, and one HTML page that needs none of them."""

import base64
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from predprey_env.analysis.claims import Claim
from predprey_env.analysis.statistics import Estimate, format_number
from predprey_env.base.errors import InputError
from predprey_env.report.document import Chart, Report
from predprey_env.report.drawing import render
from predprey_env.report.export import to_csv, to_latex

PAGE = "report.html"


def _data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def _gauge(claim: Claim) -> dict[str, float] | None:
    """Where the threshold, the estimate and its interval fall on a scale from 0 to 100."""
    estimate, threshold = claim.estimate, claim.hypothesis.threshold
    if not estimate.shown_interval:
        return None
    marks = {"threshold": threshold, **vars(estimate)}
    reach = max(abs(mark - threshold) for mark in marks.values()) or 1
    return {name: round(50 + 45 * (mark - threshold) / reach, 1) for name, mark in marks.items()}


def report_files(report: Report) -> dict[str, bytes]:
    """Every file of the report by its name, the page last."""
    files, images = dict(report.files), {}
    for items in report.tables, report.charts:
        names = [item.name for item in items]
        for name in names:
            if names.count(name) > 1 or not re.fullmatch(r"[\w-]+", name):
                raise InputError(f"{name!r} cannot name a table or chart: it is taken, or no word")
    for table in report.tables:
        files[f"tables/{table.name}.csv"] = to_csv(table.data).encode()
        files[f"tables/{table.name}.tex"] = to_latex(table).encode()
    for chart in report.charts:
        drawn = render(chart)
        files[f"figures/{chart.name}.pdf"], images[chart.name] = drawn["pdf"], drawn["svg"]
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_uri=_data_uri, gauge=_gauge, number=format_number)
    environment.tests.update(
        chart=lambda item: isinstance(item, Chart), estimate=lambda cell: isinstance(cell, Estimate)
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.jinja").render(report=report, files=files, images=images)
    return files | {PAGE: page.encode()}
