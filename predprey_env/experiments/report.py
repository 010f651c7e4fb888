"""`predprey report`: from a run folder's stored tables to its report."""

from pathlib import Path

from rich.console import Console
from rich.text import Text

from predprey_env.base.errors import InputError
from predprey_env.experiments.report_reproduce import reproduction_report
from predprey_env.experiments.report_study import study_report
from predprey_env.report.page import PAGE, report_files
from predprey_env.report.terminal import print_report
from predprey_env.store.run_folder import RunFolder, reopen_run

_REPORTS = {"reproduce": reproduction_report, "study": study_report}


def write_report(folder: RunFolder) -> None:
    """Write the tables, the figures and the page into the folder, and print the main results."""
    command = folder.record["command"]
    if command not in _REPORTS:
        raise InputError(
            f"{folder.location} holds a `{command}` run; only {' and '.join(_REPORTS)} have reports"
        )
    report = _REPORTS[command](folder)
    for name, data in report_files(report).items():
        folder.write(name, data)
    console = Console()
    print_report(report, console)
    console.print(Text(f"\nReport: {folder.location.rstrip('/')}/{PAGE}"), soft_wrap=True)


def rebuild_report(out: str | Path) -> None:
    """Write the report of a finished run again."""
    with reopen_run(out) as folder:
        write_report(folder)
