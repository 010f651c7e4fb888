"""A stack's parameters, with their optimizer and their target copy."""

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

from predprey_env.base.errors import InputError
from predprey_env.kernels.mlp import split_layers
from predprey_env.maddpg.recipe import Recipe


class Weights:
    def __init__(self, initial: Tensor, widths: list[int], recipe: Recipe) -> None:
        self.online = initial.requires_grad_()
        self.target = initial.detach().clone()
        self._mean, self._square = torch.zeros_like(self.target), torch.zeros_like(self.target)
        self._steps = self.target.new_zeros(())
        self._sizes = [part.numel() for pair in split_layers(initial[0], widths) for part in pair]
        self._recipe = recipe

    def descend(self, losses: Tensor, rate: float) -> None:
        """One Adam step on the sum of the members' losses; then the target moves after it."""
        (gradient,) = torch.autograd.grad(losses.sum(), self.online)
        with torch.no_grad():
            if self._recipe.grad_clip is not None:
                self._clip_each_tensor(gradient, self._recipe.grad_clip)
            adam(
                [self.online], [gradient], [self._mean], [self._square], [], [self._steps],
                fused=True, amsgrad=False, beta1=0.9, beta2=0.999, lr=rate, weight_decay=0.0,
                eps=1e-8, maximize=False,
            )  # fmt: skip
            self.target.lerp_(self.online, self._recipe.tau)

    def _clip_each_tensor(self, gradient: Tensor, limit: float) -> None:
        parts = gradient.split_with_sizes(self._sizes, dim=1)
        norms = torch.stack([torch.linalg.vector_norm(part, dim=1, keepdim=True) for part in parts])
        for part, excess in zip(parts, norms.div_(limit).clamp_min_(1).unbind(), strict=True):
            part.div_(excess)

    def _tensors(self) -> dict[str, Tensor]:
        return {
            "online": self.online.detach(),
            "target": self.target,
            "adam_mean": self._mean,
            "adam_square": self._square,
            "adam_steps": self._steps,
        }

    def get_state(self) -> dict[str, NDArray]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self._tensors().items()}

    def set_state(self, state: dict[str, NDArray]) -> None:
        for name, tensor in self._tensors().items():
            if state[name].shape != tensor.shape:
                raise InputError(f"saved weights {state[name].shape} do not fit {tensor.shape}")
            tensor.copy_(torch.tensor(state[name]))
