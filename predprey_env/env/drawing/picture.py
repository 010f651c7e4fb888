"""The picture of a scene."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from predprey_env.env.drawing import captions
from predprey_env.env.drawing.camera import DEFAULT_SIZE, Camera
from predprey_env.env.drawing.canvas import Pixels, discs, lines, write
from predprey_env.env.drawing.scene import TRAIL_STEPS, Scene
from predprey_env.env.palette import (
    FAINT_INK,
    FLASH,
    FLOOR,
    INK,
    OBSTACLE,
    SURROUND,
    ZONE,
    seat_colour,
    seat_number,
)

# Oldest first, so that newer trails lie over older ones.
_TRAIL_AGES = np.linspace(TRAIL_STEPS, 0, 4 * TRAIL_STEPS + 1)
_TRAIL_STRENGTH = 1 - _TRAIL_AGES[1:, None] / TRAIL_STEPS
# Radii in pixels: of the smallest body drawn, and of the smallest that has room for its number.
_SMALLEST_BODY, _SMALLEST_NUMBERED = 2.0, 6.0


def draw(
    scene: Scene, size: int = DEFAULT_SIZE, progress: float = 1.0, notice: Sequence[str] = ()
) -> Pixels:
    """A new (size, size, 3) picture, `progress` of the way through the scene's last step."""
    picture = _Picture(scene, Camera(scene, size), progress)
    picture.draw_zones()
    picture.draw_obstacles()
    picture.draw_trails()
    picture.draw_flashes()
    captions.write_score(picture.pixels, picture.camera, scene, progress)
    if notice:
        captions.write_notice(picture.pixels, picture.camera, notice, picture.clearest_row())
    picture.draw_agents()
    if scene.player is not None:
        picture.mark_player(scene.player)
    return picture.pixels


@lru_cache(maxsize=2)
def _empty_arena(size: int, wall: int) -> Pixels:
    pixels = np.full((size, size, 3), SURROUND, np.uint8)
    for edge, colour in (wall - max(1, round(size / 350)), FAINT_INK), (wall, FLOOR):
        pixels[edge:-edge, edge:-edge] = colour
    return pixels


class _Picture:
    """One frame in the making. Arrays are by body, and in pixels."""

    def __init__(self, scene: Scene, camera: Camera, progress: float) -> None:
        self.scene, self.camera, self.progress = scene, camera, progress
        self.pixels = _empty_arena(camera.size, camera.wall).copy()
        self.unit = max(1.0, camera.size / 350)
        self.centres = camera.to_pixels(scene.positions(progress))
        self.radii = np.maximum(np.multiply(camera.scale, scene.radii), _SMALLEST_BODY)
        self.colours = np.array([seat_colour(agent) for agent in scene.agents], float)
        shown = scene.visible(progress)
        self.seats = shown[shown < len(scene.agents)]
        self.obstacles = shown[len(self.seats) :]

    def clearest_row(self) -> float:
        """The row, away from the picture's edges, that is farthest from any agent."""
        rows = np.linspace(0.16, 0.84, 35) * self.camera.size
        return rows[np.abs(rows - self.centres[self.seats, 1:]).min(axis=0).argmax()]

    def draw_zones(self) -> None:
        if (zones := self.scene.zones) is not None:
            discs(
                self.pixels,
                self.camera.to_pixels(zones[:, :2]),
                self.camera.scale * zones[:, 2],
                ZONE,
            )

    def draw_obstacles(self) -> None:
        discs(self.pixels, self.centres[self.obstacles], self.radii[self.obstacles], OBSTACLE)

    def draw_trails(self) -> None:
        points = self.camera.to_pixels(self.scene.trails(self.progress, _TRAIL_AGES)[:, self.seats])
        # Opaque tints, because translucent pieces would darken where they overlap.
        tint = (0.1 + 0.4 * _TRAIL_STRENGTH)[..., None]
        colours = FLOOR + tint * (self.colours[self.seats] - FLOOR)
        radii = (0.05 + 0.3 * _TRAIL_STRENGTH) * self.radii[self.seats]
        lines(self.pixels, points[:-1], points[1:], radii, colours)

    def draw_flashes(self) -> None:
        for prey, faded in self.scene.flashes(self.progress).items():
            if prey in self.seats:
                # A disc that opens into a ring as it spreads.
                reach = (self.radii[prey] + 11 * self.unit) * (1 + 0.6 * faded)
                opacity, hole = 0.85 * (1 - faded), reach * faded**0.5
                discs(self.pixels, self.centres[prey], reach, FLASH, opacity, hole)

    def draw_agents(self) -> None:
        task, size = self.scene.task, self.camera.size
        for seat in self.seats.tolist():
            agent, radius = self.scene.agents[seat], self.radii.item(seat)
            colour, number = seat_colour(agent), str(seat_number(agent))
            x, y = self.centres[seat].tolist()
            if not (0 <= x <= size and 0 <= y <= size):
                # Weak walls let a body leave the picture. A ring at the edge says which way.
                ring = 4 * self.unit
                edge = self.centres[seat].clip(ring, size - ring)
                discs(self.pixels, edge, ring, colour, holes=ring / 2)
                continue
            # The pale rim parts bodies that overlap.
            discs(self.pixels, [(x, y)] * 2, [radius + self.unit / 2, radius], [FLOOR, colour])
            font = round(min(radius, 40 * self.unit) * (1.2 if len(number) < 3 else 0.9))
            if radius >= _SMALLEST_NUMBERED and seat < task.num_predators:
                write(self.pixels, number, x, y, font, FLOOR, align=0.5)
            elif radius >= _SMALLEST_NUMBERED and task.num_prey > 1:
                write(self.pixels, number, x, y - radius - 0.6 * font, font, colour, align=0.5)

    def mark_player(self, seat: int) -> None:
        centre, ring = self.centres[seat], self.radii[seat] + 3 * self.unit
        discs(self.pixels, centre, ring, INK, holes=ring - 1.3 * self.unit)
        if self.scene.task.sensor_range:
            sight = self.camera.scale * self.scene.task.sensor_range
            discs(self.pixels, centre, sight, OBSTACLE, holes=sight - self.unit)
