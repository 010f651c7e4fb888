"""The AlgorithmConfigs of MADDPG and MAPPO."""

import inspect
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Box
from ray.rllib.algorithms.algorithm_config import AlgorithmConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec

from predprey_env.base.errors import InputError, suggest
from predprey_env.base.settings import Count, Flag, Seed, Settings, Whole
from predprey_env.evaluation.opponents import FixedOpponents
from predprey_env.learning.recipe import MADDPGRecipe, MAPPORecipe, Recipe
from predprey_env.policies.scripted import SCRIPTED
from predprey_env.rllib.learner import MADDPGLearner, MAPPOLearner, RoundLearner
from predprey_env.rllib.mapping import own_policy
from predprey_env.rllib.modules import ACTOR_OPTIONS, ActorModule, FixedModule, fixed_modules
from predprey_env.rllib.runner import BatchedEnvRunner
from predprey_env.rllib.settings import refusal, unsupported

# RLlib adds to the seed and hands it to NumPy's global generator, which takes 32 bits.
_RLLIB_SEEDS = 2**31
# Each Algorithm enters itself here, under its recipe's name for it.
ALGORITHMS: dict[str, Any] = {}


class Running(Settings):
    """The options of `training()` that are not part of a recipe."""

    max_episodes: Count | None = None
    max_episode_steps: Count = 10_000
    num_threads: Count | None = None
    fixed_opponents: FixedOpponents = FixedOpponents()
    fixed_opponents_interval: Whole = 25
    deterministic_evaluation: Flag | None = None
    seed: Seed | None = None


