"""Asking RLlib's policy mapping who sits where."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from predprey_env.base.errors import InputError, suggest

# A mapping may vary by episode. These are tried to learn what it can return: the first few, and
# some far apart, for one that changes by round.
_PROBES = (*range(128), *range(128, 12_000, 97))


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


def seating(config: Any, agents: Sequence[str], index: int) -> tuple[str, ...]:
    """The policy on each seat in one episode."""
    episode = Episode(index)
    policies = tuple(config.policy_mapping_fn(agent, episode) for agent in agents)
    for agent, policy in zip(agents, policies, strict=True):
        if policy not in config.policies:
            raise InputError(
                f"policy_mapping_fn gives {agent} the policy {policy!r}, which is not in "
                f"`policies`; {suggest(policy, sorted(config.policies))}"
            )
    return policies


def candidates(config: Any, agents: Sequence[str]) -> list[list[str]]:
    """For each seat, the policies that the mapping puts there."""
    seatings = [seating(config, agents, index) for index in _PROBES]
    return [sorted(set(policies)) for policies in zip(*seatings, strict=True)]
