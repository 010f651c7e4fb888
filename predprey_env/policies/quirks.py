"""Any policy made late, noisy or turned, so that a few policies make a varied pool."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Flag, Fraction, Settings, Whole
from predprey_env.env.task import Task, role_of
from predprey_env.policies.policy import Floats, Keys, Policy
from predprey_env.policies.scripted import Random

_SUFFIX = re.compile(r"(.*)\+\s*(late|noisy|turned)\s*(=[^+,:/\\]*)?", re.IGNORECASE | re.DOTALL)
# The square's eight rotations and reflections, as (row, column, symmetry).
_SYMMETRIES = np.dstack(
    [np.diag([x, y])[::order] for order in (1, -1) for x in (1, -1) for y in (1, -1)]
).astype(np.float32)
# Each kind of draw has keys of its own, so that it says nothing of the others or of the policy's.
_COIN, _SLIP, _PREDATOR_TURN, _PREY_TURN = (np.uint64(2**bit) for bit in range(59, 63))


class Quirks(Settings):
    # The steps by which its actions lag.
    late: Annotated[Whole, Field(le=1000)] = 0
    # The share of steps on which it acts at random.
    noisy: Fraction = 0.0
    # Whether it plays each episode in a random one of the arena's symmetries.
    turned: Flag = False

    def __str__(self) -> str:
        return "".join(f"+{k}" if v is True else f"+{k}={v:g}" for k, v in self if v)

    @property
    def keep_state(self) -> bool:
        return self.late > 0 or self.turned


@dataclass(frozen=True)
class Quirky:
    """A loaded source with its quirks."""

    source: Any
    quirks: Quirks


def split_quirks(name: str) -> tuple[str, Quirks | None]:
    """`chaser+late=3+turned` as the plain name and its quirks."""
    rest, found = name, dict[str, Any]()
    while match := _SUFFIX.fullmatch(rest):
        rest, key, value = match[1], match[2].lower(), match[3]
        if key in found:
            raise InputError(f"{name!r} sets {key} twice")
        try:
            found[key] = float(value[1:]) if value else True
        except ValueError:
            found[key] = value[1:]  # It is refused by name below.
    return rest, Quirks.parse(found) if found else None


class QuirkyPolicy(Policy):
    def __init__(self, policy: Policy, quirks: Quirks, task: Task, seat: str | None) -> None:
        super().__init__(f"{policy.name}{quirks}", policy.observation_size, policy.action_space)
        if quirks.turned and (task.scenario or not task.continuous_actions):
            raise InputError(f"{self.name} needs continuous_actions, and no scenario")
        self._policy, self._quirks = policy, quirks
        self.trained_task, self.samples = policy.trained_task, policy.samples
        self.thread_safe = policy.thread_safe and not quirks.keep_state
        self._coin, self._slip = Random("", Box(0, 1, (1,))), Random("", policy.action_space)
        self._die = Random("", Discrete(_SYMMETRIES.shape[-1]))
        # Teammates turn alike, and so stay a team.
        self._side = _PREY_TURN if seat and role_of(seat) == "prey" else _PREDATOR_TURN
        self._waiting: deque[Floats] = deque()
        self._symmetries: Floats | None = None

    def reset(self) -> None:
        self._policy.reset()
        self._waiting.clear()
        self._symmetries = None

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        quirks, held = self._quirks, self._waiting[0] if self._waiting else self._symmetries
        if held is not None and held.shape[-1] != len(keys):
            raise InputError(f"{self.name} is amid other episodes; call its reset() first")
        (self._act_turned if quirks.turned else self._policy.act)(observations, keys, turn, actions)
        if quirks.noisy:
            coins, slips = np.empty((1, len(keys)), np.float32), np.empty_like(actions)
            self._coin.act(observations, keys ^ _COIN, turn, coins)
            self._slip.act(observations, keys ^ _SLIP, turn, slips)
            np.copyto(actions, slips, where=coins < quirks.noisy)
        if quirks.late:
            self._waiting.append(actions.copy())
            actions[...] = self._waiting.popleft() if len(self._waiting) > quirks.late else 0

    def _act_turned(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        """Every observed pair of numbers is a vector in the arena, and so is a push."""
        if self._symmetries is None:
            self._die.act(observations, keys ^ self._side, 0, cast := actions[:1])
            self._symmetries = _SYMMETRIES.take(cast[0].astype(np.intp), axis=-1)
        vectors = observations.reshape(-1, 2, len(keys))
        seen = np.einsum("ijw,vjw->viw", self._symmetries, vectors, order="C")
        self._policy.act(seen.reshape(observations.shape), keys, turn, actions)
        actions[...] = np.einsum("ijw,iw->jw", self._symmetries, actions)
