"""The algorithms' options, which docs/training.md explains. Reading them needs no torch."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import (
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_serializer,
    field_validator,
)

from predprey_env.base.code import import_code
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
from predprey_env.kernels.mlp import parameter_count
from predprey_env.learning.stack_kernels import part_count
from predprey_env.rollout.trajectory import Seat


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
BoxHead = Annotated[Literal["gumbel", "tanh", "disc", "wide_disc", "linear"], Folded]
ClipBy = Annotated[Literal["norm", "global_norm"], Folded]


def rate_at(rate: Rate, steps: int) -> float:
    return rate if isinstance(rate, float) else float(np.interp(steps, *np.transpose(rate)))


class Recipe(Settings):
    """What every algorithm has, with the paper's defaults. Names are RLlib's where it has one."""

    algorithm: ClassVar[str]
    # The episodes in a round, and the env steps in an RLlib iteration, unless the user says.
    round_episodes: ClassVar[int] = 40
    iteration_steps: ClassVar[int] = 10_000
    # Whether it learns from the actors' own draws, whose noise then learns too.
    is_on_policy: ClassVar[bool] = False

    hidden_widths: Annotated[tuple[Count, ...], Field(min_length=1)] = (64, 64)
    centralized_critic: Flag = True
    # A torch module's class, in place of the MLP.
    critic: Any = None
    agent_id: Flag = False
    action_head: BoxHead = "gumbel"
    action_noise: Amount = 1.0
    deterministic_inference: Flag = False

    gamma: Fraction = 0.95
    lr: Rate = 0.01
    actor_lr: Rate | None = None
    grad_clip: Positive | None = 0.5
    grad_clip_by: ClipBy = "norm"

    # For an actor that starts from a trained one.
    critic_warmup: Whole = 1000
    start_lr_scale: Positive = 0.01
    start_anchor: Amount = 10.0

    @field_validator("critic")
    @classmethod
    def _load_critic(cls, critic: Any) -> Any:
        critic = import_code(critic, "critic") if isinstance(critic, str) else critic
        if not (critic is None or (isinstance(critic, type) and hasattr(critic, "forward"))):
            raise ValueError(f"should be a torch module's class or 'file.py:Name', got {critic!r}")
        return critic

    @field_serializer("critic", when_used="json")
    def _name_critic(self, critic: Any) -> str | None:
        return critic and critic.__name__

    def updates_in(self, rounds: float, round_steps: int) -> int:
        """How many updates of the actors so many rounds of so many env steps give."""
        return math.ceil(rounds)

    def most_threads(self, seats: int) -> int:
        """How many threads an update can keep busy."""
        return seats

    def memory_need(self, seats: Sequence[Seat], round_steps: int) -> tuple[int, str]:
        """The bytes of a training's arrays, and what they are for."""
        joint = sum(seat.observation_size + seat.action_size for seat in seats)
        purpose = f"rounds of {round_steps:,} steps"
        return self._need(seats, joint, round_steps, 4 * round_steps * joint, purpose)

    def _need(
        self, seats: Sequence[Seat], inputs: int, samples: int, floats: int, options: str
    ) -> tuple[int, str]:
        widths = [inputs, *self.hidden_widths, 1]
        # Online, target, gradient and Adam's two moments, for an actor and a critic.
        networks = 10 * parameter_count(widths) + 3 * sum(widths) * samples
        purpose = f"training with hidden_widths={list(self.hidden_widths)}, {options}"
        return 4 * (floats + len(seats) * networks), purpose


class MADDPGRecipe(Recipe):
    algorithm = "maddpg"

    n_step: Count = 1
    target_noise: Amount = 0.0
    tau: Fraction = 0.01
    logit_penalty: Amount = 0.001

    twin_q: Flag = False
    policy_delay: Count = 1
    target_smoothing: Amount = 0.0
    target_smoothing_clip: Positive = 0.5

    train_batch_size: Count = 1024
    replay_capacity: Count = 1_000_000
    num_steps_sampled_before_learning_starts: Whole = 25_600
    steps_per_update: Count = 100

    def updates_in(self, rounds: float, round_steps: int) -> int:
        earning = max(0, rounds * round_steps - self.num_steps_sampled_before_learning_starts)
        return int(earning) // self.steps_per_update // self.policy_delay

    def most_threads(self, seats: int) -> int:
        return seats * part_count(self.train_batch_size)

    def memory_need(self, seats: Sequence[Seat], round_steps: int) -> tuple[int, str]:
        joint = sum(seat.observation_size + seat.action_size for seat in seats)
        # A round's steps exist a few times over while they are put into rows.
        rows = self.replay_capacity + 4 * round_steps + self.train_batch_size
        return self._need(
            seats, joint, self.train_batch_size, rows * (2 * joint + 3 * len(seats)),
            f"replay_capacity={self.replay_capacity:,}, train_batch_size="
            f"{self.train_batch_size:,} and rounds of {round_steps:,} steps",
        )  # fmt: skip


class MAPPORecipe(Recipe):
    algorithm = "mappo"
    round_episodes, iteration_steps = 256, 200_000
    is_on_policy = True

    action_head: BoxHead = "wide_disc"
    action_noise: Positive = 1.0
    deterministic_inference: Flag = True
    gamma: Fraction = 0.98
    lr: Rate = 0.006
    grad_clip_by: ClipBy = "global_norm"
    critic_warmup: Whole = 320
    start_lr_scale: Positive = 0.25
    start_anchor: Amount = 1.0

    lambda_: Fraction = 0.9
    clip_param: Positive = 0.2
    entropy_coeff: Amount = 0.04
    anneal_lr: Flag = True
    num_epochs: Count = 1
    minibatch_size: Count = 3200

    def updates_in(self, rounds: float, round_steps: int) -> int:
        return math.ceil(rounds) * self.num_epochs * -(-round_steps // self.minibatch_size)

    def most_threads(self, seats: int) -> int:
        return max(seats, part_count(self.minibatch_size))

    def memory_need(self, seats: Sequence[Seat], round_steps: int) -> tuple[int, str]:
        # A round exists as played, joined, as a table and shuffled.
        step = sum(seat.observation_size + 4 * seat.action_size + 6 for seat in seats)
        return self._need(
            seats, max(seat.observation_size for seat in seats),
            min(self.minibatch_size, round_steps), 5 * round_steps * step,
            f"minibatch_size={self.minibatch_size:,} and rounds of {round_steps:,} steps",
        )  # fmt: skip


RECIPES: dict[str, type[Recipe]] = {kind.algorithm: kind for kind in (MADDPGRecipe, MAPPORecipe)}
