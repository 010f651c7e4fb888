"""Checking the actions that users supply."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from numpy.typing import NDArray

from predprey_env.base.errors import InputError

_LARGEST = np.finfo(np.float32).max


def as_array(value: Any, what: str) -> NDArray[Any]:
    """`value` as a real array, or an error that names `what`."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} must be an array: {error}") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"{what} must be numbers, got {value!r:.80}")
    return array


def as_numbers(value: Any, shape: tuple[int, ...], what: str) -> NDArray[Any]:
    """`value` as a real array of exactly this shape."""
    array = as_array(value, what)
    if array.shape != shape:
        raise InputError(f"{what} must have shape {shape}, got {array.shape}")
    return array


def as_actions(value: Any, space: Space[Any], batch: tuple[int, ...], what: str) -> NDArray[Any]:
    """`value` as actions of `space`, with leading axes `batch`. A Box's bounds are not enforced."""
    array = as_numbers(value, batch + (space.shape or ()), what)
    if isinstance(space, Discrete):
        low, high = int(space.start), int(space.start) + int(space.n) - 1
        if not ((array >= low) & (array <= high) & (array == np.floor(array))).all():
            raise InputError(f"{what} must be a whole number from {low} to {high}")
    else:
        require_finite(array, what)
    return array


def require_finite(array: NDArray[Any], what: str) -> None:
    """Refuse values that would not be finite as float32."""
    if not (np.abs(array) <= _LARGEST).all():
        raise InputError(f"{what} is not finite")
