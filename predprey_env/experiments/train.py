"""`predprey train`: one model into one run folder."""

from pathlib import Path

from predprey_env.base import defaults
from predprey_env.env.interface import checked_seed
from predprey_env.experiments.config import Experiment, load_experiment
from predprey_env.experiments.launch import job_at, require_room_here, train_models
from predprey_env.experiments.schedule import read_schedule
from predprey_env.store.run_folder import open_run


def train(out: str | Path, config: str | Path = defaults.PRESET, seed: int = 0) -> str:
    """Train, or go on from where an earlier call stopped. Returns where the run folder is."""
    experiment = load_experiment(config)
    schedule = read_schedule(experiment)
    require_room_here(experiment)
    seed = checked_seed(seed)
    settings = {"seeds": [seed], "config": experiment.identity()}
    usual = {"config": Experiment().identity()}
    with open_run(out, "train", settings, usual, schedule.inputs()) as folder:
        train_models(folder, [job_at("", seed, experiment, schedule)])
        return folder.location
