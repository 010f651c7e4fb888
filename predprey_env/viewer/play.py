"""Put a person on a seat, and save the episodes that they play."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from predprey_env.base import defaults
from predprey_env.base.errors import InputError, RunError, require_extra, suggest
from predprey_env.base.files import is_stream, output_path, replacing
from predprey_env.env.task import ROLES
from predprey_env.policies.identity import source_files
from predprey_env.policies.lineup import read_teams
from predprey_env.viewer.episodes import ShownEpisodes, ViewOptions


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
    from predprey_env.viewer.playback import Playback, open_window

    options = ViewOptions.parse({
        "episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic,
        "size": size, "speed": speed,
    })  # fmt: skip
    teams = read_teams(predators, prey, task_options)
    replaced = _vacate(seat, teams)
    lineup = options.line_up(teams[0], teams[1], task_options)
    player = lineup.task.agents.index(seat)
    shown = ShownEpisodes(lineup, options, player)
    inputs = lineup.files() | source_files(replaced)
    target = _new_file() if out is None else nullcontext(_writable(out, inputs))
    with target as path, open_window(options, "playing needs one") as window:

        def save() -> None:
            with replacing(path) as file:
                shown.table().to_csv(file, index=False)

        person = lineup.policies[player] = Person(lineup.task, seat, window)
        show = Playback(window, options, person).show
        if is_stream(path):  # It cannot be written anew after each episode.
            shown.run(show)
            save()
        else:
            shown.run(show, save)
    table = shown.table()
    table.attrs["path"] = path if len(table) else None
    return table


def _vacate(seat: str, teams: list[list[Any]]) -> Any:
    """Put a stand-in on `seat`, and return the policy named for it, which then need not fit."""
    sides = zip(ROLES, teams, strict=True)
    seats = {f"{role}_{n}": (team, n) for role, team in sides for n in range(len(team))}
    if seat not in seats:
        raise InputError(f"unknown seat {seat!r}; {suggest(seat, seats)}")
    team, index = seats[seat]
    replaced, team[index] = team[index], "still"
    return replaced


@contextmanager
def _new_file() -> Iterator[Path]:
    """Claim the first free play_N.csv, and give it up if it stays empty."""
    for path in map(Path, map("play_{}.csv".format, count(1))):
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise RunError(f"cannot write in this folder: {error.strerror}") from None
    try:
        yield path
    finally:
        if path.is_file() and not path.stat().st_size:
            path.unlink()


class _OnlyTrying(Exception):
    pass


def _writable(out: Path | str, inputs: set[Path]) -> Path:
    """Find out before anyone plays whether `out` can be saved, and leave no trace."""
    path = output_path(out, inputs)
    if not is_stream(path):
        with suppress(_OnlyTrying), replacing(path):
            raise _OnlyTrying
    return path
