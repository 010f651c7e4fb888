"""MADDPG's AlgorithmConfig."""

import zlib
from typing import Any, Self

from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils import force_list

from predprey_env.base.errors import InputError
from predprey_env.base.settings import Count, Flag, Seed, Settings, Whole
from predprey_env.learning.recipe import Recipe
from predprey_env.policies.scripted import SCRIPTED
from predprey_env.rllib.learner import MADDPGLearner
from predprey_env.rllib.mapping import own_policy
from predprey_env.rllib.modules import ACTOR_OPTIONS, ActorModule, fixed_modules
from predprey_env.rllib.runner import BatchedEnvRunner

_EPISODE_HOOKS = (
    "on_environment_created", "on_episode_created", "on_episode_start", "on_episode_step",
    "on_episode_end", "on_sample_end",
)  # fmt: skip


class _Running(Settings):
    """The options of `training()` that are not part of a recipe."""

    max_episodes: Count | None = None
    max_episode_steps: Count = 10_000
    num_threads: Count | None = None
    fixed_opponents_interval: Whole = 25
    deterministic_evaluation: Flag | None = None
    seed: Seed | None = None


class MADDPGConfig(AlgorithmConfig):
    """The defaults are the paper's recipe. docs/rllib.md lists the options."""

    def __init__(self, algo_class: Any = None) -> None:
        from predprey_env.rllib.algorithm import MADDPG, play_evaluation

        super().__init__(algo_class=algo_class or MADDPG)
        for name, default in (*Recipe(), *_Running()):
            setattr(self, name, default)
        self.env_runner_cls = BatchedEnvRunner
        self.num_envs_per_env_runner = 40
        self.batch_mode = "complete_episodes"
        self.min_sample_timesteps_per_iteration = 10_000
        self.policy_mapping_fn = own_policy
        self.custom_evaluation_function = play_evaluation
        self.normalize_actions = False
        # RLlib's defaults would wait half an hour for a lost runner, and retry a hundred times.
        self.env_runner_restore_timeout_s = 120.0
        self.delay_between_env_runner_restarts_s = 1.0
        self.num_consecutive_env_runner_failures_tolerance = 3
        # The runners have no connector state to merge.
        self._dont_auto_sync_env_runner_states = True

    def training(self, **options: Any) -> Self:
        """Set any of RLlib's training options, or of MADDPG's."""
        ours = (Recipe.model_fields | _Running.model_fields).keys() & options.keys()
        for name in ours:
            setattr(self, name, options.pop(name))
        super().training(**options)
        return self

    @property
    def episodes_per_round(self) -> int:
        return int(self.num_envs_per_env_runner * max(1, self.num_env_runners))

    def recipe(self) -> Recipe:
        values = {name: getattr(self, name) for name in Recipe.model_fields}
        return Recipe.parse(values | {"train_batch_size": self.train_batch_size_per_learner})

    def validate(self) -> None:
        _Running.parse({name: getattr(self, name) for name in _Running.model_fields})
        self.recipe()
        unsupported = {
            "num_learners > 1, since its updates are not averaged": self.num_learners > 1,
            "the old API stack": not self.enable_rl_module_and_learner,
            "create_local_env_runner=False": not self.create_local_env_runner,
            "evaluation_parallel_to_training": self.evaluation_parallel_to_training,
            "an evaluation_duration in timesteps": self.evaluation_duration_unit != "episodes",
            "connectors; wrap the env instead": any(
                [
                    self._env_to_module_connector,
                    self._module_to_env_connector,
                    self._learner_connector,
                ]
            ),
            "model_config; use training(hidden_widths=...)": bool(self._model_config),
            "clip_rewards; wrap the env instead": bool(self.clip_rewards),
            "per-module overrides": bool(self.algorithm_config_overrides_per_module),
            **{
                f"the {hook} callback; wrap the env instead": self._uses(hook)
                for hook in _EPISODE_HOOKS
            },
        }
        for feature, is_used in unsupported.items():
            if is_used:
                raise InputError(f"MADDPG does not support {feature}")
        super().validate()

    def _uses(self, hook: str) -> bool:
        classes = [each for each in force_list(self.callbacks_class) if isinstance(each, type)]
        overridden = any(getattr(c, hook) is not getattr(RLlibCallback, hook) for c in classes)
        return overridden or bool(getattr(self, f"callbacks_{hook}"))

    def get_default_learner_class(self) -> type[MADDPGLearner]:
        return MADDPGLearner

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(ActorModule)

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ACTOR_OPTIONS}

    def get_multi_rl_module_spec(self, **kwargs: Any) -> MultiRLModuleSpec:
        """A policy named after a scripted one is that one. Each actor starts from its own seed."""
        whole = super().get_multi_rl_module_spec(**kwargs)
        given = getattr(self._rl_module_spec, "rl_module_specs", {})
        for name, spec in whole.rl_module_specs.items():
            if name in SCRIPTED and name not in given:
                spec.update(fixed_modules({name: name}).rl_module_specs[name])
            elif spec.module_class is ActorModule and self.seed is not None:
                spec.model_config = spec.model_config | {
                    "seed": [self.seed, zlib.crc32(name.encode())]
                }
        return whole
