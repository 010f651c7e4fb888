"""Training models as Ray tasks, with a progress bar for each."""

from collections.abc import Mapping

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from predprey_env.base.machine import on_cluster, require_memory
from predprey_env.cluster.startup import ray_session, threads_each
from predprey_env.cluster.tasks import served, spread
from predprey_env.experiments.config import Experiment
from predprey_env.experiments.job import Job
from predprey_env.experiments.schedule import Schedule
from predprey_env.policies.model import MODEL_FILE
from predprey_env.store.checkpoint import Checkpoint
from predprey_env.store.storage import Storage

# Named, not imported, so that only the workers spend seconds on loading RLlib and torch.
WORKER = "predprey_env.experiments.worker"


def require_room_here(experiment: Experiment) -> None:
    """Refuse what cannot fit before anything starts. On a cluster, the workers judge."""
    if on_cluster():
        return
    require_memory(*experiment.memory_need())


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
    storage: Storage, experiment: Experiment, schedule: Schedule, folders: Mapping[int, str]
) -> None:
    """Train one model for each seed into its folder, unless it is there already."""
    missing = {seed: at for seed, at in folders.items() if not storage.exists(at + MODEL_FILE)}
    if missing:
        with ray_session():
            _run_jobs(storage, experiment, schedule, missing)
    if not experiment.resources.keep_replay:
        for folder in folders.values():
            Checkpoint(storage, folder).delete()


def _run_jobs(
    storage: Storage, experiment: Experiment, schedule: Schedule, folders: Mapping[int, str]
) -> None:
    resources = experiment.resources
    threads = resources.threads or threads_each(
        len(folders), resources.env_runners, most=len(schedule.learners)
    )
    jobs = [
        Job(folder.rstrip("/") or "model", folder, seed, experiment, schedule, threads)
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
