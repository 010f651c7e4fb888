"""The words in a picture: the score above the arena, the seats below it, and notices over it."""

from collections.abc import Sequence
from functools import lru_cache

from predprey_env.env.drawing.camera import Camera
from predprey_env.env.drawing.canvas import Pixels, discs, lines, text_width, write
from predprey_env.env.drawing.scene import Scene
from predprey_env.env.palette import FAINT_INK, FLOOR, INK, seat_colour, seat_number

_SHORTEST_LABEL, _LONGEST_LABEL = 5, 40


def write_score(pixels: Pixels, camera: Camera, scene: Scene, progress: float) -> None:
    score = scene.score(progress).tolist()
    hits = sum(score[: scene.task.num_predators])
    left, y = camera.caption_height, 0.47 * camera.caption_height
    write(pixels, f"{hits} hit{'s' * (hits != 1)}", left, y, camera.font_size(26), INK)
    clock = f"{scene.title}     step {scene.step} / {scene.task.max_cycles}"
    write(pixels, clock, camera.size - left, y, camera.font_size(16), FAINT_INK, align=1)
    _write_seats(pixels, camera, scene, score)


def _write_seats(pixels: Pixels, camera: Camera, scene: Scene, score: list[int]) -> None:
    """Each seat's colour, label and hits. In a crowd: numbers for labels, then the first seats."""
    font, left = camera.font_size(16), camera.caption_height
    width, y = camera.size - 2 * left, camera.size - 0.47 * left
    dot, gap = 1.1 * font, 0.6 * font
    # Room is kept for two digits, so that nothing shifts as the hits come.
    tally = text_width(f": {max(10, *score)}", font)
    fixed = dot + tally + gap
    fitting = int((width + gap) / (fixed + text_width(str(len(score) - 1), font)))
    shown = len(score) if len(score) <= fitting else max(0, fitting - 2)
    room = width + gap - shown * fixed
    labels = _fitted(tuple(scene.labels[:shown]), room, font) if shown == len(score) else None
    labels = labels or [str(seat_number(agent)) for agent in scene.agents[:shown]]
    if shown == len(score):
        gap += (room - sum(text_width(label, font) for label in labels)) / (shown - 1)
    else:
        write(pixels, f"+{len(score) - shown} more", left + width, y, font, FAINT_INK, align=1)
    x = float(left)
    for agent, label, hits in zip(scene.agents, labels, score, strict=False):
        discs(pixels, (x + 0.4 * font, y), 0.4 * font, seat_colour(agent))
        x = write(pixels, label, x + dot, y, font, FAINT_INK)
        write(pixels, f": {hits}", x + 0.07 * font, y, font, INK)
        x += tally + gap


@lru_cache(maxsize=16)
def _fitted(labels: tuple[str, ...], room: float, font: int) -> list[str] | None:
    """The labels, with the long ones cut until all fit, if that leaves enough to read."""
    for length in range(_LONGEST_LABEL, _SHORTEST_LABEL - 1, -1):
        cut = [_shortened(label, length) for label in labels]
        if sum(text_width(label, font) for label in cut) <= room:
            return cut
    return None


def _shortened(label: str, length: int) -> str:
    if len(label) <= length + 1:
        return label
    # Paths and agents' names differ at their ends.
    return f"…{label[-length:]}" if label[-1].isdigit() or "/" in label else f"{label[:length]}…"


def write_notice(pixels: Pixels, camera: Camera, notice: Sequence[str], y: float) -> None:
    """A headline and any further lines, on a dark plate about the row `y`."""
    fonts = [camera.font_size(22)] + [camera.font_size(15)] * (len(notice) - 1)
    x, pitch = camera.size / 2, 1.15 * fonts[0]
    reach = max(map(text_width, notice, fonts)) / 2 - pitch / 2
    lines(pixels, (x - reach, y), (x + reach, y), pitch * (len(notice) + 0.9) / 2, INK, 0.85)
    for index, (line, font) in enumerate(zip(notice, fonts, strict=True)):
        write(pixels, line, x, y + pitch * (index - (len(notice) - 1) / 2), font, FLOOR, align=0.5)
