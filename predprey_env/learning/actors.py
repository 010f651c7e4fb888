"""The actors that learn, in cohorts: those of one shape, which are updated as one stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from predprey_env.learning.heads import ActionHead
from predprey_env.learning.module_stack import FlatParameters, ModuleStack
from predprey_env.learning.networks import Networks
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.stack import Stack
from predprey_env.learning.stack_kernels import ONES, ZEROS
from predprey_env.policies.actor import ActorSpec
from predprey_env.policies.policy import Floats
from predprey_env.rollout.trajectory import Seat, observation_rows


class Place(NamedTuple):
    """A learning policy on a seat."""

    seat: int
    policy: str

    @property
    def name(self) -> str:
        return f"{self.seat}:{self.policy}"


@dataclass(frozen=True)
class LearningActor:
    """`network` maps (sample, observation) to the outputs that the head of `spec` takes."""

    network: nn.Module
    flat: FlatParameters  # Those of its parameters that learn.
    spec: ActorSpec
    # The agents whose one-hot id follows the observation.
    identified: tuple[str, ...] = ()
    # The flat parameters that it began with, if they were a trained actor's.
    parent: Floats | None = None

    @property
    def is_relu_mlp(self) -> bool:
        """Whether `spec` says all there is to say of the network."""
        return len(self.spec.widths) > 1 and self.spec.activation == "relu"

    def kind(self, seat: Seat) -> object:
        """What the members of a cohort have in common."""
        spec = self.spec
        form = spec.widths[1:] if self.is_relu_mlp else id(self.network)
        return form, spec.head, spec.noise, spec.learned_noise, repr(seat.action_space)


class Actors(Networks):
    """A member for each place. They read batches that begin with every seat's observation."""

    def __init__(
        self,
        seats: Sequence[Seat],
        places: Sequence[Place],
        actors: Mapping[str, LearningActor],
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        self.policies = [place.policy for place in places]
        self._actors = {f"actor:{policy}": actors[policy] for policy in self.policies}
        first, rows, sources = actors[self.policies[0]], observation_rows(seats), []
        for seat, policy in places:
            one_hot = [ONES if a == seats[seat].agent else ZEROS for a in actors[policy].identified]
            sources.append(np.array([*range(rows[seat].start, rows[seat].stop), *one_hot]))
        stack: Stack | ModuleStack
        if first.is_relu_mlp:
            stack = Stack(sources, first.spec.widths[1:])
        else:
            stack = ModuleStack([first.network] * len(places), sources)
        blank = torch.zeros((len(self._actors), stack.shape[1]), device=device)
        super().__init__(stack, [f"actor:{policy}" for policy in self.policies], blank, recipe)
        self.head = ActionHead(first.spec, seats[places[0].seat].action_space, device)
        self._recipe, self._parents = recipe, torch.zeros_like(blank)
        self._was_trained = np.array([a.parent is not None for a in self._actors.values()])
        for name, (row, columns) in self.places.items():
            if (parent := self._actors[name].parent) is not None:
                self._parents[row, columns] = torch.tensor(parent, device=device)
        has_parent = [[actors[policy].parent is not None] for policy in self.policies]
        self._has_parent = torch.tensor(has_parent, device=device)

    def drift(self, batch: Tensor, outputs: Tensor) -> Tensor | None:
        """The mean squared gap from each parent's actions, as (member, sample), if any has one."""
        if not self._was_trained.any():
            return None
        gaps = self.head.action(outputs) - self.head.action(self._run(self._parents, batch, None))
        return self._has_parent * (gaps * gaps).mean(dim=1)

    def read_modules(self) -> None:
        """The modules have the last word on the weights, since users may set them."""
        for name, (row, columns) in self.places.items():
            self.state[0, row].index_copy_(0, columns, self._actors[name].flat())
            if not self.steps[row]:
                self.state[3, row] = self.state[0, row]

    def write_modules(self) -> None:
        for name, (row, columns) in self.places.items():
            torch.index_select(self.state[0, row], 0, columns, out=self._actors[name].flat())

    def descend(self, losses: Tensor, rate: float | np.ndarray) -> None:
        """A trained actor waits for its critic, and then takes smaller steps."""
        if self._was_trained.any():
            recipe = self._recipe
            scale = 1.0 if recipe.actor_lr else recipe.start_lr_scale
            rate = rate * np.where(
                self._was_trained, scale * (self.steps >= recipe.critic_warmup), 1
            )
        super().descend(losses, rate)
