"""MADDPG and MAPPO as RLlib Algorithms. They share the one training loop."""

import math
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import (
    ALL_MODULES,
    COMPONENT_LEARNER,
    COMPONENT_LEARNER_GROUP,
    COMPONENT_OPTIMIZER,
    COMPONENT_RL_MODULE,
)
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.utils import metrics as names

from predprey_env.base.errors import InputError, suggest
from predprey_env.cluster.resources import require_resources
from predprey_env.evaluation.opponents import Opponent
from predprey_env.evaluation.table import episode_table
from predprey_env.policies.model import Model
from predprey_env.rllib.batches import EpisodeBatch, Request
from predprey_env.rllib.config import ALGORITHMS, MADDPGConfig, MAPPOConfig, RoundConfig
from predprey_env.rllib.dispatch import play_episodes
from predprey_env.rllib.envs import Envs
from predprey_env.rllib.export import SHOWN_EPISODES, distinct_matches, export
from predprey_env.rllib.league import League, unfrozen
from predprey_env.rllib.learner import COMPONENT_REPLAY
from predprey_env.rllib.mapping import own_policy, seats_by_policy
from predprey_env.rllib.metrics import episode_metrics, log_count
from predprey_env.rllib.registration import start_ray
from predprey_env.rllib.settings import refusal

COMPONENT_PROGRESS, COMPONENT_LEAGUE = "progress", "league"


