"""Everything that learns in one run: the buffer, the cohorts and the count of updates."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from predprey_env.base.errors import RunError
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning.cohort import Cohort
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.replay import Replay
from predprey_env.learning.threads import ThreadGovernor
from predprey_env.learning.transitions import Layout
from predprey_env.policies.actor import ActorSpec

# Minibatches draw their keys from here on, far above any episode's number.
_FIRST_SAMPLE = 2**60


class Updater:
    def __init__(
        self,
        layout: Layout,
        policy_of_seat: Mapping[int, str],
        specs: Mapping[str, ActorSpec],
        recipe: Recipe,
        seed: int,
        threads: int,
        device: torch.device,
    ) -> None:
        """`policy_of_seat` lists the seats that learn."""
        self.replay = Replay(recipe.replay_capacity, layout.width)
        self.updates = 0
        self._recipe, self._seed, self._device = recipe, seed, device
        self._threads = ThreadGovernor(threads)
        alike: dict[object, dict[int, str]] = defaultdict(dict)
        for seat, policy in policy_of_seat.items():
            spec, space = specs[policy], layout.seats[seat].action_space
            alike[spec.widths[1:], spec.head, spec.noise, repr(space)][seat] = policy
        generator = np.random.default_rng(seed)
        self.cohorts = [
            Cohort(layout, seats, specs[next(iter(seats.values()))], recipe, generator, device)
            for seats in alike.values()
        ]

    def catch_up(self, actors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Make the updates that the buffer's count of steps calls for, changing `actors` in place.

        Returns each policy's mean (critic's loss, actor's loss), or nothing if none was due.
        """
        count = self._recipe.updates_due(self.replay.added) - self.updates
        if count <= 0:
            return {}
        # Around the copying too: one threaded torch op leaves a thread spinning for milliseconds.
        with self._threads.round(count):
            return self._learn(actors, count)

    def _learn(self, actors: Mapping[str, Tensor], count: int) -> dict[str, Tensor]:
        for cohort in self.cohorts:
            for policy, place in cohort.places.items():
                cohort.actors.online.detach()[place] = actors[policy]
            if not self.updates:
                cohort.actors.target.copy_(cohort.actors.online.detach())
        history = [self._update() for _ in range(count)]
        losses = defaultdict(list)
        for cohort, by_update in zip(self.cohorts, zip(*history, strict=True), strict=True):
            means = torch.stack(by_update).mean(dim=0)
            if not (means.sum() + cohort.actors.online.sum()).isfinite():
                raise RunError(
                    f"a loss turned NaN or infinite by update {self.updates:,}; "
                    "try a lower lr, and check the env's rewards and observations"
                )
            for policy, seat_losses in zip(cohort.seat_policies, means.T, strict=True):
                losses[policy].append(seat_losses)
        for cohort in self.cohorts:
            for policy, place in cohort.places.items():
                actors[policy].copy_(cohort.actors.online.detach()[place])
        return {policy: torch.stack(seats).mean(dim=0) for policy, seats in losses.items()}

    def _update(self) -> list[Tensor]:
        """One update of every learning seat, on one shared minibatch."""
        size = self._recipe.train_batch_size
        keys = episode_keys(self._seed, _FIRST_SAMPLE + self.updates * size, size)
        batch = torch.from_numpy(self.replay.sample(keys)).to(self._device)
        own_next = [cohort.write_next_actions(batch, keys) for cohort in self.cohorts]
        self.updates += 1
        return [
            cohort.update(batch, own, keys, self.replay.added)
            for cohort, own in zip(self.cohorts, own_next, strict=True)
        ]

    def get_state(self) -> dict[str, Any]:
        """All but the buffer. The seed and the count of updates are the whole random state."""
        state: dict[str, Any] = {"updates": self.updates, "seed": self._seed}
        for index, cohort in enumerate(self.cohorts):
            state[f"actors_{index}"] = cohort.actors.get_state()
            state[f"critics_{index}"] = cohort.critics.get_state()
        return state

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.updates, self._seed = int(state["updates"]), int(state["seed"])
        for index, cohort in enumerate(self.cohorts):
            cohort.actors.set_state(state[f"actors_{index}"])
            cohort.critics.set_state(state[f"critics_{index}"])
