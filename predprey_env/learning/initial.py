"""The weights that an actor begins with, and those of one seat of an actor with ids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from predprey_env.base.errors import InputError
from predprey_env.kernels.mlp import Floats, parameter_count, split_layers
from predprey_env.learning.recipe import Recipe
from predprey_env.policies.actor import LOGIT_HEADS, Actor, ActorSpec, output_width
from predprey_env.policies.policy import ActionSpace

# An on-policy actor begins close to pure noise (Andrychowicz et al. 2020, section 3.2).
_ON_POLICY_OUTPUT_GAIN = 0.01


def glorot(widths: Sequence[int], generator: np.random.Generator) -> Floats:
    """One network's flat parameters: Glorot-uniform weights and zero biases."""
    parameters = np.zeros(parameter_count(widths), np.float32)
    for weights, _ in split_layers(parameters, widths):
        limit = np.sqrt(6 / sum(weights.shape))
        weights[...] = generator.uniform(-limit, limit, weights.shape)
    return parameters


def fresh_actor(
    inputs: int, space: ActionSpace, recipe: Recipe, activation: str, seed: Any
) -> Actor:
    head = "choice" if isinstance(space, Discrete) else recipe.action_head
    learned_noise = recipe.is_on_policy and head not in LOGIT_HEADS
    spec = ActorSpec.parse({
        "widths": (inputs, *recipe.hidden_widths, output_width(head, space, learned_noise)),
        "head": head, "noise": recipe.action_noise, "deterministic": recipe.deterministic_inference,
        "activation": activation, "learned_noise": learned_noise,
    })  # fmt: skip
    parameters = glorot(spec.widths, np.random.default_rng(seed))
    if recipe.is_on_policy:
        split_layers(parameters, spec.widths)[-1][0][...] *= _ON_POLICY_OUTPUT_GAIN
    return Actor(spec, parameters)


def resumed_actor(parents: Sequence[Actor], ids: int, recipe: Recipe) -> Actor:
    """An actor that plays as the parent does, or with `ids`, as each parent does on its seat.

    It keeps the parent's manner of acting, except where the recipe departs from its defaults.
    """
    spec, changed = parents[0].spec, recipe.differences(type(recipe)())
    if "action_head" in changed and recipe.action_head != spec.head != "choice":
        raise InputError(
            f"action_head is {recipe.action_head!r}, but the actor to start from has {spec.head!r}"
        )
    layers = [list(pair) for pair in split_layers(parents[0].parameters, spec.widths)]
    (weights, bias), shifts = layers[0], np.zeros((spec.widths[1], ids), np.float32)
    for index, parent in enumerate(parents):
        own = parent.parameters.copy()
        if ids and parent.spec == spec:
            own_bias = split_layers(own, spec.widths)[0][1]
            shifts[:, index], own_bias[...] = own_bias - bias, bias
        if parent.spec != spec or not np.array_equal(own, parents[0].parameters):
            raise InputError(
                "one shared policy cannot start from actors that differ; let each seat learn "
                "alone, or name one actor as MODEL:AGENT"
            )
    layers[0][0] = np.hstack([weights, shifts])
    gains_noise = recipe.is_on_policy and spec.head not in LOGIT_HEADS and not spec.learned_noise
    if gains_noise:
        layers[-1] = [np.concatenate([part, np.zeros_like(part)]) for part in layers[-1]]
    takes_noise = "action_noise" in changed or not spec.noise
    takes_manner = "deterministic_inference" in changed
    spec = spec.replace(
        widths=(spec.widths[0] + ids, *(len(bias) for _, bias in layers)),
        learned_noise=spec.learned_noise or gains_noise,
        noise=recipe.action_noise if takes_noise else spec.noise,
        deterministic=recipe.deterministic_inference if takes_manner else spec.deterministic,
    )
    return Actor(spec, _flat(layers))


def seat_actor(actor: Actor, one_hot: Floats) -> Actor:
    """The actor on a seat's plain observation: the seat's id is folded into its first bias."""
    widths, inputs = actor.spec.widths, actor.spec.widths[0] - len(one_hot)
    (weights, bias), *rest = split_layers(actor.parameters, widths)
    first = weights[:, :inputs], bias + weights[:, inputs + one_hot.argmax()]
    return Actor(
        actor.spec.model_copy(update={"widths": (inputs, *widths[1:])}), _flat([first, *rest])
    )


def _flat(layers: Sequence[Sequence[Floats]]) -> Floats:
    return np.concatenate([part.ravel() for pair in layers for part in pair])
