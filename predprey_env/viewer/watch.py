"""Watch a team chase a prey, in a window or as a GIF."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from predprey_env.base import defaults
from predprey_env.base.errors import require_extra
from predprey_env.viewer.showing import Audience, Showing, Viewing


def watch(
    predators: Any = defaults.SHOWN_MODEL,
    prey: Any = defaults.SHOWN_MODEL,
    *,
    steps: int = defaults.WATCH_STEPS,
    episodes: int = defaults.WATCH_EPISODES,
    seed: int = 0,
    gif: Path | str | None = None,
    size: int | None = None,
    speed: float = 1.0,
    deterministic: bool | None = None,
    **task_options: Any,
) -> pd.DataFrame:
    """Show the episodes that `evaluate` would play, and return their table.

    With `gif` they go to that file, and no display is needed. `size` is the picture's side in
    pixels, and `speed` multiplies the pace of ten steps a second.
    """
    require_extra("render", "Watching")
    viewing = Viewing.parse({
        "episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic,
        "size": size, "speed": speed,
    })  # fmt: skip
    lineup = viewing.line_up(predators, prey, task_options)
    showing = Showing(lineup, viewing)
    with ExitStack() as stack:
        if gif is None:
            from predprey_env.viewer.stage import Stage, open_window

            window = stack.enter_context(open_window(viewing, "save a GIF with --gif FILE.gif"))
            audience: Audience = Stage(window, viewing).show
        else:
            from predprey_env.viewer.gif import recording

            audience = stack.enter_context(recording(Path(gif).expanduser(), lineup.task, viewing))
        for _ in showing.episodes(audience):
            pass
    return showing.table()
