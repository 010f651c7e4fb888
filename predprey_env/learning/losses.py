"""MADDPG's losses (Lowe et al. 2017, section 4.1). Each takes (seat, sample) and gives (seat,)."""

import torch
from torch import Tensor


def td_target(rewards: Tensor, continues: Tensor, next_values: Tensor, gamma: float) -> Tensor:
    """y = r + γ Q′(o′, a′). Termination zeroes `continues`; truncation does not."""
    return torch.addcmul(rewards, continues, next_values, value=gamma)


def critic_loss(values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The mean of (Q(o, a) − y)²."""
    errors = values - targets
    return (weights * errors * errors).mean(dim=-1)


def actor_loss(values: Tensor, logits: Tensor, weights: Tensor, logit_penalty: float) -> Tensor:
    """−Q(o, a with the seat's own action from its actor), plus a pull on (seat, logit, sample)."""
    squares = (logits * logits).sum(dim=1)
    costs = torch.sub(values, squares, alpha=logit_penalty / logits.shape[1])
    return -(weights * costs).mean(dim=-1)