class RoundAlgorithm(Algorithm):
    """Each round plays a batch of whole episodes, and then learns from them."""

    config: RoundConfig
    config_class: ClassVar[type[RoundConfig]]
    # After `evaluate()` on our own env, the table that `predprey_env.evaluate` would give.
    evaluation_episodes: pd.DataFrame | None = None

    def __init_subclass__(cls, config: type[RoundConfig] | None = None) -> None:
        if config:
            cls.config_class, ALGORITHMS[config.recipe_class.algorithm] = config, cls

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        start_ray()  # Or RLlib would start one that listens on the network.
        super().__init__(*args, **kwargs)

    @classmethod
    def get_default_config(cls) -> RoundConfig:
        return cls.config_class()

    def _setup_logdir(self) -> None:
        if self._storage:
            super()._setup_logdir()
        else:  # Outside Tune nothing is logged, and RLlib would leave an empty folder at home.
            self._scratch = tempfile.TemporaryDirectory()
            self._logdir = self._scratch.name

    def setup(self, config: Any) -> None:
        self.config = config = self.config.copy(copy_frozen=False)
        envs = Envs(config)
        envs.close()
        if not config.is_multi_agent and config.policy_mapping_fn is own_policy:
            config.multi_agent(policies=envs.agents)
        config.agent_order = envs.agents
        evaluated = seats_by_policy(config.get_evaluation_config_object(), envs.agents)
        config.policy_seats = evaluated | seats_by_policy(config, envs.agents)
        config.custom_evaluation_function = config.custom_evaluation_function or play_evaluation
        seed = config.whole_seed
        self._progress = {"seed": secrets.randbits(63) if seed is None else seed, "episodes": 0}
        config.cut_seed_for_rllib()
        config.freeze()
        self._require_resources()
        super().setup(config)
        if config.fixed_opponents:
            _ = self._opponents

    def _set_up_metrics(self) -> None:
        # RLlib's last step before `on_algorithm_init`, which may already change the league.
        super()._set_up_metrics()
        self._league = League(self)

    def _require_resources(self) -> None:
        bundles = self.default_resource_request(self.config.to_dict()).bundles
        # This process is running already, so of its own bundle only a local learner's GPU counts.
        gpus = bundles[0].get("GPU", 0)
        purpose = f"this {type(self).__name__} config"
        require_resources([{"GPU": gpus}] * bool(gpus) + bundles[1:], purpose)

    def on_learner(self, function: Callable[[Any], Any]) -> Any:
        (result,) = self.learner_group.foreach_learner(function)
        if not result.ok:
            raise result.get()
        return result.get()

    @property
    def episodes_played(self) -> int:
        return int(self._progress["episodes"])

    def _episodes_left(self) -> float:
        return (self.config.max_episodes or math.inf) - self.episodes_played

    def step(self) -> dict[str, Any]:
        return dict(super().step(), done=self._episodes_left() <= 0)

    def training_step(self) -> None:
        config = self.config
        if self._episodes_left() <= 0:
            raise InputError(f"all max_episodes={config.max_episodes} episodes have been played")
        self._league.spread_changes()
        learning = self.on_learner(lambda learner: frozenset(learner.learning()))
        played: list[EpisodeBatch] = []
        reports, steps = [], 0
        # Logging costs as much as a round's episodes, so the rounds of an iteration share one log.
        while (
            steps < max(1, config.min_sample_timesteps_per_iteration) and self._episodes_left() > 0
        ):
            first = self.episodes_played
            stop = first + int(min(config.episodes_per_round, self._episodes_left()))
            request = self.env_runner.request(self._progress["seed"], range(first, stop), learning)
            with self.metrics.log_time((names.TIMERS, names.ENV_RUNNER_SAMPLING_TIMER)):
                batches = play_episodes(self, self.env_runner_group, self.get_weights(), request)
            self._progress["episodes"] = stop
            if learning:
                with self.metrics.log_time((names.TIMERS, names.LEARNER_UPDATE_TIMER)):
                    reports.append(self._learn(request, batches))
            steps += sum(batch.env_steps() for batch in batches)
            played += batches
        self.env_runner.set_state({COMPONENT_RL_MODULE: self.get_weights()})
        self.log_episodes(played, self.env_runner.envs.agents, names.ENV_RUNNER_RESULTS)
        self._log_learning(learning, reports)
        interval = config.fixed_opponents_interval
        if interval and (self.iteration % interval == 0 or self._episodes_left() <= 0):
            self.metrics.log_dict(self.score_fixed_opponents(), key="fixed_opponents", window=1)
        if self._episodes_left() <= 0:
            # The last iteration may be short, and RLlib would call again until it is not.
            with unfrozen(config):
                config.min_time_s_per_iteration = None
                config.min_sample_timesteps_per_iteration = 0
                config.min_train_timesteps_per_iteration = 0

    def _learn(self, request: Request, batches: list[EpisodeBatch]) -> Any:
        trajectories = [batch.trajectory for batch in batches]
        for batch in batches:
            batch.trajectory = None
        progress = request.episodes.start / (self.config.max_episodes or math.inf)
        return self.on_learner(
            lambda learner: learner.learn(trajectories, request.roster, progress)
        )

    def log_episodes(self, batches: list[EpisodeBatch], agents: list[str], *key: str) -> None:
        logged = [batch.logged for batch in batches if batch.logged]
        self.metrics.aggregate([episode_metrics(batches, agents), *logged], key=key)

    def _log_learning(self, learning: frozenset[str], reports: list[Any]) -> None:
        found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for report in reports:
            for policy, values in report.items():
                for name, value in values.items():
                    found[policy][name].append(value)
        everyone, counts = (names.LEARNER_RESULTS, ALL_MODULES), found[ALL_MODULES]
        log_count(self.metrics, (*everyone, "num_updates"), int(sum(counts["updates"])))
        log_count(
            self.metrics, (*everyone, names.NUM_ENV_STEPS_TRAINED), int(sum(counts["samples"]))
        )
        for policy in learning:
            # NaN until learning starts: Tune's CSV keeps only the columns of the first result.
            values = dict.fromkeys(("critic_loss", "actor_loss"), math.nan)
            values |= {name: float(np.mean(each)) for name, each in found[policy].items()}
            values["total_loss"] = values["critic_loss"] + values["actor_loss"]
            self.metrics.log_dict(values, key=(names.LEARNER_RESULTS, policy), window=1)

    def _learners(self) -> dict[str, list[str]]:
        """For each agent, the policies that learn on its seat, or else the last that did."""
        runner, agents = self.env_runner, self.env_runner.envs.agents
        learning, places = self.on_learner(lambda each: (set(each.learning()), each.places()))
        pairs = [(agents[seat], policy) for seat, policy in places] or [
            (agent, policy)
            for policy, seated in self.config.policy_seats.items()
            for agent in seated
            if policy in learning and policy in runner.module
        ]
        found = {}
        for agent in agents:
            own = [policy for seated, policy in pairs if seated == agent]
            if own:
                found[agent] = [policy for policy in own if policy in learning] or own[-1:]
        return found

    @cached_property
    def _opponents(self) -> list[Opponent]:
        task = self.env_runner.envs.plain_task
        if not task and self.config.fixed_opponents:
            raise InputError("fixed_opponents play the bare pursuit env, and this env is not that")
        return self.config.running().fixed_opponents.load(task) if task else []

    def score_fixed_opponents(self) -> dict[str, float]:
        """Mean hits when each fixed opponent takes the place of its side."""
        runner, learners = self.env_runner, self._learners()
        if not self._opponents:
            return {}
        first = self.episodes_played
        (usual,) = distinct_matches(
            runner.request(0, range(first, first + 1)).roster, runner.envs.agents
        )
        seated = {
            seat.agent: runner.policy(learners.get(seat.agent, [usual[seat.agent]])[0], seat)
            for seat in runner.envs.seats
        }
        if runner.envs.choices:
            model = self.export_model()
            seated |= {agent: model.policy(agent) for agent in model.actors}
        settings = self.config.running().fixed_opponents
        return settings.scores(runner.envs.task, seated, self._opponents)

    def export_model(self, name: str = "model", policies: Mapping[str, str] | None = None) -> Model:
        """The learning seats' actors, as a model that `evaluate` takes and that can be saved.

        `policies` gives the id of the module to take for each agent, in place of its learner.
        """
        self._league.spread_changes()
        runner, agents = self.env_runner, self.env_runner.envs.agents
        if policies is None:
            learners = self._learners()
            for agent, own in learners.items():
                if len(own) > 1:
                    raise InputError(f"{own} all learn on {agent}; pass `policies`")
            policies = {agent: own[0] for agent, own in learners.items()}
        for agent, policy in policies.items():
            for word, known in (agent, agents), (policy, list(runner.module.keys())):
                if word not in known:
                    raise InputError(f"cannot export {word!r}; {suggest(word, known)}")
        recipe = self.config.recipe()
        provenance = {
            **self._progress,
            "algorithm": recipe.algorithm,
            "recipe": recipe.model_dump(mode="json"),
            "matches": distinct_matches(runner.request(0, range(SHOWN_EPISODES)).roster, agents),
        }
        return export(name, runner.envs, runner.module, policies, provenance)

    def add_module(
        self,
        module_id: str,
        module_spec: RLModuleSpec,
        *,
        config_overrides: Any = None,
        **kwargs: Any,
    ) -> Any:
        """As in RLlib. A spec may leave out its class, spaces and options, as in a config."""
        if config_overrides:
            key = "algorithm_config_overrides_per_module"
            raise refusal(type(self).__name__, key, config_overrides)
        self._league.spread_changes()
        if module_spec.observation_space is None or module_spec.model_config is None:
            config, envs = self.config.copy(copy_frozen=False), self.env_runner.envs
            mapping = kwargs.get("new_agent_to_module_mapping_fn") or config.policy_mapping_fn
            config.multi_agent(policies={module_id}, policy_mapping_fn=mapping)
            config.rl_module(
                rl_module_spec=MultiRLModuleSpec(rl_module_specs={module_id: module_spec})
            )
            config.policy_seats = seats_by_policy(config, envs.agents)
            if module_id not in config.policy_seats and module_spec.observation_space is None:
                raise InputError(
                    f"the mapping gives {module_id!r} no seat, so its spec needs spaces"
                )
            spaces = {module_id: envs.spaces(config.policy_seats.get(module_id, envs.agents)[0])}
            module_spec = config.get_multi_rl_module_spec(spaces=spaces).rl_module_specs[module_id]
        return super().add_module(module_id, module_spec, **kwargs)

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        for policy in weights.keys() - self.env_runner.module.keys():
            raise InputError(
                f"no module {policy!r}; {suggest(policy, self.env_runner.module.keys())}"
            )
        self.set_state(
            {COMPONENT_LEARNER_GROUP: {COMPONENT_LEARNER: {COMPONENT_RL_MODULE: weights}}}
        )

    def snapshot(self) -> dict[str, Any]:
        """All that training depends on, as plain arrays and numbers. A buffer is not copied."""
        parts = (COMPONENT_RL_MODULE, COMPONENT_OPTIMIZER, COMPONENT_REPLAY)
        learner = self.learner_group.get_state(
            [f"{COMPONENT_LEARNER}/{part}" for part in parts], copy_replay=False
        )[COMPONENT_LEARNER]
        return {
            COMPONENT_LEARNER: {part: learner[part] for part in parts[:2]},
            COMPONENT_REPLAY: learner.get(COMPONENT_REPLAY, {}),
            COMPONENT_PROGRESS: dict(self._progress),
            "training_iteration": self.iteration,
        }

    def resume(self, snapshot: Mapping[str, Any]) -> None:
        """Make a new algorithm go on exactly as the one that gave this `snapshot` would have."""
        learner = {**snapshot[COMPONENT_LEARNER], COMPONENT_REPLAY: snapshot.get(COMPONENT_REPLAY)}
        self.set_state(
            {
                COMPONENT_LEARNER_GROUP: {COMPONENT_LEARNER: learner},
                COMPONENT_PROGRESS: snapshot[COMPONENT_PROGRESS],
                "training_iteration": int(snapshot["training_iteration"]),
            }
        )

    def get_state(
        self, components: Any = None, *, not_components: Any = None, **kwargs: Any
    ) -> Any:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if self._check_component(COMPONENT_PROGRESS, components, not_components):
            state[COMPONENT_PROGRESS] = dict(self._progress)
        if self._check_component(COMPONENT_LEAGUE, components, not_components):
            state[COMPONENT_LEAGUE] = self._league.get_state()
        return state

    def set_state(self, state: Mapping[str, Any]) -> None:
        if COMPONENT_LEAGUE in state:
            self._league.set_state(state[COMPONENT_LEAGUE])
        super().set_state(state)
        self._progress.update({k: int(v) for k, v in state.get(COMPONENT_PROGRESS, {}).items()})


class MADDPG(RoundAlgorithm, config=MADDPGConfig):
    """Each round's steps go into a buffer, and earn updates on minibatches from all of it."""


class MAPPO(RoundAlgorithm, config=MAPPOConfig):
    """Each round is shuffled into minibatches, learned from, and dropped."""


def play_evaluation(algorithm: RoundAlgorithm, group: Any) -> tuple[dict[str, Any], int, int]:
    """Play the first `evaluation_duration` episodes of the seed, whatever runners there are."""
    algorithm._league.spread_changes()
    group = group or algorithm.env_runner_group
    runner, episodes = group.local_env_runner, range(algorithm.config.evaluation_duration)
    request = runner.request(algorithm.evaluation_config.whole_seed or 0, episodes)
    batches = play_episodes(algorithm, group, algorithm.get_weights(), request)
    key = (names.EVALUATION_RESULTS, names.ENV_RUNNER_RESULTS)
    algorithm.log_episodes(batches, runner.envs.agents, *key)
    counts = [batch.counts for batch in batches if batch.counts is not None]
    if counts:
        algorithm.evaluation_episodes = episode_table(runner.envs.task, counts, episodes)
    return {}, sum(b.env_steps() for b in batches), sum(b.agent_steps() for b in batches)
