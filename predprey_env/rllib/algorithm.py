"""MADDPG as an RLlib Algorithm."""

import math
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import ray
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.core import (
    ALL_MODULES,
    COMPONENT_LEARNER,
    COMPONENT_LEARNER_GROUP,
    COMPONENT_OPTIMIZER,
    COMPONENT_RL_MODULE,
)
from ray.rllib.utils import metrics as names

from predprey_env.base.errors import InputError
from predprey_env.cluster.startup import require_resources
from predprey_env.evaluation.table import episode_table
from predprey_env.policies.actor import Actor
from predprey_env.policies.model import Model
from predprey_env.policies.modules import module_policy
from predprey_env.rllib.arena import Arena
from predprey_env.rllib.batches import EpisodeBatch
from predprey_env.rllib.config import MADDPGConfig
from predprey_env.rllib.dispatch import play_episodes
from predprey_env.rllib.learner import COMPONENT_REPLAY
from predprey_env.rllib.mapping import own_policy, seating
from predprey_env.rllib.metrics import episode_metrics, log_count
from predprey_env.rllib.registration import start_ray
from predprey_env.rllib.yardstick import against_fixed_opponents

COMPONENT_PROGRESS = "progress"


class MADDPG(Algorithm):
    """Each round plays a batch of episodes, then makes the updates that its steps have earned."""

    config: MADDPGConfig
    # After `evaluate()` on our own env, the table that `predprey_env.evaluate` would give.
    evaluation_episodes: pd.DataFrame | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        start_ray()  # Or RLlib would start one that listens on the network.
        super().__init__(*args, **kwargs)

    @classmethod
    def get_default_config(cls) -> MADDPGConfig:
        return MADDPGConfig()

    def _setup_logdir(self) -> None:
        if self._storage:
            super()._setup_logdir()
        else:  # Outside Tune nothing is logged, and RLlib would leave an empty folder at home.
            self._scratch = tempfile.TemporaryDirectory()
            self._logdir = self._scratch.name

    def setup(self, config: Any) -> None:
        if not self.config.is_multi_agent and self.config.policy_mapping_fn is own_policy:
            arena = Arena(self.config)
            arena.close()
            self.config = self.config.copy(copy_frozen=False).multi_agent(policies=arena.agents)
            self.config.freeze()
        self._require_resources()
        seed = self.config.seed
        self._progress = {"seed": secrets.randbits(63) if seed is None else seed, "episodes": 0}
        super().setup(self.config)
        (learners,) = self.learner_group.foreach_learner(lambda learner: learner.learners)
        self._learners: dict[str, str] = learners.get()

    def _require_resources(self) -> None:
        bundles = self.default_resource_request(self.config.to_dict()).bundles
        # This process is running already, so of its own bundle only a local learner's GPU counts.
        gpus = bundles[0].get("GPU", 0)
        require_resources([{"GPU": gpus}] * bool(gpus) + bundles[1:], "this MADDPG config")

    def _actor_weights(self) -> Any:
        state = self.learner_group.get_state(f"{COMPONENT_LEARNER}/{COMPONENT_RL_MODULE}")
        return state[COMPONENT_LEARNER][COMPONENT_RL_MODULE]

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
        played: list[EpisodeBatch] = []
        losses, updates, steps = defaultdict(list), 0, 0
        # Logging costs as much as a round's episodes, so the rounds of an iteration share one log.
        while (
            steps < max(1, config.min_sample_timesteps_per_iteration) and self._episodes_left() > 0
        ):
            first = self.episodes_played
            episodes = range(
                first, first + int(min(config.episodes_per_round, self._episodes_left()))
            )
            with self.metrics.log_time((names.TIMERS, names.ENV_RUNNER_SAMPLING_TIMER)):
                batches = play_episodes(
                    self, self.env_runner_group, self._actor_weights(), self._progress["seed"],
                    episodes, self._learners,
                )  # fmt: skip
            self._progress["episodes"] = episodes.stop
            if self._learners:
                with self.metrics.log_time((names.TIMERS, names.LEARNER_UPDATE_TIMER)):
                    (results,) = self.learner_group.update(batches=[batches])
                updates += results.pop(ALL_MODULES)
                for policy, pair in results.items():
                    losses[policy].append(pair)
            for batch in batches:
                batch.rows = None
                steps += batch.env_steps()
            played += batches
        self.env_runner.set_state({COMPONENT_RL_MODULE: self._actor_weights()})
        self.metrics.aggregate([episode_metrics(played)], key=names.ENV_RUNNER_RESULTS)
        self._log_learning(losses, updates)
        interval = config.fixed_opponents_interval
        if interval and (self.iteration % interval == 0 or self._episodes_left() <= 0):
            self._log_fixed_opponents()
        if self._episodes_left() <= 0:
            # The last iteration may be short, and RLlib would call again until it is not.
            self.config = config.copy(copy_frozen=False).reporting(
                min_time_s_per_iteration=None,
                min_sample_timesteps_per_iteration=0,
                min_train_timesteps_per_iteration=0,
            )

    def _log_learning(self, losses: Mapping[str, list[list[float]]], updates: int) -> None:
        everyone = (names.LEARNER_RESULTS, ALL_MODULES)
        log_count(self.metrics, (*everyone, "num_updates"), updates)
        samples = updates * self.config.recipe().train_batch_size
        log_count(self.metrics, (*everyone, names.NUM_ENV_STEPS_TRAINED), samples)
        for policy in set(self._learners.values()):
            # NaN until learning starts: Tune's CSV keeps only the columns of the first result.
            critic, actor = np.mean(losses.get(policy, [[np.nan, np.nan]]), axis=0).tolist()
            values = {"critic_loss": critic, "actor_loss": actor, "total_loss": critic + actor}
            self.metrics.log_dict(values, key=(names.LEARNER_RESULTS, policy), window=1)

    def _log_fixed_opponents(self) -> None:
        arena, modules = self.env_runner.arena, self.env_runner.module
        if arena.is_native:
            usual = dict(zip(arena.agents, seating(self.config, arena.agents, 0), strict=True))
            seats = usual | self._learners
            policies = {a: module_policy(modules[p], arena.task) for a, p in seats.items()}
            scores = against_fixed_opponents(arena.task, policies)
            self.metrics.log_dict(scores, key="fixed_opponents", window=1)

    def export_model(self, name: str = "model") -> Model:
        """The learning seats' actors, as a model that `evaluate` takes and that can be saved."""
        task, weights = self.env_runner.arena.task, self._actor_weights()
        if task is None:
            raise InputError("only actors trained on the pursuit env can be exported as a model")
        actors = {
            agent: Actor(self.get_module(policy).spec, weights[policy]["weights"])
            for agent, policy in self._learners.items()
        }
        provenance = {
            **self._progress,
            "recipe": self.config.recipe().model_dump(mode="json"),
            "versions": {"predprey-env": version("predprey-env"), "ray": ray.__version__},
        }
        return Model(name, task, actors, provenance)

    def snapshot(self) -> tuple[dict[str, Any], np.ndarray, int]:
        """All that training depends on, as plain arrays and numbers.

        The buffer comes apart from the rest: a view of its rows, and how many were ever added.
        """
        parts = (COMPONENT_RL_MODULE, COMPONENT_OPTIMIZER, COMPONENT_REPLAY)
        learner = self.learner_group.get_state(
            [f"{COMPONENT_LEARNER}/{part}" for part in parts], copy_replay=False
        )[COMPONENT_LEARNER]
        weights, optimizer, replay = (learner[part] for part in parts)
        state = {
            COMPONENT_LEARNER: {COMPONENT_RL_MODULE: weights, COMPONENT_OPTIMIZER: optimizer},
            COMPONENT_PROGRESS: dict(self._progress),
            "training_iteration": self.iteration,
        }
        return state, replay["rows"], replay["added"]

    def resume(self, state: Mapping[str, Any], rows: np.ndarray, added: int) -> None:
        """Make a new algorithm go on exactly as the one that gave this `snapshot` would have."""
        learner = {**state[COMPONENT_LEARNER], COMPONENT_REPLAY: {"rows": rows, "added": added}}
        self.set_state(
            {
                COMPONENT_LEARNER_GROUP: {COMPONENT_LEARNER: learner},
                COMPONENT_PROGRESS: state[COMPONENT_PROGRESS],
                "training_iteration": int(state["training_iteration"]),
            }
        )

    def get_state(
        self, components: Any = None, *, not_components: Any = None, **kwargs: Any
    ) -> Any:
        state = super().get_state(components, not_components=not_components, **kwargs)
        if self._check_component(COMPONENT_PROGRESS, components, not_components):
            state[COMPONENT_PROGRESS] = dict(self._progress)
        return state

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._progress.update({k: int(v) for k, v in state.get(COMPONENT_PROGRESS, {}).items()})


def play_evaluation(algorithm: MADDPG, group: Any) -> tuple[dict[str, Any], int, int]:
    """Play the first `evaluation_duration` episodes of the seed, whatever runners there are."""
    group = group or algorithm.env_runner_group
    config = algorithm.evaluation_config
    episodes = range(algorithm.config.evaluation_duration)
    batches = play_episodes(
        algorithm, group, algorithm._actor_weights(), config.seed or 0, episodes
    )
    algorithm.metrics.aggregate(
        [episode_metrics(batches)], key=(names.EVALUATION_RESULTS, names.ENV_RUNNER_RESULTS)
    )
    counts = [batch.counts for batch in batches if batch.counts is not None]
    if counts:
        numbers = [number for batch in batches for number in batch.numbers]
        table = episode_table(group.local_env_runner.arena.task, counts, numbers)
        algorithm.evaluation_episodes = table.sort_values("episode", ignore_index=True)
    return {}, sum(b.env_steps() for b in batches), sum(b.agent_steps() for b in batches)
