"""float32 exp and log in plain arithmetic. Unlike calls into libm, these vectorise."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from predprey_env.kernels.jit import inlined

f32 = np.float32
_LN2 = f32(np.log(2))
_LOG2_E = f32(1 / np.log(2))
_BITS_OF_ROOT_HALF = int(f32(0.5**0.5).view(np.int32))


def _bit_cast(source: Any, target: Any) -> Any:
    @intrinsic
    def cast(typing_context: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(target))

        return target(source), generate

    return cast


_to_bits = _bit_cast(types.float32, types.int32)
_from_bits = _bit_cast(types.int32, types.float32)


@inlined
def exp(x: Any) -> Any:
    """e**x for x < 60, to a few parts in a million. It levels off at e**-60, above denormals."""
    x = f32(-60) if x < f32(-60) else x
    twos = np.floor(x * _LOG2_E + f32(0.5))
    r = x - twos * _LN2
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    series = f32(1) + r * (f32(1) + r * (f32(0.5) + r * tail))
    return series * _from_bits(np.int32((np.int32(twos) + 127) << 23))


@inlined
def log(x: Any) -> Any:
    """The natural logarithm of a positive, normal x."""
    twos = np.int32(np.int32(_to_bits(x) - _BITS_OF_ROOT_HALF) >> 23)
    mantissa = _from_bits(np.int32(_to_bits(x) - (twos << 23)))
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    square = s * s
    twice_atanh = s * (f32(2) + square * (f32(2 / 3) + square * (f32(2 / 5) + square * f32(2 / 7))))
    return twice_atanh + f32(twos) * _LN2
