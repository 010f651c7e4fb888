"""A trained actor network as a policy, without torch."""

import copy
import threading
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from gymnasium.spaces import Discrete
from pydantic import Field

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Amount, Count, Flag, Settings
from predprey_env.kernels import mlp
from predprey_env.kernels.elementary import exp, f32
from predprey_env.kernels.jit import bare_kernel, inlined
from predprey_env.kernels.mlp import TILE, Indices
from predprey_env.kernels.noise import gumbel, normal, turn_key
from predprey_env.policies.policy import ActionSpace, Decide, Floats, Keys, Policy, action_rows

# How outputs become an action. docs/evaluation.md has the formulas.
Head = Literal["gumbel", "choice", "tanh", "disc", "wide_disc", "linear", "raw"]
_GUMBEL, _CHOICE, _TANH, _DISC, _WIDE_DISC, _LINEAR, _RAW = range(7)
# These add Gumbel noise to their outputs. The others add Gaussian noise to a mean.
LOGIT_HEADS = ("gumbel", "choice")

# A mean that reaches past the space's edge can push at full strength despite its noise.
WIDE_DISC_RADIUS = 1.5
# The range of the logarithm by which an actor may scale its own noise.
LOG_NOISE_RANGE = (-5.0, 2.0)


class ActorSpec(Settings):
    # The observation, the hidden layers and the outputs. With one width, there is only a head.
    widths: Annotated[tuple[Count, ...], Field(min_length=1)]
    head: Head
    noise: Amount = 1.0
    # Whether the actor drops its noise when it is not exploring.
    deterministic: Flag = False
    # The scripted policies that a "choice" head picks from, if it is a Switcher.
    chooses_between: tuple[str, ...] = ()
    activation: Literal["relu", "tanh"] = "relu"
    # Whether a second half of the outputs scales the Gaussian noise, as logarithms.
    learned_noise: Flag = False


@dataclass(frozen=True)
class Actor:
    spec: ActorSpec
    parameters: Floats


def output_width(head: Head, space: ActionSpace, learned_noise: bool = False) -> int:
    if isinstance(space, Discrete) != (head == "choice"):
        raise InputError(f"a {head!r} head cannot act in {space}")
    if learned_noise and head in LOGIT_HEADS:
        raise InputError(f"a {head!r} head cannot have learned noise")
    if isinstance(space, Discrete):
        return int(space.n)
    rows = action_rows(space)
    return 1 + 2 * rows if head == "gumbel" else rows * (1 + learned_noise)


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
def _squash_length(means: Floats, squares: Floats, count: int, radius: float) -> None:
    for world in range(count):
        squares[world] = 1
    for row in range(len(means)):
        for world in range(count):
            squares[world] += means[row, world] * means[row, world]
    for row in range(len(means)):
        for world in range(count):
            means[row, world] = radius * means[row, world] / np.sqrt(squares[world])


@inlined
def _jitter(
    means: Floats, log_scales: Floats, keys: Keys, turn: int, noise: float, scale: Floats
) -> None:
    lowest, highest = f32(LOG_NOISE_RANGE[0]), f32(LOG_NOISE_RANGE[1])
    for row in range(len(means)):
        for world in range(len(keys)):
            scale[world] = noise
        if len(log_scales):
            for world in range(len(keys)):
                scale[world] *= exp(min(max(log_scales[row, world], lowest), highest))
        for world in range(len(keys)):
            means[row, world] += scale[world] * normal(turn_key(keys[world], turn), row)


@inlined
def _clip(draws: Floats, count: int) -> None:
    for row in range(len(draws)):
        for world in range(count):
            draws[row, world] = min(max(draws[row, world], f32(-1)), f32(1))


@inlined
def _shrink_to_fit(draws: Floats, largest: Floats, count: int) -> None:
    """Bring each draw within [-1, 1] and keep its direction."""
    for world in range(count):
        largest[world] = 1
    for row in range(len(draws)):
        for world in range(count):
            largest[world] = max(largest[world], abs(draws[row, world]))
    for row in range(len(draws)):
        for world in range(count):
            draws[row, world] /= largest[world]


