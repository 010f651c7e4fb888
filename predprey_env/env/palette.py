"""The colours of the scenery and of each seat, the same in every picture and figure.

The first seats take Okabe and Ito's colours, which stay apart under the common kinds of colour
blindness: warm for predators and cool for prey. Larger teams repeat them, and rely on numbers.
"""

from predprey_env.env.task import role_of

Colour = tuple[int, int, int]

FLOOR: Colour = (255, 255, 255)
SURROUND: Colour = (238, 241, 245)
OBSTACLE: Colour = (176, 184, 196)
ZONE: Colour = (214, 238, 220)
INK: Colour = (36, 43, 56)
FAINT_INK: Colour = (96, 106, 122)
FLASH: Colour = (255, 221, 64)

_COLOURS: dict[str, tuple[Colour, ...]] = {
    "predator": ((213, 94, 0), (230, 159, 0), (204, 121, 167), (136, 34, 85), (102, 61, 20)),
    "prey": ((0, 114, 178), (0, 158, 115), (86, 180, 233)),
}


def seat_number(agent: str) -> int:
    return int(agent.rpartition("_")[2])


def seat_colour(agent: str) -> Colour:
    """Red, green and blue, from 0 to 255, for an agent such as "predator_0"."""
    colours = _COLOURS[role_of(agent)]
    return colours[seat_number(agent) % len(colours)]
