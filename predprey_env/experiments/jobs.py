"""Training models as Ray tasks, with a progress bar for each."""

from collections.abc import Mapping
from dataclasses import dataclass

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from predprey_env.base.machine import on_cluster
from predprey_env.env.task import role_of
from predprey_env.experiments.checkpoint import Checkpoint
from predprey_env.experiments.config import Experiment
from predprey_env.experiments.seating import Seating
from predprey_env.experiments.storage import Storage
from predprey_env.maddpg.memory import require_room
from predprey_env.maddpg.transitions import Layout, Seat
from predprey_env.policies.model import MODEL_FILE
from predprey_env.rllib.startup import ray_session, threads_each
from predprey_env.rllib.tasks import served, spread

# Named, not imported, so that only the workers spend seconds on loading RLlib and torch.
WORKER = "predprey_env.experiments.worker"


@dataclass(frozen=True)
class Job:
    name: str
    folder: str  # Where its files go in the run folder: empty, or ending in a slash.
    seed: int
    experiment: Experiment
    seating: Seating
    threads: int


def require_room_here(experiment: Experiment) -> None:
    """Refuse what cannot fit before anything starts. On a cluster, the workers judge."""
    if on_cluster():
        return
    task = experiment.task
    seats = [Seat(a, task.observation_size(role_of(a)), task.action_space()) for a in task.agents]
    round_steps = experiment.training.parallel_episodes * task.max_cycles
    require_room(Layout(seats), experiment.training, round_steps)


class Bars(Progress):
    """Progress bars. Where the output is a log, a line for each tenth of the work instead."""

    def __init__(self) -> None:
        columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
        console = Console(stderr=True)
        super().__init__(*columns, console=console, disable=not console.is_terminal)

    def show(self, name: str, done: int, total: int) -> None:
        bar = next((task for task in self.tasks if task.description == name), None)
        if self.disable and (bar is None or 10 * done // total > 10 * bar.completed // total):
            self.console.print(f"{name}: {done:,} of {total:,}", highlight=False)
        self.update(self.add_task(name, total=total) if bar is None else bar.id, completed=done)


def train_models(
    storage: Storage, experiment: Experiment, seating: Seating, folders: Mapping[int, str]
) -> None:
    """Train one model for each seed into its folder, unless it is there already."""
    missing = {seed: at for seed, at in folders.items() if not storage.exists(at + MODEL_FILE)}
    if missing:
        with ray_session():
            _run_jobs(storage, experiment, seating, missing)
    if not experiment.resources.keep_replay:
        for folder in folders.values():
            Checkpoint(storage, folder).delete()


def _run_jobs(
    storage: Storage, experiment: Experiment, seating: Seating, folders: Mapping[int, str]
) -> None:
    resources = experiment.resources
    threads = resources.threads or threads_each(
        len(folders), resources.env_runners, most=len(seating.learners)
    )
    jobs = [
        Job(folder.rstrip("/") or "model", folder, seed, experiment, seating, threads)
        for seed, folder in folders.items()
    ]
    bundles = [{"CPU": threads, "GPU": resources.gpus}] + [{"CPU": 1}] * resources.env_runners
    with served(storage, {}) as (far_storage, episodes_played), Bars() as bars:

        def refresh() -> None:
            for name, episodes in episodes_played.copy().items():
                bars.show(f"training {name}", episodes, experiment.training.episodes)

        arguments = [(job, far_storage, episodes_played) for job in jobs]
        for _ in spread(f"{WORKER}:train_model", arguments, bundles, refresh):
            refresh()
