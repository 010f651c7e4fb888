"""The two things that an experiment asks of a Ray worker: train a model, and evaluate a team."""

import gc
import logging
import time
from dataclasses import replace
from typing import Any

import pandas as pd

from predprey_env.env import ENV_ID
from predprey_env.experiments.config import Experiment
from predprey_env.experiments.history import History
from predprey_env.experiments.job import Job
from predprey_env.learning.recipe import Recipe
from predprey_env.policies.model import MODEL_FILE, Model
from predprey_env.policies.names import ModelAgent
from predprey_env.rllib.algorithm import MADDPG
from predprey_env.rllib.config import MADDPGConfig
from predprey_env.rllib.modules import fixed_modules
from predprey_env.rllib.switching_env import SwitchingEnv
from predprey_env.store.checkpoint import Checkpoint

# RLlib greets every algorithm with notices about its own API, which no user of ours can act on.
for _name in (
    "rllib.algorithms.algorithm_config",
    "_common.deprecation",
    "tune.trainable.trainable",
):
    logging.getLogger(f"ray.{_name}").setLevel(logging.ERROR)


def training_config(job: Job) -> MADDPGConfig:
    training, resources = job.experiment.training, job.experiment.resources
    env: Any = ENV_ID
    env_config = job.experiment.task.model_dump()
    if training.switch_between:
        env = SwitchingEnv
        env_config |= {"options": training.switch_between, "switchers": job.schedule.learners}
    return (
        MADDPGConfig()
        .environment(env, env_config=env_config)
        .multi_agent(policies=job.schedule.policies, policy_mapping_fn=job.schedule)
        .rl_module(rl_module_spec=fixed_modules(job.schedule.fixed))
        .training(
            **training.model_dump(include=set(Recipe.model_fields)),
            max_episodes=training.episodes,
            num_threads=job.threads,
        )
        .env_runners(
            num_env_runners=resources.env_runners,
            num_envs_per_env_runner=training.parallel_episodes // max(1, resources.env_runners),
        )
        .learners(num_gpus_per_learner=resources.gpus)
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


def _train(algorithm: MADDPG, job: Job, storage: Any, episodes_played: Any) -> None:
    training, resources = job.experiment.training, job.experiment.resources
    checkpoint = Checkpoint(storage, job.folder)
    history = _resume(algorithm, checkpoint)

    def save() -> None:
        state, ring, added = algorithm.snapshot()
        checkpoint.save({"algorithm": state, "history": history.columns()}, ring, added)
        history.write(storage, job.folder)

    next_save = time.monotonic() + resources.seconds_until_checkpoint(last_took=0)
    while algorithm.episodes_played < training.episodes:
        history.add(algorithm.train())
        episodes_played.update({job.name: algorithm.episodes_played})
        if (began := time.monotonic()) >= next_save:
            save()
            ended = time.monotonic()
            next_save = ended + resources.seconds_until_checkpoint(last_took=ended - began)
    if resources.keep_replay:
        save()
    history.write(storage, job.folder)
    storage.write(job.folder + MODEL_FILE, _finished_model(algorithm, job).to_bytes())


def _resume(algorithm: MADDPG, checkpoint: Checkpoint) -> History:
    saved = checkpoint.load()
    if saved is None:
        return History({})
    state, ring, added = saved
    algorithm.resume(state["algorithm"], ring, added)
    return History(state["history"])


def _finished_model(algorithm: MADDPG, job: Job) -> Model:
    model, options = algorithm.export_model(job.name), job.experiment.training.switch_between
    actors = {
        agent: replace(actor, spec=actor.spec.replace(chooses_between=options))
        for agent, actor in model.actors.items()
    }
    provenance = model.provenance | {"opponents": job.schedule.models_met}
    return replace(model, actors=actors, provenance=provenance)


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
