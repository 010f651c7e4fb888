"""A trained actor network as a policy, without torch."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Amount, Count, Flag, Settings
from predprey_env.kernels import mlp
from predprey_env.kernels.elementary import exp, f32
from predprey_env.kernels.jit import inlined, kernel
from predprey_env.kernels.mlp import TILE, TILE_ROW, Indices
from predprey_env.kernels.noise import gumbel, normal, turn_key
from predprey_env.policies.policy import ActionSpace, Floats, Keys, Policy, action_rows

# How outputs become an action. docs/evaluation.md has the formulas.
Head = Literal["gumbel", "tanh", "disc", "choice"]
_GUMBEL, _TANH, _DISC, _CHOICE = range(4)
_HEAD_CODES = {"gumbel": _GUMBEL, "tanh": _TANH, "disc": _DISC, "choice": _CHOICE}


class ActorSpec(Settings):
    widths: Annotated[tuple[Count, ...], Field(min_length=2)]
    head: Head
    noise: Amount = 1.0
    # Whether the actor drops its noise when it is not exploring.
    deterministic: Flag = False
    # The scripted policies that a "choice" head picks from, if it is a Switcher.
    chooses_between: tuple[str, ...] = ()


@dataclass(frozen=True)
class Actor:
    spec: ActorSpec
    parameters: Floats


def output_width(head: Head, space: ActionSpace) -> int:
    if isinstance(space, Discrete) != (head == "choice"):
        raise InputError(f"a {head!r} head cannot act in {space}")
    if isinstance(space, Discrete):
        return int(space.n)
    return 1 + 2 * action_rows(space) if head == "gumbel" else action_rows(space)


def centre_and_reach(space: ActionSpace) -> Floats:
    """The two rows that map a head's result onto the space: centre + reach * result."""
    if isinstance(space, Discrete):
        return np.array([[space.start], [1]], np.float32)
    low, high = space.low.ravel(), space.high.ravel()
    return np.array([(high + low) / 2, (high - low) / 2], np.float32)


@inlined
def _perturb(logits: Floats, keys: Keys, turn: int, noise: float, largest: Floats) -> None:
    """Add Gumbel noise to the logits, and find each world's largest."""
    for world in range(len(keys)):
        largest[world] = -np.inf
    for row in range(len(logits)):
        if noise:
            for world in range(len(keys)):
                logits[row, world] += noise * gumbel(turn_key(keys[world], turn), row)
        for world in range(len(keys)):
            value = logits[row, world]
            largest[world] = value if value > largest[world] else largest[world]


@inlined
def _opposed_softmax(logits: Floats, largest: Floats, count: int) -> None:
    """Overwrite row k with p[2k + 1] - p[2k + 2], where p is the softmax of the rows."""
    for row in range(len(logits)):
        for world in range(count):
            logits[row, world] = exp(logits[row, world] - largest[world])
    total = largest
    for world in range(count):
        total[world] = 0
    for row in range(len(logits)):
        for world in range(count):
            total[world] += logits[row, world]
    for row in range(len(logits) // 2):
        for world in range(count):
            difference = logits[2 * row + 1, world] - logits[2 * row + 2, world]
            logits[row, world] = difference / total[world]


@inlined
def _index_of_largest(logits: Floats, largest: Floats, count: int) -> None:
    for world in range(count):
        index = 0
        while index < len(logits) - 1 and logits[index, world] != largest[world]:
            index += 1
        logits[0, world] = index


@inlined
def _squash_each(logits: Floats, count: int) -> None:
    for row in range(len(logits)):
        for world in range(count):
            fading = exp(f32(-2) * abs(logits[row, world]))
            logits[row, world] = np.copysign(
                (f32(1) - fading) / (f32(1) + fading), logits[row, world]
            )


@inlined
def _squash_length(logits: Floats, squares: Floats, count: int) -> None:
    for world in range(count):
        squares[world] = 1
    for row in range(len(logits)):
        for world in range(count):
            squares[world] += logits[row, world] * logits[row, world]
    for row in range(len(logits)):
        for world in range(count):
            logits[row, world] /= np.sqrt(squares[world])


@inlined
def _jitter(results: Floats, keys: Keys, turn: int, noise: float) -> None:
    for row in range(len(results)):
        for world in range(len(keys)):
            value = results[row, world] + noise * normal(turn_key(keys[world], turn), row)
            results[row, world] = min(max(value, f32(-1)), f32(1))


@kernel
def _run_actor(
    parameters: Floats,
    widths: Indices,
    head: int,
    noise: float,
    scaling: Floats,
    observations: Floats,
    keys: Keys,
    turn: int,
    actions: Floats,
) -> None:
    units = widths.sum()
    memory = np.empty((units + 1, TILE_ROW), np.float32)
    tile, logits, spare = memory[:units], memory[units - widths[-1] : units], memory[units]
    for first in range(0, len(keys), TILE):
        stop = min(first + TILE, len(keys))
        for row in range(len(observations)):
            mlp.load_row(observations[row, first:stop], tile[row])
        mlp.forward(parameters, widths, tile, stop - first)
        if head in (_TANH, _DISC):
            if head == _TANH:
                _squash_each(logits, stop - first)
            else:
                _squash_length(logits, spare, stop - first)
            if noise:
                _jitter(logits, keys[first:stop], turn, f32(noise))
        else:
            _perturb(logits, keys[first:stop], turn, f32(noise), spare)
            if head == _GUMBEL:
                _opposed_softmax(logits, spare, stop - first)
            else:
                _index_of_largest(logits, spare, stop - first)
        for row in range(len(actions)):
            centre, reach, chosen = scaling[0, row], scaling[1, row], actions[row, first:stop]
            for world in range(stop - first):
                chosen[world] = centre + reach * logits[row, world]


class ActorPolicy(Policy):
    """Reads `actor.parameters` in place, so it follows a learner that writes to them."""

    def __init__(
        self, name: str, actor: Actor, space: ActionSpace, deterministic: bool | None = None
    ) -> None:
        spec = actor.spec
        super().__init__(name, spec.widths[0], space)
        if spec.widths[-1] != output_width(spec.head, space):
            raise InputError(f"{name} has {spec.widths[-1]} outputs, which do not fit {space}")
        if actor.parameters.shape != (mlp.parameter_count(spec.widths),):
            raise InputError(f"the parameters of {name} do not fit its widths {spec.widths}")
        if actor.parameters.dtype != np.float32 or not actor.parameters.flags.c_contiguous:
            raise InputError(f"the parameters of {name} must be contiguous float32")
        quiet = spec.deterministic if deterministic is None else deterministic
        self._network = (
            actor.parameters,
            np.array(spec.widths, np.int64),
            _HEAD_CODES[spec.head],
            0.0 if quiet else spec.noise,
            centre_and_reach(space),
        )

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        _run_actor(*self._network, observations, keys, turn, actions)
