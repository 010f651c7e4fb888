"""The RLlib Learner that owns MADDPG's critics, buffer and updates."""

import secrets
from collections.abc import Mapping
from typing import Any

from ray.rllib.core import ALL_MODULES
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.utils.metrics import WEIGHTS_SEQ_NO

from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory, usable_cores
from predprey_env.learning.memory import memory_need
from predprey_env.learning.transitions import Layout
from predprey_env.learning.updater import Updater
from predprey_env.rllib.arena import Arena
from predprey_env.rllib.mapping import candidates
from predprey_env.rllib.modules import ActorModule

COMPONENT_REPLAY = "replay"


class MADDPGLearner(TorchLearner):
    def configure_optimizers(self) -> None:
        """Stack the seats that learn. RLlib calls this once the modules exist."""
        config, arena = self.config, Arena(self.config)
        arena.close()
        # The learning policy of each agent that has one.
        self.learners: dict[str, str] = {}
        for agent, policies in zip(arena.agents, candidates(config, arena.agents), strict=True):
            learning = [policy for policy in policies if self._learns(policy)]
            if len(learning) > 1:
                raise InputError(f"{agent} is mapped to several learning policies: {learning}")
            if learning:
                self.learners[agent] = learning[0]
        self._updater = None
        if self.learners:
            layout, length = Layout(arena.seats), arena.task.max_cycles if arena.task else 1
            require_memory(
                *memory_need(layout, config.recipe(), config.episodes_per_round * length)
            )
            self._updater = Updater(
                layout,
                {arena.agents.index(agent): policy for agent, policy in self.learners.items()},
                {policy: self.module[policy].spec for policy in self.learners.values()},
                config.recipe(),
                secrets.randbits(63) if config.seed is None else config.seed,
                min(config.num_threads or usable_cores(), len(self.learners)),
                self._device,
            )

    def _learns(self, policy: str) -> bool:
        can_learn = isinstance(self.module[policy], ActorModule)
        listed = self.config.policies_to_train
        if not can_learn and listed is not None and not callable(listed) and policy in listed:
            raise InputError(f"{policy!r} is in policies_to_train, but is not a MADDPG actor")
        return can_learn and self.should_module_be_updated(policy)

    def update(self, *args: Any, training_data: Any, **kwargs: Any) -> dict[str, Any]:
        """Store the batches' steps, and make the updates that are then due."""
        updater = self._updater
        assert updater is not None
        for batch in training_data.batches[0]:
            updater.replay.add(batch.rows)
        before = updater.updates
        losses = updater.catch_up(
            {p: self.module[p].weights.detach() for p in self.learners.values()}
        )
        self._weights_seq_no += 1
        results: dict[str, Any] = {policy: pair.tolist() for policy, pair in losses.items()}
        return results | {ALL_MODULES: updater.updates - before}

    def compute_loss_for_module(self, **kwargs: Any) -> Any:
        raise NotImplementedError("MADDPG's losses span all modules; see maddpg/losses.py")

    def get_state(
        self,
        components: Any = None,
        *,
        not_components: Any = None,
        copy_replay: bool = True,
        **kwargs: Any,
    ) -> dict[str, Any]:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if self._updater and self._check_component(COMPONENT_REPLAY, components, not_components):
            replay = self._updater.replay
            rows = replay.rows.copy() if copy_replay else replay.rows
            state[COMPONENT_REPLAY] = {"rows": rows, "added": replay.added}
        return dict(state)

    def set_state(self, state: Mapping[str, Any]) -> None:
        # Without their sequence number, older weights are taken too, as the rest of the state is.
        ignored = (WEIGHTS_SEQ_NO, "should_module_be_updated")
        super().set_state({key: value for key, value in state.items() if key not in ignored})
        if self._updater and COMPONENT_REPLAY in state:
            saved = state[COMPONENT_REPLAY]
            self._updater.replay.restore(saved["rows"], int(saved["added"]))

    def _get_optimizer_state(self) -> dict[str, Any]:
        return self._updater.get_state() if self._updater else {}

    def _set_optimizer_state(self, state: Mapping[str, Any]) -> None:
        if self._updater and state:
            self._updater.set_state(state)
