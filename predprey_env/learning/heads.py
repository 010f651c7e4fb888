"""From an actor's outputs to the action that critics see, differentiably.

policies/actor.py applies the same heads when acting, where torch may not be installed.
"""

from collections.abc import Callable

import numpy as np
import torch
from numba import prange
from torch import Tensor

from predprey_env.kernels.jit import threaded_kernel
from predprey_env.kernels.noise import gumbel, normal
from predprey_env.policies.actor import ActorSpec, centre_and_reach
from predprey_env.policies.policy import ActionSpace, Floats, Keys


@threaded_kernel
def _fill_gumbel(keys: Keys, first_counter: int, noise: Floats) -> None:
    for row in prange(len(noise)):
        for sample in range(len(keys)):
            noise[row, sample] = gumbel(keys[sample], first_counter + np.int64(row))


@threaded_kernel
def _fill_normal(keys: Keys, first_counter: int, noise: Floats) -> None:
    for row in prange(len(noise)):
        for sample in range(len(keys)):
            noise[row, sample] = normal(keys[sample], first_counter + np.int64(row))


def _draw_like(like: Tensor, fill: Callable[..., None], keys: Keys, draw: int) -> Tensor:
    members, rows, _ = like.shape
    noise = np.empty((members * rows, len(keys)), np.float32)
    fill(keys, draw << 20, noise)
    return torch.from_numpy(noise.reshape(members, rows, -1)).to(like.device)


class ActionHead:
    def __init__(self, spec: ActorSpec, space: ActionSpace, device: torch.device) -> None:
        self._kind, self._noise = spec.head, spec.noise
        self._centre, self._reach = torch.from_numpy(centre_and_reach(space)[..., None]).to(device)
        if spec.head == "gumbel":
            # Action k is p[2k + 1] - p[2k + 2]. As one product, it costs autograd a single step.
            identity = torch.eye(spec.widths[-1], device=device)
            self._opposed = self._reach * (identity[1::2] - identity[2::2])

    def __call__(self, logits: Tensor, keys: Keys, draw: int) -> Tensor:
        """Logits are (member, output, sample). Each `draw` gives other noise for the same keys."""
        if self._kind == "tanh":
            return torch.addcmul(self._centre, self._reach, logits.tanh())
        if self._kind == "disc":
            scale = (logits * logits).sum(dim=1, keepdim=True).add(1).rsqrt()
            return torch.addcmul(self._centre, self._reach, logits * scale)
        gumbels = _draw_like(logits, _fill_gumbel, keys, draw)
        p = torch.add(logits, gumbels, alpha=self._noise).softmax(dim=1)
        if self._kind == "gumbel":
            return torch.baddbmm(self._centre, self._opposed.expand(len(p), -1, -1), p)
        # Straight through: the critic sees the one-hot choice, and the gradient the soft one.
        return (p == p.amax(dim=1, keepdim=True)) + (p - p.detach())

    def blur(self, actions: Tensor, deviation: float, keys: Keys, draw: int) -> Tensor:
        """Add Gaussian noise as an exploring actor would. A choice is a sample already."""
        if self._kind == "choice":
            return actions
        noise = _draw_like(actions, _fill_normal, keys, draw)
        blurred = torch.addcmul(actions, self._reach, noise, value=deviation)
        return blurred.clamp_(self._centre - self._reach, self._centre + self._reach)
