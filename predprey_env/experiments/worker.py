"""The two things that an experiment asks of a Ray worker: train a model, and evaluate a team."""

import gc
import logging
import time
from typing import Any

import pandas as pd

from predprey_env.env import ENV_ID
from predprey_env.experiments.config import Experiment
from predprey_env.experiments.history import History
from predprey_env.experiments.job import Job
from predprey_env.policies.model import MODEL_FILE, Model
from predprey_env.policies.names import ModelAgent
from predprey_env.rllib.algorithm import RoundAlgorithm
from predprey_env.rllib.config import ALGORITHMS, MADDPGConfig, RoundConfig
from predprey_env.rllib.learner import COMPONENT_REPLAY
from predprey_env.rllib.modules import fixed_modules, started_module
from predprey_env.rllib.switching_env import SwitchingEnv
from predprey_env.store.checkpoint import Checkpoint

# RLlib greets every algorithm with notices about its own API, which no user of ours can act on.
for _name in (
    "rllib.algorithms.algorithm_config",
    "_common.deprecation",
    "tune.trainable.trainable",
):
    logging.getLogger(f"ray.{_name}").setLevel(logging.ERROR)


def training_config(job: Job) -> RoundConfig:
    experiment, schedule = job.experiment, job.schedule
    training, resources, curves = experiment.training, experiment.resources, experiment.curves
    env: Any = ENV_ID
    env_config = experiment.task.model_dump()
    if training.switch_between:
        env = SwitchingEnv
        env_config |= {"options": training.switch_between, "switchers": schedule.learners}
    modules = fixed_modules(schedule.fixed)
    if parent := schedule.start_from:
        for policy, agents in schedule.learning.items():
            modules.add_modules({policy: started_module(parent, agents)})
    steps_per_point = training.episodes * experiment.task.max_cycles // curves.points
    # RLlib's work for each iteration takes as long as a few updates, so a long run has longer ones.
    least = training.recipe.iteration_steps
    iteration_steps = min(max(least, steps_per_point // 4), 4 * least)
    return (
        ALGORITHMS[training.algorithm]
        .get_default_config()
        .environment(env, env_config=env_config)
        .multi_agent(policies=schedule.policies, policy_mapping_fn=schedule)
        .rl_module(rl_module_spec=modules)
        .training(
            **dict(training.recipe),
            max_episodes=training.episodes,
            num_threads=job.threads,
            fixed_opponents={
                "prey": [each for each in schedule.opponents if each.role == "prey"],
                "predators": [each for each in schedule.opponents if each.role == "predator"],
                "episodes": curves.episodes,
                "steps": curves.steps,
            },
            fixed_opponents_interval=0,
        )
        .env_runners(
            num_env_runners=resources.env_runners,
            num_envs_per_env_runner=training.parallel_episodes // max(1, resources.env_runners),
        )
        .learners(num_gpus_per_learner=resources.gpus)
        .reporting(min_sample_timesteps_per_iteration=min(steps_per_point, iteration_steps))
        .debugging(seed=job.seed, log_sys_usage=False)
    )


def train_model(job: Job, storage: Any, episodes_played: Any) -> None:
    """Train from the last checkpoint, if there is one, and store the model."""
    if storage.exists(job.folder + MODEL_FILE):  # A retry, after all the work was done.
        return
    gc.collect()  # Ray reuses workers, and cycles in an earlier algorithm hold on to its buffer.
    algorithm = training_config(job).build_algo()
    try:
        _train(algorithm, job, storage, episodes_played)
    finally:
        algorithm.stop()


def _train(algorithm: RoundAlgorithm, job: Job, storage: Any, episodes_played: Any) -> None:
    training, resources = job.experiment.training, job.experiment.resources
    curves, checkpoint = job.experiment.curves, Checkpoint(storage, job.folder)
    history = _resume(algorithm, checkpoint)

    def save() -> None:
        snapshot = algorithm.snapshot()
        replay = snapshot.pop(COMPONENT_REPLAY)
        checkpoint.save({"algorithm": snapshot, "history": history.columns()}, *replay.values())
        history.write(storage, job.folder)

    def point(episodes: int) -> int:
        return episodes * curves.points // training.episodes if episodes else -1

    next_save = time.monotonic() + resources.seconds_until_checkpoint(last_took=0)
    while (before := algorithm.episodes_played) < training.episodes:
        result, played = algorithm.train(), algorithm.episodes_played
        scores = job.schedule.hits_by_match(result["env_runners"].get("module_hits_mean", {}))
        if point(played) > point(before):
            scores |= algorithm.score_fixed_opponents()
            if curves.save_models:
                model = algorithm.export_model(job.name)
                storage.write(f"{job.folder}saved/episode_{played}.safetensors", model.to_bytes())
        history.add(result, result["time_this_iter_s"], scores)
        episodes_played.update({job.name: played})
        if (began := time.monotonic()) >= next_save:
            save()
            ended = time.monotonic()
            next_save = ended + resources.seconds_until_checkpoint(last_took=ended - began)
    # Captures may have ended the episodes sooner than the config's own check could know.
    job.experiment.require_updates(algorithm.on_learner(lambda learner: learner.core.updates))
    if resources.keep_replay:
        save()
    history.write(storage, job.folder)
    storage.write(job.folder + MODEL_FILE, algorithm.export_model(job.name).to_bytes())


def _resume(algorithm: RoundAlgorithm, checkpoint: Checkpoint) -> History:
    saved = checkpoint.load()
    if saved is None:
        return History({})
    state, ring, added = saved
    if ring is not None:
        state["algorithm"][COMPONENT_REPLAY] = {"rows": ring, "added": added}
    algorithm.resume(state["algorithm"])
    return History(state["history"])


def evaluate_team(experiment: Experiment, model: Model, team: list[str]) -> pd.DataFrame:
    """Play a team against the model's prey through RLlib. The team is the policy mapping."""
    trial, task = experiment.evaluation, model.task
    mapping = dict(zip(task.agents, team + task.prey, strict=True))
    sources = {p: ModelAgent(model, p) if p in model.actors else p for p in mapping.values()}
    algorithm = (
        MADDPGConfig()
        .environment(ENV_ID, env_config=task.replace(max_cycles=trial.steps).model_dump())
        .multi_agent(
            policies=list(sources),
            policy_mapping_fn=lambda agent, episode, **_: mapping[agent],
            policies_to_train=[],
        )
        .rl_module(rl_module_spec=fixed_modules(sources))
        .training(deterministic_evaluation=trial.deterministic)
        .env_runners(num_envs_per_env_runner=1)
        .evaluation(evaluation_duration=trial.episodes)
        .debugging(seed=trial.seed, log_sys_usage=False)
        .build_algo()
    )
    try:
        algorithm.evaluate()
        return algorithm.evaluation_episodes
    finally:
        algorithm.stop()
