"""`predprey train`: one model into one run folder."""

from pathlib import Path

from predprey_env.base import defaults
from predprey_env.env.interface import checked_seed
from predprey_env.experiments.config import load_experiment
from predprey_env.experiments.jobs import require_room_here, train_models
from predprey_env.experiments.run_folder import open_run
from predprey_env.experiments.seating import read_seating


def train(out: str | Path, config: str | Path = defaults.PRESET, seed: int = 0) -> str:
    """Train, or go on from where an earlier call stopped. Returns where the run folder is."""
    experiment = load_experiment(config)
    seating = read_seating(experiment)
    require_room_here(experiment)
    settings = {"seeds": [checked_seed(seed)], "config": experiment.identity()}
    with open_run(out, "train", settings) as folder:
        train_models(folder.storage, experiment, seating, {seed: ""})
        return folder.location
