"""Networks that learn: a stack, in either form, with its parameters and their optimizer."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from predprey_env.base.errors import InputError
from predprey_env.learning import adam
from predprey_env.learning.module_stack import ModuleStack
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.stack import Stack


class Networks:
    """Each call takes a (feature, sample) batch and gives (member, output, sample).

    Members of one name share their parameters. `own` replaces some inputs, as `Stack` describes.
    """

    def __init__(
        self, stack: Stack | ModuleStack, names: Sequence[str], initial: Tensor, recipe: Recipe
    ) -> None:
        """`initial` has a row for each distinct name, on the device to learn on."""
        self._stack, device = stack, initial.device
        distinct = list(dict.fromkeys(names))
        members = [names.index(name) for name in distinct]
        # Each name's row of the parameters, and its own columns there.
        self.places = {
            name: (row, stack.unpadded(member).to(device))
            for row, (name, member) in enumerate(zip(distinct, members, strict=True))
        }
        rows = [distinct.index(name) for name in names]
        self._member_rows = torch.tensor(rows, device=device) if rows != members else None
        self._sizes = stack.sizes[members]
        if recipe.grad_clip_by == "global_norm":
            self._sizes = self._sizes.sum(axis=1, keepdims=True)
        self._clip = recipe.grad_clip or math.inf
        # The parameters, Adam's two moments, and the slow copy for targets.
        self.state = torch.stack([initial, 0 * initial, 0 * initial, initial])
        self.steps = np.zeros(len(distinct), np.int64)
        self._held, self._slow = self.state[0], self.state[3]
        self._learning = self._held.detach().requires_grad_()

    def __call__(self, batch: Tensor, own: Tensor | None = None) -> Tensor:
        """The outputs, with gradients to the parameters."""
        return self._run(self._learning, batch, own)

    def held(self, batch: Tensor, own: Tensor | None = None) -> Tensor:
        """The outputs, with gradients to `own` alone."""
        return self._run(self._held, batch, own)

    def target(self, batch: Tensor, own: Tensor | None = None) -> Tensor:
        """The outputs of the slow copy."""
        return self._run(self._slow, batch, own)

    def _run(self, parameters: Tensor, batch: Tensor, own: Tensor | None) -> Tensor:
        if self._member_rows is not None:
            parameters = parameters.index_select(0, self._member_rows)
        return self._stack(parameters, batch, own)

    def descend(self, losses: Tensor, rate: float | adam.Rates) -> None:
        """Take one step down the sum of the losses."""
        (gradient,) = torch.autograd.grad(losses, self._learning, torch.ones_like(losses))
        self.steps += 1
        rates = rate + np.zeros(len(self.steps))
        adam.step(self.state, gradient.contiguous(), self._sizes, self.steps, rates, self._clip)

    def move_target(self, tau: float) -> None:
        adam.follow(self._slow, self._held, tau)

    def get_state(self) -> dict[str, Any]:
        """By name, and without padding, so that it fits a stack of any other company."""
        return {
            name: {"tensors": self.state[:, row, columns].cpu().numpy(), "steps": self.steps[row]}
            for name, (row, columns) in self.places.items()
        }

    def set_state(self, states: Mapping[str, Any]) -> None:
        """Take the states that have one of these names."""
        for name in self.places.keys() & states.keys():
            (row, columns), saved = self.places[name], torch.tensor(states[name]["tensors"])
            if saved.shape[1] != len(columns):
                raise InputError(
                    f"the saved {name} has {saved.shape[1]:,} weights, not {len(columns):,}"
                )
            self.state[:, row, columns] = saved.to(self.state.device)
            self.steps[row] = states[name]["steps"]
