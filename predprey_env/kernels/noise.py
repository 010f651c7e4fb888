"""Counter-based randomness.

A draw is a hash of an episode's key and a counter, so it does not depend on which other episodes
are in the batch, or on which thread or machine plays them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.kernels.elementary import f32, log
from predprey_env.kernels.jit import inlined, kernel

u32, u64 = np.uint32, np.uint64
_GOLDEN = u64(0x9E3779B97F4A7C15)


@inlined
def _scramble64(x: Any) -> Any:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    x = (x ^ (x >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> u64(27))) * u64(0x94D049BB133111EB)
    return x ^ (x >> u64(31))


@inlined
def _scramble32(x: Any) -> Any:
    """The finaliser of MurmurHash3. AVX2 multiplies 32-bit lanes, but not 64-bit ones."""
    x = u32(u32(x ^ (x >> u32(16))) * u32(0x85EBCA6B))
    x = u32(u32(x ^ (x >> u32(13))) * u32(0xC2B2AE35))
    return u32(x ^ (x >> u32(16)))


@kernel
def _fill_keys(seed: Any, first: Any, keys: NDArray[np.uint64]) -> None:
    stream = _scramble64(seed + _GOLDEN)
    for index in range(len(keys)):
        keys[index] = _scramble64(stream + (first + u64(index)) * _GOLDEN)


def episode_keys(seed: int, first: int, count: int) -> NDArray[np.uint64]:
    """The keys of `count` consecutive episodes of a seed."""
    keys = np.empty(count, u64)
    _fill_keys(u64(seed), u64(first), keys)
    return keys


@inlined
def start_uniform(key: Any, counter: int) -> float:
    """Uniform on [-1, 1) in double precision, apart from the draws that policies make."""
    return (_scramble64(key + u64(counter + 1) * _GOLDEN) >> u64(11)) * 2.0**-52 - 1.0


@inlined
def turn_key(key: Any, turn: int) -> Any:
    """A key for one decision, so that policies share no draws however many each makes."""
    return key + u64(turn) * _GOLDEN


@inlined
def uniform(key: Any, counter: int) -> Any:
    """Uniform on (0, 1), never either end."""
    bits = _scramble32(u32(u32(key) + u32(counter * 0x9E3779B9)))
    bits = _scramble32(u32(bits ^ u32(key >> u64(32))))
    return (f32(np.int32(bits >> u32(9))) + f32(0.5)) * f32(2.0**-23)


@inlined
def gumbel(key: Any, counter: int) -> Any:
    return -log(-log(uniform(key, counter)))


@inlined
def normal(key: Any, counter: int) -> Any:
    radius = np.sqrt(f32(-2) * log(uniform(key, 2 * counter)))
    # cos(2πu) as the series of a sine, which unlike libm's vectorises. It is good to 1e-6.
    x = f32(2 * np.pi) * (abs(uniform(key, 2 * counter + 1) - f32(0.5)) - f32(0.25))
    s = x * x
    tail = f32(1 / 5040) - s * (f32(1 / 362880) - s * f32(1 / 39916800))
    return radius * x * (f32(1) - s * (f32(1 / 6) - s * (f32(1 / 120) - s * tail)))
