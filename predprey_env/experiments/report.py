"""`predprey report`: from a run folder's stored tables to its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from predprey_env.experiments.report_compare import comparison_report, exploit_report
from predprey_env.experiments.report_reproduce import reproduction_report
from predprey_env.experiments.report_study import study_report
from predprey_env.report.document import Report
from predprey_env.report.page import PAGE, report_files
from predprey_env.report.terminal import plain, print_report
from predprey_env.report.topic import Topic, read_topics
from predprey_env.store.run_folder import RunFolder, reopen_run


def _report(folder: RunFolder, task: Task | None, topics: Sequence[Topic]) -> Report:
    command = folder.record.get("command")
    if command == "study":
        return study_report(folder, task, topics)
    if topics:
        raise InputError(f"only a study has topics, and {folder.location} holds a `{command}` run")
    if command == "reproduce":
        return reproduction_report(folder, task)
    if command in ("compare", "exploit"):
        return comparison_report(folder) if command == "compare" else exploit_report(folder)
    raise InputError(f"{folder.location} holds a `{command}` run, which has no report")


def write_report(folder: RunFolder, task: Task | None = None, topics: Sequence[Topic] = ()) -> None:
    """Write the tables, the figures and the page into the folder, and print the main results.

    A folder only names its scenario, so it takes the run's `task` to play replays of one.
    """
    report = _report(folder, task, topics)
    files = report_files(report)
    for name, data in files.items():
        folder.write(name, data)
    # What an earlier report wrote, as for a condition that is gone, would pass for this one's.
    earlier = set(folder.record.get("report", ())) & set(folder.storage.names(recursive=True))
    for name in earlier - files.keys():
        folder.storage.delete(name)
    folder.record["report"] = list(files)
    folder.save_record()
    console = Console()
    print_report(report, console)
    console.print(plain(console, f"\nReport: {folder.location.rstrip('/')}/{PAGE}"), soft_wrap=True)


def rebuild_report(out: str | Path, topics: Sequence[Any] = ()) -> None:
    """Write the report of a finished run again. `topics` are those that a study was given."""
    with reopen_run(out) as folder:
        write_report(folder, topics=read_topics(topics))
