"""`predprey reproduce`: train the models, evaluate the paper's teams, and report."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pandas as pd

from predprey_env.analysis.paper import paper_teams
from predprey_env.base import defaults
from predprey_env.base.errors import InputError
from predprey_env.base.settings import Count, Seed, Settings
from predprey_env.cluster.startup import ray_session
from predprey_env.cluster.tasks import spread
from predprey_env.experiments.config import Experiment, load_experiment
from predprey_env.experiments.launch import (
    job_at,
    require_own_models,
    require_room_here,
    train_models,
)
from predprey_env.experiments.progress import Bars
from predprey_env.experiments.report import write_report
from predprey_env.experiments.schedule import read_schedule
from predprey_env.experiments.stored_tables import read_table, require_each_once
from predprey_env.policies.model import MODEL_FILE, Model
from predprey_env.store.run_folder import RunFolder, open_run

_MOST_MODELS = 1000


class _Seeds(Settings):
    models: Count
    seed: Seed


def reproduce(
    out: str | Path,
    config: str | Path = defaults.PRESET,
    models: int = defaults.MODELS,
    seed: int = 0,
) -> str:
    """Run the experiment, or the part that an earlier call left. Returns where the results are.

    The models have consecutive seeds from `seed` on, and seed s gives `model_{s + 1}`.
    """
    wanted = _Seeds.parse({"models": models, "seed": seed})
    if wanted.models > _MOST_MODELS:
        raise InputError(f"one run holds at most {_MOST_MODELS} models, got {wanted.models}")
    if wanted.seed + wanted.models > 2**64:
        raise InputError(f"the last model's seed, {wanted.seed + wanted.models - 1}, is too large")
    names = {s: f"model_{s + 1}" for s in range(wanted.seed, wanted.seed + wanted.models)}
    experiment = load_experiment(config)
    schedule = read_schedule(experiment)
    for agent in experiment.task.agents:
        if agent not in schedule.learners:
            raise InputError(f"reproduce needs every seat to learn, but {agent} never does")
    require_room_here(experiment)
    experiment.evaluation.require_room(len(experiment.task.agents))
    settings = {
        "seeds": list(names),
        "config": experiment.identity(),
        "is_paper_task": experiment.is_paper_task,
        "is_paper_recipe": experiment.is_paper_recipe,
    }
    usual = {"config": Experiment().identity()}
    with open_run(out, "reproduce", settings, usual, schedule.inputs()) as folder:
        jobs = [job_at(f"{name}/", s, experiment, schedule) for s, name in names.items()]
        require_own_models(folder, jobs)
        teams = paper_teams(experiment.task)
        files = {(n, team): f"{n}/episodes/{team}.csv" for n in names.values() for team in teams}
        for (name, _), file in files.items():
            # Nothing says that these episodes are those of the model that is there, or will be.
            if not folder.is_sealed(f"{name}/{MODEL_FILE}") and folder.exists(file):
                folder.storage.delete(file)
        missing = {pair: file for pair, file in files.items() if not folder.exists(file)}
        with ray_session() if missing else nullcontext():
            train_models(folder, jobs)
            _evaluate(folder, experiment, missing)
        episodes = range(experiment.evaluation.episodes)
        tables = {pair: _read_episodes(folder, file, episodes) for pair, file in files.items()}
        whole = pd.concat(tables, names=["model", "team"]).reset_index(["model", "team"])
        folder.write("episodes.csv", whole.to_csv(index=False).encode())
        write_report(folder, experiment.task)
        return folder.location


def _read_episodes(folder: RunFolder, file: str, episodes: range) -> pd.DataFrame:
    table = read_table(folder, file, {"episode": int, "hits": int})
    require_each_once(folder, file, table, episode=episodes)
    return table.convert_dtypes()  # Whole numbers stay whole beside empty cells.


def _evaluate(folder: RunFolder, experiment: Experiment, files: dict[tuple[str, str], str]) -> None:
    """Play each pair of a model and a team into its file."""
    teams, pairs = paper_teams(experiment.task), list(files)
    models = {name: folder.model(f"{name}/{MODEL_FILE}") for name in dict(pairs)}
    # A file only names its scenario.
    models = {name: replace(model, task=experiment.task) for name, model in models.items()}
    arguments = [(experiment, models[name], teams[team]) for name, team in pairs]
    with Bars() as bars:
        for done, (index, table) in enumerate(spread(evaluate_team, arguments), 1):
            folder.write(files[pairs[index]], table.to_csv(index=False).encode())
            bars.show("evaluating teams", done, len(pairs))


def evaluate_team(experiment: Experiment, model: Model, team: list[str]) -> pd.DataFrame:
    from predprey_env.experiments import worker  # Only workers load RLlib.

    return worker.evaluate_team(experiment, model, team)
