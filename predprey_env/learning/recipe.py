"""MADDPG's hyperparameters. The defaults are the paper's; docs/training.md explains each."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator

from predprey_env.base.settings import (
    Amount,
    Count,
    Flag,
    Folded,
    Fraction,
    Positive,
    Settings,
    Whole,
)


def _check_rate(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        rate = validate(value)
        if isinstance(rate, float) or (rate[0][0] == 0 and list(rate) == sorted(rate)):
            return rate
    except (ValueError, IndexError):
        pass
    raise ValueError(
        f"should be a positive number, or [step, rate] pairs that rise from step 0, got {value!r}"
    )


# A constant, or RLlib's schedule: points over env steps, joined by straight lines.
Rate = Annotated[Positive | tuple[tuple[Whole, Amount], ...], WrapValidator(_check_rate)]


def rate_at(rate: Rate, steps: int) -> float:
    return rate if isinstance(rate, float) else float(np.interp(steps, *np.transpose(rate)))


class Recipe(Settings):
    """Names are RLlib's wherever RLlib has one."""

    hidden_widths: Annotated[tuple[Count, ...], Field(min_length=1)] = (64, 64)
    centralized_critic: Flag = True
    action_head: Annotated[Literal["gumbel", "tanh", "disc"], Folded] = "gumbel"
    action_noise: Amount = 1.0
    deterministic_inference: Flag = False

    gamma: Fraction = 0.95
    n_step: Count = 1
    target_noise: Amount = 0.0
    lr: Rate = 0.01
    actor_lr: Rate | None = None
    grad_clip: Positive | None = 0.5
    tau: Fraction = 0.01
    logit_penalty: Amount = 0.001

    train_batch_size: Count = 1024
    replay_capacity: Count = 1_000_000
    num_steps_sampled_before_learning_starts: Whole = 25_600
    steps_per_update: Count = 100

    def updates_due(self, steps: int) -> int:
        """How many updates should have been made after this many env steps."""
        return (
            max(0, steps - self.num_steps_sampled_before_learning_starts) // self.steps_per_update
        )
