"""The report of a `study` folder."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from predprey_env.analysis.claims import judge
from predprey_env.analysis.paper import TRAINING_EPISODES
from predprey_env.analysis.paper_claims import paper_hypotheses
from predprey_env.analysis.profile import COLUMNS
from predprey_env.analysis.scores import Scores
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.report_inputs import (
    compare_with_paper,
    count,
    listing,
    provenance,
    read_replays,
    read_table,
)
from predprey_env.experiments.study_parts import REPLAYED_MODEL, SCRIPTED_PART
from predprey_env.learning.recipe import Recipe
from predprey_env.report import behaviour_results, opponent_results, team_results
from predprey_env.report.document import Findings, Report, Section
from predprey_env.report.paper_results import paper_section
from predprey_env.store.run_folder import RunFolder


def _labels(names: list[str]) -> list[str]:
    """Paths without the folder that they share, or the suffix, if they still differ then."""
    paths = [PurePath(re.sub(r"(/model)?\.safetensors$", "", name)).parts for name in names]
    while min(map(len, paths)) > 1 and len({path[0] for path in paths}) == 1:
        paths = [path[1:] for path in paths]
    labels = [str(PurePath(*path)) for path in paths]
    return labels if len(set(labels)) == len(names) else names


def _read_parts(folder: RunFolder, table: str, columns: Sequence[str]) -> pd.DataFrame:
    """One table of every model, joined."""
    models = folder.record["settings"]["models"]
    labels = _labels([model["name"] for model in models.values()])
    return pd.concat(
        read_table(folder, f"{part}/{table}.csv", columns).assign(model=label)
        for part, label in zip(models, labels, strict=True)
    )


def _had_paper_recipe(model: dict[str, Any]) -> bool:
    recipe, paper = model["provenance"].get("recipe"), Recipe().model_dump(mode="json")
    is_default = isinstance(recipe, dict) and paper | recipe == paper
    return is_default and model["provenance"].get("episodes") == TRAINING_EPISODES


def _origin(model: dict[str, Any]) -> str:
    brief = {k: v for k, v in model["provenance"].items() if not isinstance(v, dict)}
    return f"{model['name']}: {listing({'weights': model['weights']} | brief)}"


def _recipes(models: Iterable[dict[str, Any]]) -> str:
    """Each distinct recipe, after the models that it trained."""
    users: dict[str, list[str]] = {}
    for model in models:
        recipe = listing(model["provenance"].get("recipe", {})) or "not recorded"
        users.setdefault(recipe, []).append(model["name"])
    return "\n".join(f"{', '.join(names)}: {recipe}" for recipe, names in users.items())


def study_report(folder: RunFolder) -> Report:
    settings = folder.record["settings"]
    task, trial = Task.parse(settings["task"]), Trial.parse(settings["evaluation"])
    models, guests = settings["models"].values(), settings["guests"]
    surveyed = settings["survey_episodes"]
    met = {role: np.array(guest["met"]) for role, guest in guests.items()}

    seats = [f"hits_{agent}" for agent in task.predators]
    episodes = _read_parts(folder, "episodes", ["team", "episode", "hits", *seats])
    scores, survey = Scores(episodes, task), Scores(episodes[episodes["episode"] < surveyed], task)
    scripted = read_table(folder, f"{SCRIPTED_PART}/episodes.csv", ["team", "hits"])
    timing = _read_parts(folder, "timing", ["team", "step", "hits"])
    tables = {name: _read_parts(folder, name, columns) for name, columns in COLUMNS.items()}
    topics = {
        "Teams": [
            team_results.compositions(survey),
            team_results.cross_play_results(survey),
            team_results.teammate_results(survey),
        ],
        "Other players": [
            opponent_results.scripted_results(survey, scripted),
            opponent_results.switcher_results(survey, met.get("switcher")),
            opponent_results.strong_results(survey, met.get("strong")),
        ],
        "Behaviour": [
            behaviour_results.timing_results(scores, timing),
            behaviour_results.place_results(scores, tables["occupancy"], tables["separation"]),
            behaviour_results.policy_results(scores, tables["likeness"], tables["diversity"]),
            behaviour_results.coupling_results(scores, tables["coupling"]),
        ],
    }
    questions = [each for group in topics.values() for topic in group for each in topic.hypotheses]
    sections = [
        Section(title, [item for topic in group for item in topic.items])
        for title, group in topics.items()
    ]

    comparable, caveats = compare_with_paper(
        task.replace(max_cycles=Task().max_cycles) == Task(),
        task.max_cycles == Task().max_cycles and all(map(_had_paper_recipe, models)),
        trial,
    )
    details = {
        "Models": "\n".join(map(_origin, [*models, *guests.values()])),
        "Recipes": _recipes([*models, *guests.values()]),
        "Task": listing(settings["task"]),
        "Evaluation": listing(settings["evaluation"] | {"survey_episodes": surveyed}),
    }
    return Report(
        title="What makes a team of trained predators work?",
        summary=f"A study of {count(len(models), 'trained model')}. The paper's teams played "
        f"{count(trial.episodes, 'episode')} of {count(trial.steps, 'step')}"
        + (
            f", and the others the first {surveyed:,} of those."
            if surveyed < trial.episodes
            else "."
        ),
        caveats=caveats,
        findings=[
            Findings("claims", "The paper's claims", judge(paper_hypotheses(scores))),
            Findings("questions", "Beyond the paper", judge(questions)),
        ],
        sections=[paper_section(scores, comparable), *sections],
        provenance=provenance(folder, details),
        replays=read_replays(folder, REPLAYED_MODEL, scores, trial),
    )
