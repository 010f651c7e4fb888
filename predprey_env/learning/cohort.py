"""The learning seats whose actors have one shape, and so can be updated as one stack."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from predprey_env.learning import losses
from predprey_env.learning.heads import ActionHead
from predprey_env.learning.recipe import Recipe, rate_at
from predprey_env.learning.stack import Stack
from predprey_env.learning.transitions import Layout
from predprey_env.learning.weights import Weights
from predprey_env.policies.actor import ActorSpec
from predprey_env.policies.policy import Keys


class Cohort:
    """Every seat has a critic of its own. Seats that share a policy share its actor."""

    def __init__(
        self,
        layout: Layout,
        policy_of_seat: Mapping[int, str],
        spec: ActorSpec,
        recipe: Recipe,
        generator: np.random.Generator,
        device: torch.device,
    ) -> None:
        seats = list(policy_of_seat)
        self.seat_policies = list(policy_of_seat.values())
        self._layout, self._recipe = layout, recipe
        self._head = ActionHead(spec, layout.seats[seats[0]].action_space, device)
        self._first_draw = 2 * seats[0]

        self._actor = Stack([layout.observation[seat] for seat in seats], spec.widths[1:])
        if recipe.centralized_critic:
            views = [np.arange(layout.now.stop)] * len(seats)
        else:
            views = [np.r_[layout.observation[seat], layout.action[seat]] for seat in seats]
        own_first = [
            view.tolist().index(layout.action[seat][0])
            for view, seat in zip(views, seats, strict=True)
        ]
        self._critic = Stack(views, [*recipe.hidden_widths, 1], own_first)

        policies = list(dict.fromkeys(self.seat_policies))
        # Each policy's row of the actors' parameters, and its own columns there.
        self.places = {
            policy: (row, self._actor.unpadded(self.seat_policies.index(policy)).to(device))
            for row, policy in enumerate(policies)
        }
        actors = torch.zeros((len(policies), self._actor.shape[1]), device=device)
        critics = self._critic.initial_parameters(generator).to(device)
        self.actors = Weights(actors, self._actor.widths.tolist(), recipe)
        self.critics = Weights(critics, self._critic.widths.tolist(), recipe)

        def indices(values: object) -> Tensor:
            return torch.tensor(np.array(values), device=device)

        self._seat_rows = indices([policies.index(policy) for policy in self.seat_policies])
        self._next_action_rows = indices([layout.next.start + layout.action[s] for s in seats])
        self._outcome_rows = indices(
            [
                part.start + np.array(seats)
                for part in (layout.rewards, layout.learning, layout.continues)
            ]
        )

    def _logits(self, actors: Tensor, joint: Tensor) -> Tensor:
        shared = len(actors) < len(self.seat_policies)
        return self._actor(actors.index_select(0, self._seat_rows) if shared else actors, joint)

    def write_next_actions(self, batch: Tensor, keys: Keys) -> Tensor | None:
        """Put the target actors' actions into the batch, wherever these seats go on learning.

        If `target_noise` blurred them, returns them sharp: a seat is unsure only of the others.
        """
        logits = self._logits(self.actors.target, batch[self._layout.next])
        rows = self._next_action_rows.view(-1)
        actions = self._head(logits, keys, self._first_draw)
        sharp = None
        if self._recipe.target_noise:
            # Each seat has two draws for its head, and this one comes after all of those.
            sharp, draw = actions, self._first_draw + 2 * len(self._layout.seats)
            actions = self._head.blur(sharp, self._recipe.target_noise, keys, draw)
        stored = batch.index_select(0, rows).view_as(actions)
        continues = batch.index_select(0, self._outcome_rows[2]).unsqueeze(1).sign_()
        batch.index_copy_(0, rows, stored.lerp_(actions, continues).flatten(0, 1))
        return sharp

    def update(self, batch: Tensor, own_next: Tensor | None, keys: Keys, env_steps: int) -> Tensor:
        """Step the critics, then the actors. Returns (critic's loss, actor's loss) by seat."""
        recipe, now, then = self._recipe, batch[self._layout.now], batch[self._layout.next]
        outcomes = batch.index_select(0, self._outcome_rows.view(-1))
        rewards, learning, continues = outcomes.chunk(3)

        next_values = self._critic(self.critics.target, then, own_next).squeeze(1)
        targets = losses.td_target(rewards, continues, next_values, recipe.gamma)
        values = self._critic(self.critics.online, now).squeeze(1)
        critic_loss = losses.critic_loss(values, targets, learning)
        self.critics.descend(critic_loss, rate_at(recipe.lr, env_steps))

        logits = self._logits(self.actors.online, now)
        actions = self._head(logits, keys, self._first_draw + 1)
        values = self._critic(self.critics.online.detach(), now, actions).squeeze(1)
        actor_loss = losses.actor_loss(values, logits, learning, recipe.logit_penalty)
        self.actors.descend(actor_loss, rate_at(recipe.actor_lr or recipe.lr, env_steps))
        return torch.stack([critic_loss.detach(), actor_loss.detach()])
