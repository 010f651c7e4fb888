"""Watch a team chase a prey: in a window, in a notebook or as a GIF."""

import sys
from contextlib import nullcontext
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from predprey_env.base import defaults
from predprey_env.base.errors import InputError, require_extra
from predprey_env.base.files import replacing
from predprey_env.base.settings import Flag
from predprey_env.viewer.episodes import ShownEpisodes, ViewOptions


class _WatchOptions(ViewOptions):
    inline: Flag | None


def watch(
    predators: Any = defaults.SHOWN_MODEL,
    prey: Any = defaults.SHOWN_MODEL,
    *,
    steps: int = defaults.WATCH_STEPS,
    episodes: int = defaults.WATCH_EPISODES,
    seed: int = 0,
    gif: Path | str | None = None,
    inline: bool | None = None,
    size: int | None = None,
    speed: float = 1.0,
    deterministic: bool | None = None,
    **task_options: Any,
) -> pd.DataFrame:
    """Show the episodes that `evaluate` would play, and return their table.

    With `gif` they go to that file, and no display is needed. A notebook shows them below the cell,
    unless `inline` is False. `size` is the picture's side in pixels, and `speed` multiplies the
    pace of ten steps a second.
    """
    require_extra("render", "Watching")
    options = _WatchOptions.parse({
        "episodes": episodes, "steps": steps, "seed": seed, "deterministic": deterministic,
        "size": size, "speed": speed, "inline": inline,
    })  # fmt: skip
    if inline and not _in_notebook():
        raise InputError("inline=True needs a notebook")
    inline = _in_notebook() and inline is not False
    if gif is not None and Path(gif).suffix.lower() != ".gif":
        raise InputError(f"gif must name a file that ends in .gif, got {str(gif)!r}")
    lineup = options.line_up(predators, prey, task_options)
    shown = ShownEpisodes(lineup, options)
    if gif is None and not inline:
        from predprey_env.viewer.playback import Playback, open_window

        with open_window(options, "save a GIF with --gif FILE.gif") as window:
            shown.run(Playback(window, options).show)
        return shown.table()

    from predprey_env.viewer.gif import write_gif

    with nullcontext() if gif is None else replacing(gif, lineup.files()) as file:
        if inline:
            from IPython.display import Image, display

            write_gif(memory := BytesIO(), shown)
            display(Image(memory.getvalue(), format="gif"))
            if file:
                file.write(memory.getvalue())
        elif file:
            write_gif(file, shown)
    return shown.table()


def _in_notebook() -> bool:
    """Whether a Jupyter kernel runs this. IPython in a terminal has none."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
