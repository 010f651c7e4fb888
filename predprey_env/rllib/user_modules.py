"""A user's own TorchRLModule as an actor: its outputs go through one of our heads."""

import copy
from typing import Any, Self

import numpy as np
import torch
from gymnasium.spaces import Discrete
from ray.rllib.core import Columns
from torch import Tensor, nn

from predprey_env.base.errors import InputError
from predprey_env.env.actions import require_finite
from predprey_env.learning.actors import LearningActor
from predprey_env.learning.module_stack import FlatParameters, require_pure, trainable
from predprey_env.learning.recipe import Recipe
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec, output_width
from predprey_env.policies.modules import StockPolicy
from predprey_env.policies.policy import Floats, Keys, Policy
from predprey_env.rllib.modules import identified_agents, one_hot_id

# The largest float32 below 1.
_NEARLY_ONE = 1 - 2**-24


class _Outputs(nn.Module):
    def __init__(self, module: Any, key: str, unsquash: bool) -> None:
        super().__init__()
        self.module, self._key, self._unsquash = module, key, unsquash

    def forward(self, observations: Tensor) -> Tensor:
        outputs = self.module.forward_train({Columns.OBS: observations})[self._key].flatten(1)
        return outputs.clamp(-_NEARLY_ONE, _NEARLY_ONE).atanh() if self._unsquash else outputs


def require_feed_forward(module: Any, name: str) -> None:
    if module.is_stateful():
        raise InputError(
            f"the module {name!r} is recurrent, which is not supported; to give it a memory, "
            "stack frames with a wrapper or add one to a Scenario's observation"
        )


def user_actor(module: Any, name: str, recipe: Recipe) -> LearningActor:
    """Its `forward_train` gives a Gaussian's or a categorical's inputs, or actions in [-1, 1]."""
    title, space = f"the module {name!r}", module.action_space
    require_pure(module, title)
    device = next(module.parameters()).device
    with torch.no_grad():
        probe = torch.tensor([[1e3], [-1e3]], device=device).repeat(
            1, *module.observation_space.shape
        )
        outputs = module.forward_train({Columns.OBS: probe})
    is_discrete = isinstance(space, Discrete)
    has_odds = Columns.ACTION_DIST_INPUTS in outputs
    key = Columns.ACTION_DIST_INPUTS if has_odds or is_discrete else Columns.ACTIONS
    head: Any = "choice" if is_discrete else "linear"
    learned_noise = has_odds and not is_discrete
    width = output_width(head, space, learned_noise)
    if key not in outputs or outputs[key].numel() != 2 * width:
        raise InputError(
            f"forward_train of {title} must give {key!r}, with {width} numbers a sample"
        )
    kind = module.get_train_action_dist_cls().__name__ if has_odds else None
    if kind not in (None, "TorchCategorical" if is_discrete else "TorchDiagGaussian"):
        raise InputError(f"{title} acts by a {kind}; use a TorchDiagGaussian or TorchCategorical")
    noise = 1.0 if has_odds and recipe.is_on_policy else recipe.action_noise
    # A critic would push a module that squashes its own actions until they stuck at their bounds.
    # With the squashing undone and left to our head, `logit_penalty` holds it back.
    unsquash = not (has_odds or recipe.is_on_policy) and bool(outputs[key].abs().max() <= 1)
    head = "tanh" if unsquash else head
    spec = ActorSpec(widths=(width,), head=head, noise=noise, learned_noise=learned_noise)
    flat = FlatParameters(trainable(module).values())
    return LearningActor(_Outputs(module, key, unsquash), flat, spec, identified_agents(module))


class _ExploringPolicy(Policy):
    thread_safe = False

    def __init__(self, name: str, actor: LearningActor, module: Any) -> None:
        super().__init__(name, module.observation_space.shape[0], module.action_space)
        head = Actor(actor.spec, np.empty(0, np.float32))
        self._network, self._head = actor.network, ActorPolicy(name, head, self.action_space, False)

    def traced(self, worlds: int) -> Self:
        twin = copy.copy(self)
        twin._head = self._head.traced(worlds)
        return twin

    @property
    def trace(self) -> Floats:
        return self._head.trace

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        with torch.no_grad():
            outputs = self._network(torch.from_numpy(observations.T.copy())).numpy()
        require_finite(outputs, f"the output of {self.name}")
        self._head.act(np.ascontiguousarray(outputs.T, np.float32), keys, turn, actions)


class _Identified(Policy):
    """Adds its seat's one-hot id to what another policy sees."""

    thread_safe = False

    def __init__(self, inner: Any, one_hot: Floats) -> None:
        super().__init__(inner.name, inner.observation_size - len(one_hot), inner.action_space)
        self._inner, self._one_hot = inner, one_hot

    def traced(self, worlds: int) -> "_Identified":
        return _Identified(self._inner.traced(worlds), self._one_hot)

    @property
    def trace(self) -> Floats:
        return self._inner.trace

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        rows = np.broadcast_to(self._one_hot[:, None], (len(self._one_hot), len(keys)))
        self._inner.act(np.concatenate([observations, rows]), keys, turn, actions)


def user_policy(module: Any, name: str, agent: str, recipe: Recipe | None) -> Policy:
    """With a recipe it explores. Without, it takes its most likely action, as in `evaluate`."""
    require_feed_forward(module, name)
    policy: Policy = (
        _ExploringPolicy(name, user_actor(module, name, recipe), module)
        if recipe
        else StockPolicy(module)
    )
    return _Identified(policy, one_hot_id(module, agent)) if identified_agents(module) else policy
