"""Put a person on a seat, and save the episodes that they play."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pandas as pd

from predprey_env.base import defaults
from predprey_env.base.errors import InputError, RunError, require_extra, suggest
from predprey_env.base.files import replacing
from predprey_env.policies.lineup import read_team
from predprey_env.viewer.showing import Showing, Viewing


def play(
    seat: str = "predator_0",
    predators: Any = defaults.SHOWN_MODEL,
    prey: Any = defaults.SHOWN_MODEL,
    *,
    steps: int = defaults.PLAY_STEPS,
    episodes: int = defaults.PLAY_EPISODES,
    seed: int = 0,
    out: Path | str | None = None,
    size: int | None = None,
    speed: float = 1.0,
    deterministic: bool | None = None,
    **task_options: Any,
) -> pd.DataFrame:
    """Play on `seat`, in place of the policy named for it, and return the episode table.

    The table is saved after each episode and on quitting, to `out` or else to a new play_N.csv.
    Its `attrs["path"]` is that file. If no step was played, it is empty and nothing is saved.
    """
    require_extra("render", "Playing")
    from predprey_env.viewer.person import Person
    from predprey_env.viewer.stage import Stage, open_window

    viewing = Viewing.parse({
        "episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic,
        "size": size, "speed": speed,
    })  # fmt: skip
    lineup = viewing.line_up(*_vacate(seat, predators, prey), task_options)
    player = lineup.task.agents.index(seat)
    showing = Showing(lineup, viewing, player)
    with _claim(out) as path, open_window(viewing, "playing needs one") as window:
        person = lineup.policies[player] = Person(lineup.task, seat, window)
        for _ in showing.episodes(Stage(window, viewing, person).show):
            with replacing(path) as file:
                file.write(showing.table().to_csv(index=False).encode())
    table = showing.table()
    table.attrs["path"] = path if len(table) else None
    return table


def _vacate(seat: str, predators: Any, prey: Any) -> tuple[list[Any], list[Any]]:
    """Both teams with a stand-in on `seat`, so that the policy named for it need not fit."""
    teams = {"predator": read_team(predators, "predator"), "prey": read_team(prey, "prey")}
    seats = {f"{role}_{n}": (team, n) for role, team in teams.items() for n in range(len(team))}
    if seat not in seats:
        raise InputError(f"unknown seat {seat!r}; {suggest(seat, seats)}")
    team, index = seats[seat]
    team[index] = "still"
    return teams["predator"], teams["prey"]


@contextmanager
def _claim(out: Path | str | None) -> Iterator[Path]:
    """Make sure of a file to save in before anyone plays, and remove it if it stays empty."""
    try:
        path = _new_file() if out is None else _writable_file(Path(out).expanduser())
    except OSError as error:
        raise RunError(f"cannot write {out or 'in this folder'}: {error.strerror}") from None
    try:
        yield path
    finally:
        if path.is_file() and not path.stat().st_size:
            path.unlink()


def _new_file() -> Path:
    numbers = count(1)
    while True:
        path = Path(f"play_{next(numbers)}.csv")
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path


def _writable_file(path: Path) -> Path:
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a file")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Saving makes a new file beside this one.
    with TemporaryFile(dir=path.parent), path.open("ab"):
        return path