@bare_kernel
def _run_actor(
    parameters: Floats,
    widths: Indices,
    is_tanh: bool,
    logit_head: int | None,
    mean_head: int | None,
    noise: float,
    scaling: Floats,
    memory: Floats,
    spare_keys: Keys,
    trace: Floats,
    observations: Floats,
    keys: Keys,
    actions: Floats,
    turn: int,
) -> None:
    """One of the two heads is None, and numba then compiles none of that kind's code."""
    units = len(memory) - 1
    tile, outputs, spare = memory[:units], memory[units - widths[-1] : units], memory[units]
    draws = outputs if mean_head is None else outputs[: len(actions)]
    for first in range(0, len(keys), TILE):
        stop = min(first + TILE, len(keys))
        count = stop - first
        for row in range(len(observations)):
            mlp.load_row(observations[row, first:stop], tile[row])
        mlp.forward(parameters, widths, tile, count, is_tanh)
        mlp.copy_out(outputs, trace, first, count)
        # The head also works on the padding, since a whole vector is quicker than a few scalars.
        lanes = (count + 7) // 8 * 8
        tile_keys = spare_keys[:lanes]
        for world in range(count):
            tile_keys[world] = keys[first + world]
        if logit_head is not None:
            _perturb(draws, tile_keys, turn, f32(noise), spare)
            mlp.copy_out(draws, trace[len(outputs) :], first, count)
            if logit_head == _GUMBEL:
                _opposed_softmax(draws, spare, lanes)
            else:
                _index_of_largest(draws, spare, count)
        if mean_head is not None:
            if mean_head == _TANH:
                mlp.squash_each(draws, lanes)
            elif mean_head < _LINEAR:
                radius = f32(1 if mean_head == _DISC else WIDE_DISC_RADIUS)
                _squash_length(draws, spare, lanes, radius)
            if noise:
                _jitter(draws, outputs[len(draws) :], tile_keys, turn, f32(noise), spare)
            mlp.copy_out(draws, trace[len(outputs) :], first, count)
            if mean_head == _WIDE_DISC:
                _shrink_to_fit(draws, spare, count)
            elif mean_head != _RAW:
                _clip(draws, count)
        for row in range(len(actions)):
            centre, reach, chosen = scaling[0, row], scaling[1, row], actions[row, first:stop]
            for world in range(count):
                chosen[world] = centre + reach * draws[row, world]


class _Scratch(threading.local):
    """One tile for all the actors that a thread runs, so that it stays in the cache."""

    def __init__(self) -> None:
        self.tile, self.keys = mlp.empty_tiles(0), np.zeros(TILE, np.uint64)

    def rows(self, count: int) -> Floats:
        if len(self.tile) < count:
            self.tile = mlp.empty_tiles(count)
        return self.tile[:count]


_scratch = _Scratch()


class ActorPolicy(Policy):
    """Reads `actor.parameters` in place, so it follows a learner that writes to them."""

    trace: Floats = np.empty((0, 0), np.float32)

    def __init__(
        self, name: str, actor: Actor, space: ActionSpace, deterministic: bool | None = None
    ) -> None:
        spec = self._spec = actor.spec
        super().__init__(name, spec.widths[0], space)
        if spec.widths[-1] != output_width(spec.head, space, spec.learned_noise):
            raise InputError(f"{name} has {spec.widths[-1]} outputs, which do not fit {space}")
        if actor.parameters.shape != (mlp.parameter_count(spec.widths),):
            raise InputError(f"the parameters of {name} do not fit its widths {spec.widths}")
        if actor.parameters.dtype != np.float32 or not actor.parameters.flags.c_contiguous:
            raise InputError(f"the parameters of {name} must be contiguous float32")
        quiet = spec.deterministic if deterministic is None else deterministic
        head = get_args(Head).index(spec.head)
        self._network = (
            actor.parameters,
            np.array(spec.widths, np.int64),
            spec.activation == "tanh",
            *((head, None) if spec.head in LOGIT_HEADS else (None, head)),
            0.0 if quiet else spec.noise,
            centre_and_reach(space),
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_spec" not in state:  # Release 0.1.0 pickled it, and numbered its heads otherwise.
            parameters, widths, code, noise, _ = state["_network"]
            head = ("gumbel", "tanh", "disc", "choice")[code]
            spec = ActorSpec.parse({"widths": widths.tolist(), "head": head, "noise": noise})
            anew = ActorPolicy(state["name"], Actor(spec, parameters), state["action_space"])
            state = state | {"_spec": spec, "_network": anew._network}
        super().__setstate__(state)

    def traced(self, worlds: int) -> Self:
        """A copy for so many worlds, each of whose decisions overwrites its (row, world) `trace`.

        The rows are the network's outputs, then its draw: what the noise made of them, before that
        was brought into the action space.
        """
        twin, outputs = copy.copy(self), self._spec.widths[-1]
        draws = outputs // 2 if self._spec.learned_noise else outputs
        twin.trace = np.zeros((outputs + draws, worlds), np.float32)
        return twin

    def _bound(self, observations: Floats, keys: Keys, actions: Floats) -> Decide:
        if len(self.trace) and self.trace.shape[1] != len(keys):
            raise InputError(f"{self.name} traces {self.trace.shape[1]} worlds, not {len(keys)}")
        room = _scratch.rows(sum(self._spec.widths) + 1), _scratch.keys
        return partial(_run_actor, *self._network, *room, self.trace, observations, keys, actions)
