"""The RLlib Learners, which own an algorithm's critics, optimizers and buffer."""

import secrets
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from ray.rllib.core import ALL_MODULES, COMPONENT_OPTIMIZER
from ray.rllib.core.learner.torch.torch_learner import TorchLearner
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.utils.metrics import WEIGHTS_SEQ_NO

from predprey_env.base.errors import InputError
from predprey_env.base.machine import require_memory, usable_cores
from predprey_env.learning.actors import LearningActor, Place
from predprey_env.learning.core import Core
from predprey_env.learning.maddpg import MADDPGCore
from predprey_env.learning.mappo import MAPPOCore
from predprey_env.learning.module_stack import trainable
from predprey_env.rllib.envs import Envs
from predprey_env.rllib.mapping import EARLY_EPISODES, Roster
from predprey_env.rllib.modules import ActorModule, FixedModule
from predprey_env.rllib.user_modules import require_feed_forward, user_actor
from predprey_env.rollout.trajectory import Trajectory, join

COMPONENT_REPLAY = "replay"


class RoundLearner(TorchLearner):
    core_class: ClassVar[type[Core[Any]]]

    def configure_optimizers(self) -> None:
        """RLlib calls this once the modules exist. What cannot work is refused now."""
        self._envs = Envs(self.config)
        self._envs.close()
        self._actors: dict[str, LearningActor] = {}
        for name, module in self.module.items():
            if not isinstance(module, FixedModule):
                require_feed_forward(module, name)
        if self.learning():
            _ = self.core

    def configure_optimizers_for_module(self, module_id: str, config: Any = None) -> None:
        """An added module gets its optimizer when it first takes a seat."""

    @cached_property
    def core(self) -> Core[Any]:
        config, seats, task = self.config, self._envs.seats, self._envs.task
        recipe, round_steps = config.recipe(), config.episodes_per_round
        require_memory(*recipe.memory_need(seats, round_steps * (task.max_cycles if task else 1)))
        seed = secrets.randbits(63) if config.seed is None else config.whole_seed
        threads = min(config.num_threads or usable_cores(), recipe.most_threads(len(seats)))
        return self.core_class(seats, recipe, seed, threads, self._device)

    @property
    def _has_core(self) -> bool:
        return "core" in vars(self)

    def learning(self) -> dict[str, LearningActor]:
        """The actors that may learn now."""
        listed, found = self.config.policies_to_train, {}
        for name, module in self.module.items():
            if name not in self._actors and not self._can_learn(module):
                if listed is not None and not callable(listed) and name in listed:
                    raise InputError(f"{name!r} is in policies_to_train, but has nothing to learn")
            elif self.should_module_be_updated(name):
                if name not in self._actors:
                    self._refuse_sharing(name, module)
                    self._actors[name] = (
                        module.learning_actor()
                        if isinstance(module, ActorModule)
                        else user_actor(module, name, self.config.recipe())
                    )
                found[name] = self._actors[name]
        return found

    def _refuse_sharing(self, name: str, module: Any) -> None:
        """Each actor has an optimizer of its own, and one would overwrite the other's steps."""
        for other in self._actors:
            if set(module.parameters()) & set(self.module[other].parameters()):
                raise InputError(f"{name!r} and {other!r} share parameters; give them one id")

    @staticmethod
    def _can_learn(module: Any) -> bool:
        return isinstance(module, TorchRLModule) and bool(trainable(module))

    def places(self) -> list[Place]:
        """Where policies have learned so far."""
        return [place for place in self.core.places if place.policy] if self._has_core else []

    def learn(
        self, trajectories: Sequence[Trajectory], roster: Roster, progress: float
    ) -> dict[str, dict[str, float]]:
        """Learn from a round. Returns each policy's losses, and the counts of all."""
        core, actors = self.core, self.learning()
        held = {Place(seat, name): when for seat, name, when in roster.parts() if name in actors}
        before = core.updates, core.samples
        losses = core.learn(join(trajectories), held, actors, progress) if held else {}
        self._weights_seq_no += 1
        counts = {"updates": core.updates - before[0], "samples": core.samples - before[1]}
        return {**losses, ALL_MODULES: dict(counts)}

    def remove_module(self, module_id: str, **kwargs: Any) -> Any:
        self._module_optimizers[module_id] = []  # RLlib expects an entry to delete.
        self._actors.pop(module_id, None)
        if self._has_core:
            self.core.forget(module_id)
        return super().remove_module(module_id, **kwargs)

    def compute_loss_for_module(self, **kwargs: Any) -> Any:
        raise NotImplementedError("the losses span all modules; see predprey_env.learning")

    def set_state(self, state: Mapping[str, Any]) -> None:
        # Without their sequence number, older weights are taken too, as the rest of the state is.
        ignored = {WEIGHTS_SEQ_NO}
        if COMPONENT_OPTIMIZER in state:  # In a restore, the config says who learns.
            ignored.add("should_module_be_updated")
        super().set_state({key: value for key, value in state.items() if key not in ignored})

    def _get_optimizer_state(self) -> dict[str, Any]:
        return self.core.get_state() if self._has_core else {}

    def _set_optimizer_state(self, state: Mapping[str, Any]) -> None:
        if state:
            self.core.set_state(state)


class MADDPGLearner(RoundLearner):
    core_class = MADDPGCore
    core: MADDPGCore

    def get_state(
        self,
        components: Any = None,
        *,
        not_components: Any = None,
        copy_replay: bool = True,
        **kwargs: Any,
    ) -> dict[str, Any]:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if self._has_core and self._check_component(COMPONENT_REPLAY, components, not_components):
            replay = self.core.replay
            rows = replay.rows.copy() if copy_replay else replay.rows
            state[COMPONENT_REPLAY] = {"rows": rows, "added": replay.added}
        return dict(state)

    def set_state(self, state: Mapping[str, Any]) -> None:
        if saved := state.get(COMPONENT_REPLAY):
            self.core.replay.restore(saved["rows"], int(saved["added"]))
        super().set_state(state)

    def _set_optimizer_state(self, state: Mapping[str, Any]) -> None:
        if "actors_0" in state:
            self._upgrade(state)
        else:
            super()._set_optimizer_state(state)

    def _upgrade(self, state: Mapping[str, Any]) -> None:
        """0.1.0 stored whole cohorts by number, and found their seats by trying the mapping."""
        core, actors, recipe = self.core, self.learning(), self.core.recipe
        mapping = self.config.policy_mapping_fn
        roster = Roster.ask(mapping, self._envs.agents, EARLY_EPISODES, self.module.keys())
        steps, warm_up = core.replay.added, recipe.num_steps_sampled_before_learning_starts
        spent = steps - max(0, steps - warm_up) % recipe.steps_per_update
        nobody = np.empty(0)
        counts = {"steps": steps, "spent_steps": spent, "seats": nobody, "policies": nobody}
        core.set_state({**state, **counts})
        core.seat([Place(s, name) for s, name, _ in roster.parts() if name in actors], actors)
        for index, cohort in enumerate(core.cohorts):
            for kind, networks in ("actors", cohort.actors), ("critics", cohort.critics[0]):
                saved = state.get(f"{kind}_{index}")
                if saved is None or saved["tensors"].shape != networks.state.shape:
                    raise InputError("the checkpoint's learning seats are not this config's")
                networks.state.copy_(torch.tensor(saved["tensors"][[0, 2, 3, 1]]))
                networks.steps[:] = saved["steps"]


class MAPPOLearner(RoundLearner):
    core_class = MAPPOCore
