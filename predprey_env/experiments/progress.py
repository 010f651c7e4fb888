"""Showing how far a command has come, and how long it has to go."""

from datetime import timedelta

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn


class Bars(Progress):
    """Progress bars. Where the output is a log, a line for each tenth of the work instead."""

    def __init__(self) -> None:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        console = Console(stderr=True)
        super().__init__(
            *columns, console=console, disable=not console.is_terminal, speed_estimate_period=600
        )
        self._ids: dict[str, TaskID] = {}

    def show(self, name: str, done: int, total: int, minor: bool = False) -> None:
        """A `minor` bar is one part of many: it goes when it is full, and logs only that."""
        is_new = name not in self._ids
        if is_new:
            self._ids[name] = self.add_task(escape(name), total=total, completed=done)
        bar = self._tasks[self._ids[name]]
        is_news = is_new or 10 * done // total > 10 * bar.completed // total
        self.update(bar.id, total=total, completed=done, visible=not minor or done < total)
        if self.disable and is_news and (not minor or done == total):
            left = f", {timedelta(seconds=bar.time_remaining)} left" if bar.time_remaining else ""
            self.say(f"{name}: {done:,} of {total:,}{left}")

    def say(self, line: str) -> None:
        self.console.print(line, markup=False, highlight=False, emoji=False, soft_wrap=True)
