"""Training a run folder's missing models as Ray tasks."""

import gc
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.base.machine import on_cluster, require_memory, usable_cores, without_collecting
from predprey_env.cluster.proxies import served
from predprey_env.cluster.resources import Bundles, threads_each, with_memory
from predprey_env.cluster.startup import ray_session
from predprey_env.cluster.tasks import Call, outcomes
from predprey_env.experiments.config import Experiment
from predprey_env.experiments.job import Job
from predprey_env.experiments.progress import Bars
from predprey_env.experiments.schedule import Schedule
from predprey_env.learning.warmup import warming_up
from predprey_env.policies.model import MODEL_FILE
from predprey_env.store.checkpoint import Checkpoint
from predprey_env.store.run_folder import RunFolder, difference

# A process with RLlib, torch and numba loaded, before it holds any arrays.
_WORKER_BYTES = 700_000_000
_REPORT_SECONDS = 0.25


def require_room_here(experiment: Experiment) -> None:
    """Refuse what cannot fit before anything starts. On a cluster, the workers judge."""
    if not on_cluster():
        require_memory(*experiment.memory_need())


def job_at(folder: str, seed: int, experiment: Experiment, schedule: Schedule) -> Job:
    """Its threads are chosen when it starts."""
    return Job(folder.rstrip("/") or "model", folder, seed, experiment, schedule, threads=1)


def identity(job: Job) -> dict[str, Any]:
    """Everything but the seed that decides a job's model."""
    config = {key: value for key, value in job.experiment.identity().items() if key != "evaluation"}
    return {"config": config, "inputs": job.schedule.inputs()}


def claim(folder: RunFolder, jobs: Mapping[str, Job]) -> None:
    """Keep each of these subfolders for jobs like its own. One that holds others' is refused."""
    claims = folder.record.setdefault("trainings", {})
    defaults = {"config": Experiment().identity()}
    for part, job in jobs.items():
        found = difference(claims.get(part, {}), identity(job), defaults)
        if found and folder.storage.names(part, recursive=True):
            reason = f"another training ({found})" if part in claims else "other files"
            raise InputError(
                f"{folder.location}/{part} holds {reason}; move it away, or choose another --out"
            )
    claims |= {part: identity(job) for part, job in jobs.items()}
    folder.save_record()


def train_models(folder: RunFolder, jobs: Sequence[Job]) -> None:
    """As `try_to_train`, but a failure is raised once the other jobs have finished."""
    for error in try_to_train(folder, jobs).values():
        raise error


def try_to_train(folder: RunFolder, jobs: Sequence[Job]) -> dict[str, Exception]:
    """Train each job's model, unless it is there. Returns the errors, by the name of the job."""
    require_own_models(folder, jobs)
    missing = []
    for job in jobs:
        if folder.exists(job.folder + MODEL_FILE):
            _accept(folder, job)
        else:
            folder.unseal(job.folder + MODEL_FILE)
            missing.append(job)
    if not missing:
        return {}
    with nullcontext() if on_cluster() else warming_up(), ray_session():
        return _run(folder, missing)


def require_own_models(folder: RunFolder, jobs: Sequence[Job]) -> None:
    """Refuse a model that has taken the place of a job's own."""
    for job in jobs:
        file = job.folder + MODEL_FILE
        folder.require_unchanged(file)
        if folder.exists(file) and not folder.is_sealed(file):
            model = folder.model(file)
            if model.provenance.get("seed") != job.seed or model.task.differences(
                job.experiment.task
            ):
                raise InputError(
                    f"{model.name} holds a model of another seed or task; move it away to have "
                    "this run's own trained"
                )


def _accept(folder: RunFolder, job: Job) -> None:
    if not folder.is_sealed(job.folder + MODEL_FILE):
        folder.seal(job.folder + MODEL_FILE)
    if not job.experiment.resources.keep_replay:
        Checkpoint(folder.storage, job.folder).delete()


def _run(folder: RunFolder, jobs: Sequence[Job]) -> dict[str, Exception]:
    errors = {}
    with Bars() as bars:
        tally = _Tally(bars, jobs)
        with served(folder.storage, tally) as (storage, far_tally):
            calls, needs = [], {}
            for job in jobs:
                # The seeds of a config share their experiment, and asking Ray is slow.
                if id(job.experiment) not in needs:
                    needs[id(job.experiment)] = _needs(job, len(jobs))
                bundles = needs[id(job.experiment)]
                placed = replace(job, threads=int(bundles[0]["CPU"]))
                calls.append(Call(train_model, (placed, storage, _Rarely(far_tally)), bundles))
            with closing(outcomes(calls)) as finished:
                for index, error in finished:
                    job = jobs[index]
                    if error:
                        errors[job.name] = error
                        tally.drop(job.name, error)
                    else:
                        tally.update({job.name: job.experiment.training.episodes})
                        _accept(folder, job)
    return errors


def _needs(job: Job, jobs: int) -> Bundles:
    resources = job.experiment.resources
    most = job.experiment.training.recipe.most_threads(len(job.schedule.learners))
    most = most if on_cluster() else min(most, usable_cores())
    threads = resources.threads or threads_each(jobs, resources.env_runners, most)
    size = job.experiment.memory_need()[0] + _WORKER_BYTES * (1 + resources.env_runners)
    learner = with_memory({"CPU": threads, "GPU": resources.gpus}, size)
    return [learner] + [{"CPU": 1}] * resources.env_runners


def train_model(job: Job, storage: Any, episodes_played: Any) -> None:
    # Imported here, so that only the workers spend seconds on loading RLlib and torch.
    with without_collecting():
        from predprey_env.experiments import worker

        if not gc.get_freeze_count():
            gc.freeze()  # Or the collection before each training would walk all that they hold.
    worker.train_model(job, storage, episodes_played)


class _Tally:
    """A bar for each running job and, if there are several, one for them all."""

    def __init__(self, bars: Bars, jobs: Sequence[Job]) -> None:
        self._bars = bars
        self._totals = {job.name: job.experiment.training.episodes for job in jobs}
        self._played = dict.fromkeys(self._totals, 0)

    def update(self, episodes_played: Mapping[str, int]) -> None:
        several = len(self._totals) > 1
        for name, episodes in episodes_played.items():
            self._bars.show(f"training {name}", episodes, self._totals[name], minor=several)
            self._played[name] = episodes
        if several:
            played, total = sum(self._played.values()), sum(self._totals.values())
            self._bars.show(f"training {len(self._totals)} models", played, total)

    def drop(self, name: str, error: Exception) -> None:
        if len(self._totals) > 1:
            self._bars.say(f"training {name} failed, and the others go on: {error}")
        self._totals[name] = max(1, self._played[name])


class _Rarely:
    """Passes only a few updates a second on to a tally, since each is a round trip."""

    def __init__(self, tally: Any) -> None:
        self._tally, self._due = tally, -math.inf

    def update(self, episodes_played: Mapping[str, int]) -> None:
        if time.monotonic() >= self._due:
            self._tally.update(episodes_played)
            self._due = time.monotonic() + _REPORT_SECONDS
