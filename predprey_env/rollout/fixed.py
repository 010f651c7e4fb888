"""Envs that play some seats themselves, as those seats' policies would play in `evaluate`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from predprey_env.base.errors import InputError
from predprey_env.env.batch import PursuitBatch
from predprey_env.env.parallel import PursuitEnv
from predprey_env.env.scenario import Scenario
from predprey_env.env.task import Task
from predprey_env.env.worlds import Worlds
from predprey_env.kernels.jit import kernel
from predprey_env.kernels.noise import turn_key

if TYPE_CHECKING:
    from predprey_env.policies.policy import Keys


@kernel
def _rewind(keys: "Keys", begun: NDArray[np.intp], turns: int, rewound: "Keys") -> None:
    for world in begun:
        rewound[world] = turn_key(keys[world], -turns)


class _FixedSeats:
    def __init__(self, sources: Any, options: Mapping[str, Any], restarts_singly: bool) -> None:
        # Only an env with fixed seats pays for importing the policies.
        from predprey_env.policies.lineup import seat
        from predprey_env.policies.names import keeps_state

        if not isinstance(sources, Mapping):
            raise InputError(
                f"fixed must be a dict such as {{'prey_0': 'evader'}}, got {sources!r:.80}"
            )
        self.task, self._policies = seat(sources, {"max_cycles": Task().max_cycles, **options})
        self.agents, everyone = list(self._policies), self.task.agents
        if len(self.agents) == len(everyone):
            raise InputError("fixed takes every seat; leave one free, or call evaluate")
        self._seats = sorted((everyone.index(a), policy) for a, policy in self._policies.items())
        self._restarts_singly = restarts_singly
        scenario = self.task.scenario or Scenario
        can_end_early = self.task.terminate_on_capture or scenario.end is not Scenario.end
        for policy in self._policies.values():
            if restarts_singly and can_end_early and keeps_state(policy):
                raise InputError(
                    f"{policy.name} has a reset() for a whole batch, but here worlds end and "
                    "restart one by one; use a BatchEnv without autoreset, or one world"
                )

    def on(self, task: Task) -> "_FixedSeats":
        return _FixedSeats(self._policies, task.model_dump(), self._restarts_singly)

    def decide(self, worlds: Worlds, begun: NDArray[np.intp] | None) -> None:
        seats = len(worlds.agents)
        if begun is not None and len(begun) == worlds.size:
            self._turn, self._keys = 0, worlds.keys.copy()
            for _, policy in self._seats:
                policy.reset()
        else:
            self._turn += seats
            if begun is not None:
                # All worlds share one count of turns, so a late one's key makes up the difference.
                _rewind(worlds.keys, begun, self._turn, self._keys)
        for index, policy in self._seats:
            seen = worlds.observations[worlds.observation_rows[index]]
            policy.act(seen, self._keys, self._turn + index, worlds.actions_of(index))


def _with_fixed_seats(
    options: Mapping[str, Any], restarts_singly: bool
) -> tuple[Task, _FixedSeats | None]:
    options = dict(options)
    sources = options.pop("fixed", None)
    if sources in (None, {}):
        return Task.parse(options), None
    fixed = _FixedSeats(sources, options, restarts_singly)
    return fixed.task, fixed


class FixedPursuitEnv(PursuitEnv):
    """The ParallelEnv, whose agents are those that `fixed` leaves free."""

    def _read_options(self, options: Mapping[str, Any]) -> tuple[Task, _FixedSeats | None]:
        return _with_fixed_seats(options, restarts_singly=False)


class BatchEnv(PursuitBatch):
    """Like the ParallelEnv, with a leading `num_envs` axis on every value. Spaces are per world.

    It takes `fixed` and any field of `Task`. A world that ends early stands still, flagged and
    without reward, until the next `reset()`. With `autoreset` it begins a new episode at once, and
    `infos[agent]["final_obs"]` has the old one's last observation.
    """

    def _read_options(self, options: Mapping[str, Any]) -> tuple[Task, _FixedSeats | None]:
        return _with_fixed_seats(options, self.autoreset and self.num_envs > 1)
