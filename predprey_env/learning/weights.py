"""A stack's parameters, with their optimizer and their target copy."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

from predprey_env.base.errors import InputError
from predprey_env.kernels.jit import kernel
from predprey_env.kernels.mlp import Floats, Indices, split_layers
from predprey_env.learning.recipe import Recipe

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
# Moments below this cannot move a weight. Left to decay they would turn denormal, and slow.
_NEGLIGIBLE = np.float32(1e-30)

f32 = np.float32


@kernel
def _step_on_cpu(
    state: Floats,
    gradient: Floats,
    sizes: Indices,
    steps: int,
    rate: float,
    clip: float,
    tau: float,
) -> None:
    """`Weights.step_in_plain_torch` in one pass, which takes a fifth of the time."""
    step_size = f32(rate / (1 - _BETA_1**steps))
    unbias = f32(1 / math.sqrt(1 - _BETA_2**steps))
    for member in range(len(gradient)):
        stop = 0
        for size in sizes:
            part = slice(stop, stop + size)
            stop += size
            slopes, online, target = (
                gradient[member, part],
                state[0, member, part],
                state[1, member, part],
            )
            means, squares = state[2, member, part], state[3, member, part]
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
                online[i] -= step_size * mean / (np.sqrt(square) * unbias + f32(_EPSILON))
                target[i] += f32(tau) * (online[i] - target[i])


class Weights:
    def __init__(self, initial: Tensor, widths: list[int], recipe: Recipe) -> None:
        # The online and target parameters, then Adam's two moments.
        self._state = torch.stack([initial, initial, 0 * initial, 0 * initial])
        self.online, self.target = self._state[0].detach().requires_grad_(), self._state[1]
        self._steps = 0
        layers = split_layers(initial[0], widths)
        self._sizes = np.array([part.numel() for pair in layers for part in pair], np.int64)
        self._clip, self._tau = recipe.grad_clip or math.inf, recipe.tau

    def descend(self, losses: Tensor, rate: float) -> None:
        """Clip each tensor's gradient, take an Adam step, and move the target after it."""
        (gradient,) = torch.autograd.grad(losses, self.online, torch.ones_like(losses))
        self._steps += 1
        if gradient.is_cpu:
            arrays = self._state.numpy(), gradient.numpy(), self._sizes
            _step_on_cpu(*arrays, self._steps, rate, self._clip, self._tau)
        else:
            self.step_in_plain_torch(gradient, self._steps, rate)

    def step_in_plain_torch(self, gradient: Tensor, steps: int, rate: float) -> None:
        """The step for any device. `steps` counts this one."""
        online, target, mean, square = self._state
        for part in gradient.split(self._sizes.tolist(), dim=1):
            part /= (part.norm(dim=1, keepdim=True) / self._clip).clamp(min=1)
        adam(
            [online], [gradient], [mean], [square], [], [torch.tensor(steps - 1.0)], amsgrad=False,
            beta1=_BETA_1, beta2=_BETA_2, lr=rate, weight_decay=0.0, eps=_EPSILON, maximize=False,
        )  # fmt: skip
        target.lerp_(online, self._tau)

    def get_state(self) -> dict[str, NDArray]:
        return {"tensors": self._state.cpu().numpy().copy(), "steps": np.array(self._steps)}

    def set_state(self, state: dict[str, NDArray]) -> None:
        saved = torch.tensor(state["tensors"])
        if saved.shape != self._state.shape:
            raise InputError(f"saved weights {saved.shape} do not fit {self._state.shape}")
        self._state.copy_(saved)
        self._steps = int(state["steps"])
