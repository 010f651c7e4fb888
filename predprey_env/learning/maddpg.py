"""MADDPG (Lowe et al. 2017, section 4.1), and with three options MATD3 (Ackermann et al. 2019).

Every place has a critic of its own, on all seats' observations and actions. Places that share a
policy share its actor. The losses take (member, sample) and give (member,).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from predprey_env.learning.actors import Actors, Place
from predprey_env.learning.core import Core, Held
from predprey_env.learning.critics import critic_loss
from predprey_env.learning.networks import Networks
from predprey_env.learning.recipe import MADDPGRecipe, rate_at
from predprey_env.learning.replay import Replay
from predprey_env.learning.samples import Noise
from predprey_env.learning.transitions import Layout
from predprey_env.rollout.trajectory import Trajectory


def td_target(rewards: Tensor, continues: Tensor, next_values: Tensor, gamma: float) -> Tensor:
    """y = r + γ Q′(o′, a′). Termination zeroes `continues`; truncation does not."""
    return torch.addcmul(rewards, continues, next_values, value=gamma)


def actor_loss(values: Tensor, logits: Tensor, weights: Tensor, logit_penalty: float) -> Tensor:
    """−Q(o, a with the seat's own action from its actor), plus a pull on its outputs."""
    squares = (logits * logits).sum(dim=1)
    costs = torch.sub(values, squares, alpha=logit_penalty / logits.shape[1])
    return -(weights * costs).mean(dim=-1)


@dataclass(frozen=True)
class _Cohort:
    actors: Actors
    critics: list[Networks]  # Two with `twin_q`.
    # Which of its seat's learners each member is, as the buffer's rows mark it.
    mark: int
    # The first of its draws of noise: two for its actors, and two more beyond all seats' first two.
    draw: int
    next_action_rows: Tensor
    # The rows of the members' rewards, then of `learning`, then of `continues`.
    outcome_rows: Tensor


class MADDPGCore(Core[MADDPGRecipe]):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.layout = Layout(self.seats, self.recipe.n_step, self.recipe.gamma)
        self.replay = Replay(self.recipe.replay_capacity, self.layout.width, self.device)
        # The env steps so far, and those among them that have already earned an update.
        self.steps = self.spent_steps = 0

    def _mark(self, place: Place) -> int:
        return 1 + [each for each in self.places if each.seat == place.seat].index(place)

    def build(self, places: Sequence[Place]) -> None:
        self.cohorts = [
            self._new_cohort(members, mark)
            for alike in self.alike(places)
            for mark in sorted(set(map(self._mark, alike)))
            if (members := [place for place in alike if self._mark(place) == mark])
        ]

    def _new_cohort(self, places: Sequence[Place], mark: int) -> _Cohort:
        layout, seats = self.layout, [place.seat for place in places]
        critics = [
            self.new_critics([f"{twin}:{place.name}" for place in places], seats, with_actions=True)
            for twin in range(1 + self.recipe.twin_q)
        ]
        next_actions = np.concatenate([layout.next.start + layout.action[seat] for seat in seats])
        parts = (layout.rewards, layout.learning, layout.continues)
        outcomes = [part.start + seat for part in parts for seat in seats]
        rows = (torch.tensor(each, device=self.device) for each in (next_actions, outcomes))
        return _Cohort(self.new_actors(places), critics, mark, 2 * seats[0], *rows)

    def update(self, trajectory: Trajectory, held: Held, progress: float) -> None:
        """Store the round's steps, and make the updates that they have earned."""
        recipe, marks = self.recipe, np.zeros(trajectory.rewards.shape[1:], np.int64)
        for place, worlds in held.items():
            marks[place.seat, worlds] = self._mark(place)
        self.replay.add(rows := self.layout.rows(trajectory, marks))
        self.steps += len(rows)
        self.spent_steps = max(
            self.spent_steps, min(self.steps, recipe.num_steps_sampled_before_learning_starts)
        )
        while self.spent_steps + recipe.steps_per_update <= self.steps:
            self.spent_steps += recipe.steps_per_update
            self.update_once()

    def update_once(self) -> None:
        """One update of every cohort, on one shared minibatch."""
        noise = Noise(self.seed, self.updates, self.recipe.train_batch_size)
        batch = self.replay.sample(noise.keys)
        self.updates += 1
        self.samples += self.recipe.train_batch_size
        outcomes = [self._outcomes(cohort, batch) for cohort in self.cohorts]
        own_next = [
            self.write_next_actions(cohort, batch, weights * continues.sign(), noise)
            for cohort, (_, weights, continues) in zip(self.cohorts, outcomes, strict=True)
        ]
        for cohort, outcome, own in zip(self.cohorts, outcomes, own_next, strict=True):
            self._step_critics(cohort, batch, own, *outcome)
            if self.updates % self.recipe.policy_delay == 0:
                self._step_actors(cohort, batch[self.layout.now], outcome[1], noise)
                for networks in (cohort.actors, *cohort.critics):
                    networks.move_target(self.recipe.tau)

    def _outcomes(self, cohort: _Cohort, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The rewards, 1 where the member itself acted, and the discount on its future."""
        rewards, marks, continues = batch.index_select(0, cohort.outcome_rows).chunk(3)
        return rewards, marks.eq_(cohort.mark), continues

    def write_next_actions(
        self, cohort: _Cohort, batch: Tensor, where: Tensor, noise: Noise
    ) -> Tensor | None:
        """Put the target actors' actions into the batch. Elsewhere, the recorded ones stay.

        If `target_noise` blurred them, returns them sharp: a seat is unsure only of the others.
        """
        recipe, head, later = self.recipe, cohort.actors.head, cohort.draw + 2 * len(self.seats)
        actions = self._act(cohort, cohort.actors.target(batch[self.layout.next]), noise, 0)
        if recipe.target_smoothing:
            limit = recipe.target_smoothing_clip / recipe.target_smoothing
            jitter = noise.normal_like(actions, later + 1).clamp_(-limit, limit)
            actions = head.blur(actions, jitter, recipe.target_smoothing)
        sharp = None
        if recipe.target_noise:
            sharp = actions
            actions = head.blur(sharp, noise.normal_like(sharp, later), recipe.target_noise)
        stored = batch.index_select(0, cohort.next_action_rows).view_as(actions)
        stored.lerp_(actions, where.unsqueeze(1))
        batch.index_copy_(0, cohort.next_action_rows, stored.flatten(0, 1))
        return sharp

    def _act(self, cohort: _Cohort, outputs: Tensor, noise: Noise, draw: int) -> Tensor:
        """Logits are sampled, as in the paper. A Gaussian actor is judged by its mean."""
        head = cohort.actors.head
        gumbels = noise.gumbel_like(outputs, cohort.draw + draw) if head.has_logits else None
        return head.action(outputs, gumbels)

    def _step_critics(
        self,
        cohort: _Cohort,
        batch: Tensor,
        own_next: Tensor | None,
        rewards: Tensor,
        weights: Tensor,
        continues: Tensor,
    ) -> None:
        now, then = batch[self.layout.now], batch[self.layout.next]
        next_values = reduce(torch.minimum, [q.target(then, own_next) for q in cohort.critics])
        targets = td_target(rewards, continues, next_values.squeeze(1), self.recipe.gamma)
        for critics in cohort.critics:
            losses = critic_loss(critics(now).squeeze(1), targets, weights)
            critics.descend(losses, rate_at(self.recipe.lr, self.steps))
            self.log("critic_loss", cohort.actors.policies, losses)

    def _step_actors(self, cohort: _Cohort, now: Tensor, weights: Tensor, noise: Noise) -> None:
        recipe, outputs = self.recipe, cohort.actors(now)
        values = cohort.critics[0].held(now, self._act(cohort, outputs, noise, 1)).squeeze(1)
        if recipe.start_anchor and (drift := cohort.actors.drift(now, outputs)) is not None:
            # As in TD3+BC (Fujimoto and Gu 2021), the pull is relative to the size of the values.
            scale = values.detach().abs().mean(dim=1, keepdim=True)
            values = values - recipe.start_anchor * scale * drift
        losses = actor_loss(values, outputs, weights, recipe.logit_penalty)
        cohort.actors.descend(losses, rate_at(recipe.actor_lr or recipe.lr, self.steps))
        self.log("actor_loss", cohort.actors.policies, losses)

    def get_state(self) -> dict[str, Any]:
        """All but the buffer."""
        return super().get_state() | {"steps": self.steps, "spent_steps": self.spent_steps}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self.steps, self.spent_steps = int(state["steps"]), int(state["spent_steps"])
