"""What a worker needs to train one model."""

from dataclasses import dataclass

from predprey_env.experiments.config import Experiment
from predprey_env.experiments.schedule import Schedule


@dataclass(frozen=True)
class Job:
    name: str
    folder: str  # Where its files go in the run folder: empty, or ending in a slash.
    seed: int
    experiment: Experiment
    schedule: Schedule
    threads: int
