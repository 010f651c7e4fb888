"""Adam with clipped gradients, and slow copies for targets, on (network, flat) parameters."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from predprey_env.kernels.jit import bare_kernel
from predprey_env.kernels.mlp import Floats, Indices

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
# Moments below this cannot move a weight. Left to decay they would turn denormal, and slow.
_NEGLIGIBLE = np.float32(1e-30)

f32 = np.float32
Rates = NDArray[np.float64]


def step(
    state: Tensor, gradient: Tensor, sizes: Indices, steps: Indices, rates: Rates, clip: float
) -> None:
    """`state` is the parameters, then the two moments. `steps` counts this one.

    Each network's gradient is cut into runs of its `sizes`, and each run is clipped by its norm.
    """
    if gradient.is_cpu:
        _step_on_cpu(state.numpy(), gradient.numpy(), sizes, steps, rates, clip)
    else:
        step_in_plain_torch(state, gradient, sizes, steps, rates, clip)


def follow(slow: Tensor, parameters: Tensor, tau: float) -> None:
    """Move `slow` this share of the way to `parameters`."""
    if slow.is_cpu:
        _follow_on_cpu(slow.numpy(), parameters.numpy(), tau)
    else:
        slow.lerp_(parameters, tau)


@bare_kernel
def _follow_on_cpu(slow: Floats, parameters: Floats, tau: float) -> None:
    for network in range(len(slow)):
        own, target = slow[network], parameters[network]
        for i in range(len(own)):
            own[i] += f32(tau) * (target[i] - own[i])


def step_in_plain_torch(
    state: Tensor, gradient: Tensor, sizes: Indices, steps: Indices, rates: Rates, clip: float
) -> None:
    """For all networks at once, and with no wait for the device: each call to it costs time."""
    runs = np.column_stack([sizes, gradient.shape[1] - sizes.sum(axis=1)])
    factors = np.array([rates / (1 - _BETA_1**steps), (1 - _BETA_2**steps) ** -0.5], f32)
    ends, (step_sizes, unbias) = (
        torch.from_numpy(array).to(gradient.device, non_blocking=True)
        for array in (np.cumsum([0, *runs.ravel()]), factors[..., None])
    )
    norms = torch.segment_reduce(gradient.square().ravel(), "sum", offsets=ends, unsafe=True).sqrt()
    excess = (norms / clip).clamp(min=1).repeat_interleave(ends.diff(), output_size=runs.sum())
    slopes = gradient / excess.view_as(gradient)
    parameters, means, squares = state[:3]
    means.lerp_(slopes, 1 - _BETA_1)
    squares.lerp_(slopes.square(), 1 - _BETA_2)
    parameters.addcdiv_(step_sizes * means, squares.sqrt() * unbias + _EPSILON, value=-1)


@bare_kernel
def _step_on_cpu(
    state: Floats, gradient: Floats, sizes: Indices, steps: Indices, rates: Rates, clip: float
) -> None:
    """The same in one pass, which takes a fifth of the time."""
    for network in range(len(gradient)):
        step_size = f32(rates[network] / (1 - _BETA_1 ** steps[network]))
        unbias = f32(1 / math.sqrt(1 - _BETA_2 ** steps[network]))
        stop = 0
        for size in sizes[network]:
            part = slice(stop, stop + size)
            stop += size
            slopes, parameters = gradient[network, part], state[0, network, part]
            means, squares = state[1, network, part], state[2, network, part]
            total = 0.0
            for slope in slopes:
                total += np.float64(slope) ** 2
            scale = f32(1 / max(1.0, math.sqrt(total) / clip))
            for i in range(len(slopes)):
                slope = scale * slopes[i]
                mean = means[i] + f32(1 - _BETA_1) * (slope - means[i])
                square = squares[i] + f32(1 - _BETA_2) * (slope * slope - squares[i])
                means[i] = f32(0) if abs(mean) < _NEGLIGIBLE else mean
                squares[i] = f32(0) if square < _NEGLIGIBLE else square
                parameters[i] -= step_size * mean / (np.sqrt(square) * unbias + f32(_EPSILON))
