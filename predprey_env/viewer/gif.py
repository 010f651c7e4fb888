"""Writing a GIF frame by frame. Pillow's `save` would hold every frame until the end."""

from typing import BinaryIO

import numpy as np
from PIL import GifImagePlugin, Image

from predprey_env.base.errors import InputError
from predprey_env.env import palette
from predprey_env.env.drawing.picture import draw
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.task import Task
from predprey_env.viewer.episodes import ShownEpisodes, ViewOptions

DEFAULT_GIF_SIZE = 400
LONGEST_GIF_SECONDS = 1000

_FRAME_MS, _LAST_FRAME_MS = 50, 800
# Shades between the floor and each colour. More would smooth edges little, and compress worse.
_SHADES = 8


def write_gif(file: BinaryIO, episodes: ShownEpisodes) -> None:
    options = episodes.options
    seconds = options.episodes * (options.steps * options.step_seconds + _LAST_FRAME_MS / 1000)
    if seconds > LONGEST_GIF_SECONDS:
        raise InputError(
            f"this GIF would last {seconds:,.0f} s, and the limit is {LONGEST_GIF_SECONDS:,} s; "
            "lower steps or episodes, or raise speed"
        )
    episodes.run(_GifWriter(file, episodes.lineup.task, options).show)
    file.write(b";")


def _colour_table(task: Task) -> list[int]:
    """One table for all frames, so that a pixel that does not change keeps its index."""
    seats = dict.fromkeys(map(palette.seat_colour, task.agents))
    floor = np.array(palette.FLOOR)
    strengths = np.linspace(0, 1, _SHADES + 1)[1:, None, None]
    shades = floor + strengths * (np.array([*seats, palette.INK, palette.FLASH]) - floor)
    flat = [palette.FLOOR, palette.SURROUND, palette.OBSTACLE, palette.ZONE, palette.FAINT_INK]
    return np.rint([*flat, *shades.reshape(-1, 3)]).astype(int).ravel().tolist()


class _GifWriter:
    def __init__(self, file: BinaryIO, task: Task, options: ViewOptions) -> None:
        self._file, self._size = file, options.size or DEFAULT_GIF_SIZE
        self._steps_per_frame = round(_FRAME_MS / 1000 / options.step_seconds, 9)
        self._frames_this_episode = 0
        colours = _colour_table(task)
        self._colours = Image.new("P", (1, 1))
        self._colours.putpalette(colours)
        # One more index is transparent, and stands for a pixel that is as it was.
        self._unchanged = len(colours) // 3
        self._shown = np.full((self._size, self._size), self._unchanged, np.uint8)
        blank = Image.new("P", self._shown.shape)
        blank.putpalette([*colours, 0, 0, 0])
        file.writelines(GifImagePlugin.getheader(blank, info={"loop": 0})[0])

    def show(self, scene: Scene) -> bool:
        while (moment := self._frames_this_episode * self._steps_per_frame) <= scene.step:
            if scene.is_over and moment == scene.step:
                break
            self._add_frame(scene, 1 + moment - scene.step, _FRAME_MS)
            self._frames_this_episode += 1
        if scene.is_over:
            self._add_frame(scene, 1.0, _LAST_FRAME_MS)
            self._frames_this_episode = 0
        return True

    def _add_frame(self, scene: Scene, progress: float, milliseconds: int) -> None:
        picture = Image.fromarray(draw(scene, self._size, progress))
        indices = np.asarray(picture.quantize(palette=self._colours, dither=Image.Dither.NONE))
        changes = np.where(indices == self._shown, np.uint8(self._unchanged), indices)
        self._shown = indices
        self._file.writelines(
            GifImagePlugin.getdata(
                Image.fromarray(changes),
                duration=milliseconds,
                transparency=self._unchanged,
                disposal=1,  # Leave the frame in place beneath the next.
            )
        )
