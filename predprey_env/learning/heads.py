"""From an actor's outputs to its actions, in torch. Tensors are (member, row, sample).

policies/actor.py applies the same heads when acting, where torch may not be installed.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import hardtanh

from predprey_env.policies.actor import (
    LOG_NOISE_RANGE,
    LOGIT_HEADS,
    WIDE_DISC_RADIUS,
    ActorSpec,
    centre_and_reach,
)
from predprey_env.policies.policy import ActionSpace

_LOG_ROOT_TAU = math.log(2 * math.pi) / 2
_EULER = 0.5772156649


class ActionHead:
    """A draw is the outputs, or a mean made of them, plus noise. Made to fit, it is an action."""

    def __init__(self, spec: ActorSpec, space: ActionSpace, device: torch.device) -> None:
        self._kind, self._noise, self._learns_noise = spec.head, spec.noise, spec.learned_noise
        self.has_logits, self.device = spec.head in LOGIT_HEADS, device
        # The rows of the outputs, and of a draw.
        self.widths = spec.widths[-1], spec.widths[-1] // (1 + spec.learned_noise)
        scaling = centre_and_reach(space)[..., None]
        self._centre, self._reach = (torch.tensor(rows, device=device) for rows in scaling)
        if spec.head == "choice":  # Its action is one-hot here.
            self._centre = self._reach = torch.full((1, 1), 0.5, device=device)
        if spec.head == "gumbel":
            # Action k is p[2k + 1] - p[2k + 2]. As one product, it costs autograd a single step.
            identity = torch.eye(spec.widths[-1], device=device)
            self._opposed = self._reach * (identity[1::2] - identity[2::2])

    def action(self, outputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """`noise` is standard Gumbel for logits, and otherwise standard normal."""
        if self.has_logits:
            draws = outputs if noise is None else torch.add(outputs, noise, alpha=self._noise)
            p = draws.softmax(dim=1)
            if self._kind == "gumbel":
                return torch.baddbmm(self._centre, self._opposed.expand(p.shape[0], -1, -1), p)
            # Straight through: the critic sees the one-hot choice, and the gradient the soft one.
            return (p == p.amax(dim=1, keepdim=True)) + (p - p.detach())
        draws, log_scales = self._normal(outputs)
        if noise is not None:
            draws = draws + self._noise * log_scales.exp() * noise
        if self._kind == "wide_disc":
            draws = draws / draws.abs().amax(dim=1, keepdim=True).clamp(min=1)
        elif self._kind == "linear" or (noise is not None and self._kind != "raw"):
            draws = draws.clamp(-1, 1)
        return torch.addcmul(self._centre, self._reach, draws)

    def _normal(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        """The draw's mean, and the logarithm of the factor on its noise."""
        if self._learns_noise:
            means, log_scales = outputs.chunk(2, dim=1)
            log_scales = hardtanh(log_scales, *LOG_NOISE_RANGE)  # A clamp with a quick gradient.
        else:
            means, log_scales = outputs, torch.zeros_like(outputs[:1, :1, :1])
        if self._kind == "tanh":
            means = means.tanh()
        elif self._kind in ("disc", "wide_disc"):
            scale = (means * means).sum(dim=1, keepdim=True).add(1).rsqrt()
            means = means * (scale if self._kind == "disc" else WIDE_DISC_RADIUS * scale)
        return means, log_scales

    def odds(self, outputs: Tensor, draws: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of the draws, and the entropy, each as (member, sample).

        A choice is judged by what was chosen. The other heads' draws have a density. Noise above
        `spec.noise` adds no entropy, or a bonus would raise it without end: actions are bounded.
        """
        rows, log_noise = draws.shape[1], math.log(self._noise)
        if self._kind == "choice":
            log_p = (outputs / self._noise).log_softmax(dim=1)
            is_chosen = (draws - draws.amax(dim=1, keepdim=True)).sign_().add_(1)
            return (log_p * is_chosen).sum(dim=1), -(log_p.exp() * log_p).sum(dim=1)
        if self._kind == "gumbel":
            gaps = ((draws - outputs) / self._noise).clamp(min=-20)
            log_p = -(gaps + (-gaps).exp()).sum(dim=1) - rows * log_noise
            return log_p, torch.full_like(log_p, rows * (log_noise + _EULER + 1))
        means, log_scales = self._normal(outputs)
        shrinking = -log_scales
        gaps = (draws - means) * shrinking.exp()
        constant = rows * (log_noise + _LOG_ROOT_TAU)
        log_p = torch.add(shrinking, gaps * gaps, alpha=-0.5 / self._noise**2).sum(dim=1)
        return log_p - constant, (constant + rows / 2) - shrinking.relu().sum(dim=1)

    def blur(self, actions: Tensor, noise: Tensor, scale: float) -> Tensor:
        """The actions plus `scale` times the noise, in half-widths of their space and within it."""
        blurred = torch.addcmul(actions, self._reach, noise, value=scale)
        return blurred.clamp_(self._centre - self._reach, self._centre + self._reach)
