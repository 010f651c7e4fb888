"""One seat that different policies hold in different worlds of a batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from predprey_env.policies.policy import Floats, Keys, Policy


class Share(NamedTuple):
    policy: Policy
    worlds: NDArray[np.intp]
    # Whether the policy is asked in every world, and heeded only in these.
    sees_all: bool = False


class Mixture(Policy):
    def __init__(self, shares: Sequence[Share]) -> None:
        super().__init__("a mixture", None, shares[0].policy.action_space)
        self._shares = shares

    def reset(self) -> None:
        for share in self._shares:
            share.policy.reset()

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        for policy, worlds, sees_all in self._shares:
            if sees_all:
                policy.act(observations, keys, turn, chosen := np.empty_like(actions))
                actions[:, worlds] = chosen[:, worlds]
            else:
                chosen = np.empty((len(actions), len(worlds)), np.float32)
                policy.act(observations.take(worlds, axis=1), keys[worlds], turn, chosen)
                actions[:, worlds] = chosen
