"""Anti-aliased shapes and text on an RGB array.

pygame's own shapes snap to whole pixels, which makes slow bodies judder, and copying its surfaces
out takes longer than all of the drawing here.
"""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from predprey_env.env.palette import Colour
from predprey_env.kernels.jit import inlined, kernel

Pixels = NDArray[np.uint8]

_SOLID = -1.0
_OVERSAMPLING = 4
# Digits are lettered one by one, so that a changing number is always in the cache.
_PIECES = re.compile(r"[\d ]|[^\d ]+")


@inlined
def _blend(pixels: Pixels, row: int, column: int, colour: Any, opacity: float) -> None:
    for channel in range(3):
        old = np.float64(pixels[row, column, channel])
        pixels[row, column, channel] = np.uint8(old + opacity * (colour[channel] - old) + 0.5)


@inlined
def _span(one: float, other: float, reach: float, size: int) -> tuple[Any, Any]:
    """The pixels whose middles are within reach of an interval."""
    low, high = min(one, other) - reach + 0.5, max(one, other) + reach + 0.5
    # Unsigned, so that numba adds no test for negative indices.
    return np.uint32(min(max(low, 0.0), size)), np.uint32(min(max(high, 0.0), size))


@kernel
def _paint(pixels: Pixels, strokes: NDArray[np.float64]) -> None:
    for stroke in strokes:
        x0, y0, x1, y1 = stroke[0], stroke[1], stroke[2], stroke[3]
        outer, inner, opacity = stroke[4] + 0.5, stroke[5] - 0.5, stroke[6]
        colour = (stroke[7], stroke[8], stroke[9])
        solid = (np.uint8(stroke[7] + 0.5), np.uint8(stroke[8] + 0.5), np.uint8(stroke[9] + 0.5))
        # Most pixels lie well inside an opaque shape, and need neither a root nor a blend.
        core = max(outer - 1, 0.0) if opacity == 1 and inner <= -1 else 0.0
        dx, dy = x1 - x0, y1 - y0
        per_length = 1 / max(dx * dx + dy * dy, 1e-12)
        top, bottom = _span(y0, y1, outer, pixels.shape[0])
        left, right = _span(x0, x1, outer, pixels.shape[1])
        for row in range(top, bottom):
            for column in range(left, right):
                x, y = column + 0.5 - x0, row + 0.5 - y0
                along = min(max((x * dx + y * dy) * per_length, 0.0), 1.0)
                squared = (x - along * dx) ** 2 + (y - along * dy) ** 2
                if squared < core * core:
                    pixels[row, column, 0], pixels[row, column, 1], pixels[row, column, 2] = solid
                elif squared < outer * outer:
                    distance = math.sqrt(squared)
                    cover = min(outer - distance, distance - inner, 1.0)
                    if cover > 0:
                        _blend(pixels, row, column, colour, cover * opacity)


@kernel
def _stamp(pixels: Pixels, mask: Pixels, left: int, top: int, colour: Colour) -> None:
    for row in range(max(0, -top), min(mask.shape[0], pixels.shape[0] - top)):
        for column in range(max(0, -left), min(mask.shape[1], pixels.shape[1] - left)):
            if mask[row, column]:
                _blend(pixels, top + row, left + column, colour, mask[row, column] / 255)


def lines(
    pixels: Pixels,
    starts: ArrayLike,
    ends: ArrayLike,
    radii: ArrayLike,
    colours: ArrayLike,
    opacity: ArrayLike = 1.0,
    holes: ArrayLike = _SOLID,
) -> None:
    """Paint round-ended lines, in order. Points are (..., 2); the rest broadcast against them."""
    strokes = np.empty((*np.shape(starts)[:-1], 10))
    strokes[..., 0:2], strokes[..., 2:4], strokes[..., 7:] = starts, ends, colours
    strokes[..., 4], strokes[..., 5], strokes[..., 6] = radii, holes, opacity
    _paint(pixels, strokes.reshape(-1, 10))


def discs(
    pixels: Pixels,
    centres: ArrayLike,
    radii: ArrayLike,
    colours: ArrayLike,
    opacity: ArrayLike = 1.0,
    holes: ArrayLike = _SOLID,
) -> None:
    """Paint discs, or rings if `holes` gives inner radii."""
    lines(pixels, centres, centres, radii, colours, opacity, holes)


@lru_cache(maxsize=1024)
def _lettering(piece: str, size: int) -> tuple[Pixels, float]:
    """A mask, with the digits' middle `size` rows down and a spare column, and its advance."""
    large = size * _OVERSAMPLING
    font = ImageFont.load_default(large)
    # The font's own space is too narrow to part words at small sizes.
    advance = 0.3 * size if piece == " " else font.getlength(piece) / _OVERSAMPLING
    image = Image.new("L", ((math.ceil(advance) + 2) * _OVERSAMPLING, 2 * large))
    origin, weight = (_OVERSAMPLING, round(1.36 * large)), round(large / 60)
    ImageDraw.Draw(image).text(origin, piece, 255, font, anchor="ls", stroke_width=weight)
    return np.array(image.reduce(_OVERSAMPLING)), advance


@lru_cache(maxsize=1024)
def text_width(text: str, size: int) -> float:
    return sum(_lettering(piece, size)[1] for piece in _PIECES.findall(text))


def write(
    pixels: Pixels, text: str, x: float, y: float, size: int, colour: Colour, align: float = 0.0
) -> float:
    """Write a line about the height `y`, and return where it ends.

    `align` says which part lies at `x`: 0 the left end, 0.5 the middle, 1 the right end.
    """
    x -= align * text_width(text, size)
    for piece in _PIECES.findall(text):
        mask, advance = _lettering(piece, size)
        _stamp(pixels, mask, round(x) - 1, round(y) - size, colour)
        x += advance
    return x