class RoundConfig(AlgorithmConfig):
    """For an algorithm that plays rounds of whole episodes. docs/rllib.md lists the options."""

    recipe_class: ClassVar[type[Recipe]]
    round_learner_class: ClassVar[type[RoundLearner]]

    def __init__(self, algo_class: Any = None) -> None:
        super().__init__(algo_class=algo_class or ALGORITHMS[self.recipe_class.algorithm])
        for name, default in (*self.recipe_class(), *Running()):
            setattr(self, name, default)
        self.fixed_opponents: Any = {}
        self.env_runner_cls: Any = BatchedEnvRunner
        self.num_envs_per_env_runner = self.recipe_class.round_episodes
        self.batch_mode = "complete_episodes"
        self.min_sample_timesteps_per_iteration = self.recipe_class.iteration_steps
        self.policy_mapping_fn = own_policy
        self.normalize_actions = False
        # RLlib's defaults would wait half an hour for a lost runner, and retry a hundred times.
        self.env_runner_restore_timeout_s = 120.0
        self.delay_between_env_runner_restarts_s = 1.0
        self.num_consecutive_env_runner_failures_tolerance = 3
        # The runners have no connector state to merge.
        self._dont_auto_sync_env_runner_states = True
        # The algorithm settles these, so that all its processes agree on them.
        self.agent_order: list[str] = []
        self.policy_seats: dict[str, tuple[str, ...]] = {}
        self._whole_seed: int | None = None

    @classmethod
    def _own_options(cls) -> set[str]:
        return {*cls.recipe_class.model_fields, *Running.model_fields}

    def training(self, **options: Any) -> Self:
        """Set any of the algorithm's options."""
        for name in self._own_options() & options.keys():
            setattr(self, name, options.pop(name))
        for name in options.keys() - inspect.signature(AlgorithmConfig.training).parameters.keys():
            known = suggest(name, sorted(self._own_options()))
            raise InputError(f"{self.algo_class.__name__} has no option {name!r}; {known}")
        super().training(**options)
        return self

    @property
    def episodes_per_round(self) -> int:
        return int(self.num_envs_per_env_runner * max(1, self.num_env_runners))

    @property
    def whole_seed(self) -> int | None:
        is_cut = self._whole_seed is not None and self._whole_seed % _RLLIB_SEEDS == self.seed
        return self._whole_seed if is_cut else self.seed

    def cut_seed_for_rllib(self) -> None:
        if self.seed is not None:
            self._whole_seed = int(self.whole_seed or 0)
            self.seed: int | None = self._whole_seed % _RLLIB_SEEDS

    def running(self) -> Running:
        return Running.parse({name: getattr(self, name) for name in Running.model_fields})

    def recipe(self) -> Recipe:
        names = self.recipe_class.model_fields
        return self.recipe_class.parse({name: getattr(self, name) for name in names})

    def validate(self) -> None:
        self.running()
        name, recipe = self.algo_class.__name__, self.recipe()
        for key in unsupported(vars(self), vars(type(self)()), self._own_options()):
            raise refusal(name, key, getattr(self, key))
        if self.num_learners > 1:
            raise InputError(f"{name} does not support num_learners > 1; set num_threads instead")
        if not issubclass(self.env_runner_cls or object, BatchedEnvRunner):
            raise InputError(f"the env_runner_cls of {name} must be a BatchedEnvRunner")
        if not issubclass(self.learner_class, self.round_learner_class):
            raise InputError(f"the learner_class must be a {self.round_learner_class.__name__}")
        if recipe.is_on_policy and not self.explore and not self.in_evaluation:
            raise InputError(f"{name} learns from its noise; set explore in evaluation_config")
        super().validate()

    def get_evaluation_config_object(self) -> Any:
        given, derived = self.evaluation_config, super().get_evaluation_config_object()
        if given:
            # Only with an interval does RLlib give an evaluation a runner with its own config.
            derived.evaluation_interval = derived.evaluation_interval or 1
            if isinstance(given, Mapping) and given.get("explore"):
                derived.deterministic_evaluation = False
            derived.agent_order, derived.policy_seats = self.agent_order, self.policy_seats
            derived.cut_seed_for_rllib()
        return derived

    def get_default_learner_class(self) -> type[RoundLearner]:
        return self.round_learner_class

    def get_default_rl_module_spec(self) -> RLModuleSpec:
        return RLModuleSpec(ActorModule)

    @property
    def _model_config_auto_includes(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in ACTOR_OPTIONS}
        return options | {"recipe_class": self.recipe_class}

    def get_multi_rl_module_spec(self, **kwargs: Any) -> MultiRLModuleSpec:
        """A policy named after a scripted one is that one. Each actor starts from its own seed."""
        whole = super().get_multi_rl_module_spec(**kwargs)
        given = getattr(self._rl_module_spec, "rl_module_specs", {})
        # In one order, since users' modules draw their first weights from torch's generator.
        whole.rl_module_specs = dict(sorted(whole.rl_module_specs.items()))
        for name, spec in whole.rl_module_specs.items():
            if name in SCRIPTED and name not in given:
                spec.update(fixed_modules({name: name}).rl_module_specs[name])
            if spec.module_class is FixedModule:
                continue
            spec.inference_only, spec.model_config = False, dict(spec.model_config)
            if issubclass(spec.module_class, ActorModule) and self.seed is not None:
                spec.model_config["seed"] = [self.whole_seed, zlib.crc32(name.encode())]
            agents = self.policy_seats.get(name, ())
            if self.agent_id and len(agents) > 1 and "identified" not in spec.model_config:
                spec.model_config["identified"] = agents
                spec.observation_space = _widened(spec.observation_space, len(agents))
        return whole


def _widened(space: Box, ids: int) -> Box:
    low, high = (np.append(bound, [end] * ids) for bound, end in ((space.low, 0), (space.high, 1)))
    return Box(low.astype(space.dtype), high.astype(space.dtype))


class MADDPGConfig(RoundConfig):
    """The defaults are the paper's recipe."""

    recipe_class = MADDPGRecipe
    round_learner_class = MADDPGLearner

    @classmethod
    def _own_options(cls) -> set[str]:
        return super()._own_options() | {"_train_batch_size_per_learner"}

    def recipe(self) -> Recipe:
        return super().recipe().replace(train_batch_size=self.train_batch_size_per_learner)

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Any:
        return super().from_state(cls._upgraded(state))

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.__dict__.update(self._upgraded(state))

    @classmethod
    def _upgraded(cls, state: Mapping[str, Any]) -> Mapping[str, Any]:
        """A config that 0.1.0 stored, without what that ignored, so that it trains on as it did."""
        if "twin_q" in state:
            return state
        defaults = vars(cls())
        ignored = {"grad_clip_by", *unsupported(state, defaults, cls._own_options())}
        kept = {key: value for key, value in state.items() if key not in ignored}
        return defaults | kept | {"critic_warmup": 0, "start_lr_scale": 1.0, "start_anchor": 0.0}


class MAPPOConfig(RoundConfig):
    recipe_class = MAPPORecipe
    round_learner_class = MAPPOLearner
