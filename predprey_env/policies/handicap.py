"""Any policy made late or noisy, as a teammate that cannot be relied on."""

import re
from collections import deque
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Fraction, Settings, Whole
from predprey_env.policies.policy import Floats, Keys, Policy
from predprey_env.policies.scripted import Random

_SUFFIX = re.compile(r"(.*)\+\s*(late|noisy)\s*=([^+:/\\]*)", re.IGNORECASE | re.DOTALL)


class Handicap(Settings):
    # The steps by which its actions lag.
    late: Annotated[Whole, Field(le=1000)] = 0
    # The share of steps on which it acts at random.
    noisy: Fraction = 0.0

    def __str__(self) -> str:
        return "".join(f"+{key}={value:g}" for key, value in self if value)


@dataclass(frozen=True)
class Handicapped:
    """A loaded source with its handicap."""

    source: Any
    handicap: Handicap


def split_handicap(name: str) -> tuple[str, Handicap | None]:
    """`chaser+late=3+noisy=0.2` as the plain name and its handicap."""
    rest, found = name, {}
    while match := _SUFFIX.fullmatch(rest):
        rest, key = match[1], match[2].lower()
        if key in found:
            raise InputError(f"{name!r} sets {key} twice")
        try:
            found[key] = float(match[3])
        except ValueError:
            raise InputError(f"in {name!r}, {key} must be a number") from None
    return rest, Handicap.parse(found) if found else None


class HandicappedPolicy(Policy):
    def __init__(self, policy: Policy, handicap: Handicap) -> None:
        super().__init__(f"{policy.name}{handicap}", policy.observation_size, policy.action_space)
        self._policy, self._handicap = policy, handicap
        self.trained_task, self.samples = policy.trained_task, policy.samples
        self.thread_safe = policy.thread_safe and not handicap.late
        self._coin, self._random = Random("", Box(0, 1, (1,))), Random("", policy.action_space)
        self._waiting: deque[Floats] = deque()

    def reset(self) -> None:
        self._policy.reset()
        self._waiting.clear()

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        self._policy.act(observations, keys, turn, actions)
        if self._handicap.noisy:
            coins, slips = np.empty((1, len(keys)), np.float32), np.empty_like(actions)
            # Keys of their own, so that neither says anything of the policy's draws.
            self._coin.act(observations, keys ^ np.uint64(2**62), turn, coins)
            self._random.act(observations, keys ^ np.uint64(2**61), turn, slips)
            np.copyto(actions, slips, where=coins < self._handicap.noisy)
        if self._handicap.late:
            if self._waiting and self._waiting[0].shape != actions.shape:
                raise InputError(f"{self.name} is amid other episodes; call its reset() first")
            self._waiting.append(actions.copy())
            is_due = len(self._waiting) > self._handicap.late
            actions[...] = self._waiting.popleft() if is_due else 0
