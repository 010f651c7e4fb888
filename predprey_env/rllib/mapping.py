"""Asking RLlib's policy mapping who sits where."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from predprey_env.base.errors import InputError, suggest

# Modules need their spaces before they play, so the mapping is tried on these episodes: the first
# few, some far apart for one that changes by round, and then ever later ones.
EARLY_EPISODES = (*range(128), *range(128, 12_000, 97))
_PROBES = (*EARLY_EPISODES, *(3**power + offset for power in range(9, 24) for offset in range(4)))


@dataclass(frozen=True)
class Episode:
    """What a mapping function gets in place of RLlib's episode object."""

    index: int

    @property
    def id_(self) -> str:
        return str(self.index)


def own_policy(agent_id: str, episode: Any = None, **kwargs: Any) -> str:
    """The default mapping: each agent has a policy of its own name."""
    return agent_id


@dataclass(frozen=True)
class Roster:
    """The id of the policy on each seat in each of some episodes."""

    policies: list[str]
    places: NDArray[np.int64]  # (seat, episode), into `policies`

    @classmethod
    def ask(
        cls, mapping: Any, agents: Sequence[str], episodes: Iterable[int], known: Collection[str]
    ) -> Self:
        found: dict[str, int] = {}
        places = [
            [found.setdefault(mapping(agent, episode), len(found)) for agent in agents]
            for episode in map(Episode, episodes)
        ]
        roster = cls(list(found), np.array(places).T)
        for seat, policy, _ in roster.parts():
            if policy not in known:
                raise InputError(
                    f"policy_mapping_fn gives {agents[seat]} the policy {policy!r}, which is not "
                    f"in `policies`; {suggest(policy, sorted(known))}"
                )
        return roster

    def __getitem__(self, episodes: slice) -> "Roster":
        return Roster(self.policies, self.places[:, episodes])

    def parts(self) -> list[tuple[int, str, NDArray[np.bool_]]]:
        """Each seat and policy that meet, with the episodes in which they do."""
        return [
            (seat, self.policies[index], row == index)
            for seat, row in enumerate(self.places)
            for index in sorted(set(row.tolist()))
        ]


def seats_by_policy(config: Any, agents: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """The agents that the config's mapping is found to give each policy."""
    found: dict[str, set[int]] = {}
    for episode in map(Episode, _PROBES):
        # A mapping may have no answer for an episode that its run never reaches.
        with suppress(LookupError):
            for seat, agent in enumerate(agents):
                found.setdefault(config.policy_mapping_fn(agent, episode), set()).add(seat)
    return {policy: tuple(agents[s] for s in sorted(seats)) for policy, seats in found.items()}
