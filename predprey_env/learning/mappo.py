"""MAPPO (Yu et al. 2022): PPO (Schulman et al. 2017) with critics that see every observation.

With `centralized_critic` off, each seat's critic sees only its own, which is IPPO.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from predprey_env.learning.actors import Actors, Place
from predprey_env.learning.core import Core, Held
from predprey_env.learning.critics import critic_loss
from predprey_env.learning.recipe import MAPPORecipe, Rate, rate_at
from predprey_env.learning.samples import Dealer
from predprey_env.policies.policy import Floats
from predprey_env.rollout.trajectory import Trajectory, observation_rows

Mask = NDArray[np.bool_]

# How much of the returns' running mean and square outlasts a round.
_SCALE_MEMORY = 0.95


def advantages(
    rewards: Floats, values: Floats, acting: Mask, terminated: Mask, gamma: float, lambda_: float
) -> Floats:
    """GAE (Schulman et al. 2016, eq. 16), with steps first. `values` and `acting` have one more.

    An agent's last value is its future if it was truncated, and nothing if it `terminated`.
    """
    future = values[1:] * (acting[1:] | ~terminated)
    found = (rewards + np.float32(gamma) * future - values[:-1]) * acting[:-1]
    for step in range(len(found) - 2, -1, -1):
        found[step] += np.float32(gamma * lambda_) * found[step + 1]
    return found


def clipped_loss(ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """−L^CLIP (Schulman et al. 2017, eq. 7), from (member, sample) to (member,).

    min(r A, clip(r) A) is min(r A, A + ε |A|). As a ReLU, its gradient takes a fifth of the time.
    """
    most = torch.add(advantages, advantages.abs(), alpha=clip)
    return (torch.addcmul(most, ratios, advantages, value=-1).relu() - most).mean(dim=-1)


def _moments(values: Floats, where: Mask) -> tuple[float, float]:
    """The mean and the mean square of the values that count."""
    counted = values if where.all() else values[where]
    return (counted.mean(), np.square(counted).mean()) if counted.size else (0.0, 0.0)


class MAPPOCore(Core[MAPPORecipe]):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.steps = 0
        # For each seat, fading sums of the returns' mean, of their mean square, and of 1.
        self._return_sums = np.zeros((len(self.seats), 3))
        self._dealer = Dealer()

    def build(self, places: Sequence[Place]) -> None:
        self._cohorts = [(cohort, self.new_actors(cohort)) for cohort in self.alike(places)]
        self._places = places
        if self.recipe.centralized_critic and self.recipe.critic is None:
            # All would see the same, so one network has an output for each seat.
            self._valued = list(range(len(self.seats)))
            self._critics = self.new_critics(["joint"], [0], False, outputs=len(self.seats))
        else:
            self._valued = sorted({place.seat for place in places})
            self._critics = self.new_critics(list(map(str, self._valued)), self._valued, False)

    def update(self, trajectory: Trajectory, held: Held, progress: float) -> None:
        recipe, acting = self.recipe, trajectory.acting
        self.steps += int(acting.any(axis=1).sum())
        nowhere = np.zeros(acting.shape[-1], np.bool_)
        masks = {p: acting[:-1, p.seat] & held.get(p, nowhere) for p in self._places}
        usable = np.flatnonzero(np.any(list(masks.values()), axis=0))
        if not len(usable):
            return
        table, sizes = self._tabulate(trajectory, acting, masks)
        critic_rate = self._rate(recipe.lr, progress)
        actor_rate = self._rate(recipe.actor_lr or recipe.lr, progress)
        for _ in range(recipe.num_epochs):
            dealt = self._dealer.deal(table, usable, recipe.minibatch_size, self.seed, self.updates)
            for batch in dealt.to(self.device):
                observations, targets, weights, *rest = batch.split(sizes)
                self._step_critics(observations, targets, weights, critic_rate)
                for index, (_, actors) in enumerate(self._cohorts):
                    self._step_actors(actors, observations, actor_rate, *rest[4 * index :][:4])
                self.updates += 1
                self.samples += batch.shape[1]

    def _rate(self, rate: Rate, progress: float) -> float:
        is_annealed = self.recipe.anneal_lr and isinstance(rate, float)
        return rate_at(rate, self.steps) * (1 - progress if is_annealed else 1)

    def _step_critics(self, seen: Tensor, targets: Tensor, weights: Tensor, rate: float) -> None:
        losses = critic_loss(self._critics(seen).flatten(0, 1), targets, weights)
        self._critics.descend(losses, rate)
        by_place = losses.detach()[[self._valued.index(place.seat) for place in self._places]]
        self.log("critic_loss", [place.policy for place in self._places], by_place)

    def _step_actors(
        self,
        actors: Actors,
        seen: Tensor,
        rate: float,
        draws: Tensor,
        old_log_p: Tensor,
        gains: Tensor,
        weights: Tensor,
    ) -> None:
        """`gains` are the advantages, with the weights already in them."""
        outputs = actors(seen)
        log_p, entropy = actors.head.odds(outputs, draws.unflatten(0, (len(gains), -1)))
        ratios = (log_p - old_log_p).exp()
        losses = clipped_loss(ratios, gains, self.recipe.clip_param)
        entropy = (weights * entropy).mean(dim=-1)
        total = torch.sub(losses, entropy, alpha=self.recipe.entropy_coeff)
        # What suits an actor while it explores can ruin one that plays without noise.
        if self.recipe.start_anchor and (drift := actors.drift(seen, outputs)) is not None:
            total = total + self.recipe.start_anchor * (weights * drift).mean(dim=-1)
        actors.descend(total, rate)
        self.log("actor_loss", actors.policies, losses)
        self.log("entropy", actors.policies, entropy)

    def _tabulate(
        self, trajectory: Trajectory, acting: Mask, masks: Mapping[Place, Mask]
    ) -> tuple[Floats, list[int]]:
        """All that the updates read, as (feature, sample), and the heights of its parts."""
        seen = self._observations(trajectory, acting)
        valued, recipe = self._valued, self.recipe
        outputs = self._critics.held(torch.from_numpy(seen).flatten(1).to(self.device))
        scaled = outputs.cpu().numpy().reshape(len(valued), *seen.shape[1:]).swapaxes(0, 1)
        mean, deviation = self._return_scale()
        values = mean + deviation * scaled
        found = advantages(
            trajectory.rewards[:, valued], values, acting[:, valued],
            trajectory.spans.terminated[valued], recipe.gamma, recipe.lambda_,
        )  # fmt: skip
        returns, counted = (
            found + values[:-1],
            np.zeros((len(valued), *found[:, 0].shape), np.bool_),
        )
        for place, mask in masks.items():
            counted[valued.index(place.seat)] |= mask
        for row, seat in enumerate(valued):
            if counted[row].any():
                self._return_sums[seat] *= _SCALE_MEMORY
                self._return_sums[seat] += (*_moments(returns[:, row], counted[row]), 1)
        mean, deviation = self._return_scale()
        parts = [seen[:, :-1], ((returns - mean) / deviation).swapaxes(0, 1), counted]
        for cohort, actors in self._cohorts:
            members = [
                self._tabulate_place(
                    trajectory.extras.get(place.name), actors, found[:, valued.index(place.seat)],
                    masks[place],
                )
                for place in cohort
            ]  # fmt: skip
            parts += map(np.concatenate, zip(*members, strict=True))
        table = np.concatenate(parts, dtype=np.float32)
        return table.reshape(len(table), -1), list(map(len, parts))

    def _observations(self, trajectory: Trajectory, acting: Mask) -> Floats:
        """(row, step, world), with zeros for an agent before it joins and after its last."""
        seen = trajectory.observations.swapaxes(0, 1).copy()
        if not acting[:-1].all():
            present = acting | np.roll(acting, 1, axis=0)
            for seat, rows in enumerate(observation_rows(self.seats)):
                seen[rows] *= present[:, seat]
        return seen

    def _return_scale(self) -> Floats:
        """The mean and deviation, as (seat, 1), that turn critics' outputs into returns."""
        mean, square, weight = self._return_sums[self._valued].T
        mean, square = (total / np.maximum(weight, 1) for total in (mean, square))
        deviation = np.sqrt(np.maximum(square - mean * mean, 1e-4))
        return np.array([mean, np.where(weight, deviation, 1)], np.float32)[..., None]

    def _tabulate_place(
        self, trace: Floats | None, actors: Actors, found: Floats, mask: Mask
    ) -> list[Floats]:
        """Its draws, their log-probabilities, its advantages and weights, as (row, step, world)."""
        outputs, draws = actors.head.widths
        if trace is None:  # It has sat out this round.
            trace = np.zeros((len(found) + 1, outputs + draws, found.shape[1]), np.float32)
        # A step's decision is in the trace beside the observation that it led to.
        decided = torch.from_numpy(trace[1:]).split([outputs, draws], dim=1)
        log_p = actors.head.odds(*decided)[0].numpy()
        mean, square = _moments(found, mask)
        weights = mask.astype(np.float32) * (mask.size / max(1, int(mask.sum())))
        gains = (found - mean) * np.float32(1 / np.sqrt(max(square - mean * mean, 0) + 1e-12))
        return [
            trace[1:, outputs:].swapaxes(0, 1),
            log_p[None],
            (gains * weights)[None],
            weights[None],
        ]

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"steps": self.steps, "return_sums": self._return_sums.copy()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.steps, self._return_sums = int(state["steps"]), np.array(state["return_sums"])
