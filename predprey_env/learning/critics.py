"""Critics, as our MLP or as the user's torch module."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from predprey_env.base.errors import InputError
from predprey_env.learning.module_stack import ModuleStack, flatten, require_pure, trainable
from predprey_env.learning.networks import Networks
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.stack import Stack
from predprey_env.rollout.trajectory import Seat


def critic_loss(values: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of (value − target)² over the last axis."""
    errors = values - targets
    return (weights * errors * errors).mean(dim=-1)


@dataclass(frozen=True)
class CriticMaker:
    """For batches of every seat's observation and then, `with_actions`, every seat's action."""

    seats: Sequence[Seat]
    with_actions: bool
    recipe: Recipe
    generator: np.random.Generator
    device: torch.device

    def make(self, names: Sequence[str], own_seats: Sequence[int], outputs: int = 1) -> Networks:
        """A member for each of these seats. A call's `own` replaces the seat's action."""
        sizes = {("observation", seat.agent): seat.observation_size for seat in self.seats}
        if self.with_actions:
            sizes |= {("action", seat.agent): seat.action_size for seat in self.seats}
        ends = np.cumsum(list(sizes.values()))
        rows = dict(zip(sizes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        agents, recipe = [self.seats[seat].agent for seat in own_seats], self.recipe
        views = [
            {
                key: size
                for key, size in sizes.items()
                if recipe.centralized_critic or key[1] == agent
            }
            for agent in agents
        ]
        sources = [np.concatenate([rows[key] for key in view]) for view in views]
        own_first = [
            int(np.searchsorted(source, rows["action", agent][0])) if self.with_actions else 0
            for source, agent in zip(sources, agents, strict=True)
        ]
        if recipe.critic is None:
            stack = Stack(sources, [*recipe.hidden_widths, outputs], own_first)
            initial = stack.initial_parameters(self.generator)
            return Networks(stack, names, initial.to(self.device), recipe)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(int(self.generator.integers(2**63)))
            modules = [
                _ByAgent(recipe.critic, agent, view).to(self.device)
                for agent, view in zip(agents, views, strict=True)
            ]
        flat = [flatten(trainable(module).values()) for module in modules]
        initial = nn.utils.rnn.pad_sequence(flat, batch_first=True)
        return Networks(ModuleStack(modules, sources, own_first), names, initial, recipe)


class _ByAgent(nn.Module):
    """Hands a user's critic its observations and actions as dicts by agent."""

    def __init__(self, kind: type, agent: str, sizes: dict[tuple[str, str], int]) -> None:
        super().__init__()
        self._sizes, self._name = sizes, f"the critic {kind.__name__}"
        try:
            self.critic = kind(agent, *self._two_dicts(sizes.values()))
        except TypeError as error:
            raise InputError(
                f"{self._name} must take (agent, observation_sizes, action_sizes): {error}"
            ) from error
        require_pure(self.critic, self._name)

    def _two_dicts(self, values: Iterable[Any]) -> list[dict[str, Any]]:
        pairs = list(zip(self._sizes, values, strict=True))
        return [{a: v for (p, a), v in pairs if p == part} for part in ("observation", "action")]

    def forward(self, inputs: Tensor) -> Tensor:
        values = self.critic(*self._two_dicts(inputs.split(list(self._sizes.values()), dim=1)))
        if getattr(values, "shape", None) not in ((len(inputs),), (len(inputs), 1)):
            got = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
            raise InputError(f"{self._name} must return one value for each sample, got {got}")
        return values.reshape(-1, 1)
