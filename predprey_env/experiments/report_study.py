"""The report of a `study` folder."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from predprey_env.analysis.paper import paper_teams
from predprey_env.analysis.scores import Scores
from predprey_env.analysis.subject import ring
from predprey_env.analysis.teams import pure_teams, scripted_matches
from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments import study_origins as origins
from predprey_env.experiments.report_inputs import (
    PAPER,
    compare_with_paper,
    count,
    listing,
    provenance,
    team_replays,
)
from predprey_env.experiments.stored_tables import read_table, require_each_once
from predprey_env.experiments.study_parts import REPLAYED_MODEL, SCRIPTED_PART
from predprey_env.experiments.study_upgrade import ADDED_TABLES, is_old, upgrade_tables
from predprey_env.policies.identity import fingerprint
from predprey_env.report.document import Findings, Report, Section
from predprey_env.report.topic import Columns, Study, Topic
from predprey_env.report.topics import TOPICS, Paper
from predprey_env.store.run_folder import RunFolder


def _labels(names: list[str]) -> list[str]:
    """Paths without the folder that they share, or the suffix, if they still differ then."""
    paths = [PurePath(re.sub(r"(/model)?\.safetensors$", "", name)).parts for name in names]
    while min(map(len, paths)) > 1 and len({path[0] for path in paths}) == 1:
        paths = [path[1:] for path in paths]
    labels = [str(PurePath(*path)) for path in paths]
    return labels if len(set(labels)) == len(names) else names


def _read_episodes(folder: RunFolder, name: str, columns: Columns) -> pd.DataFrame:
    """Each team has played either the survey's episodes or all."""
    table, settings = read_table(folder, name, columns), folder.record["settings"]
    surveyed, task = settings["survey_episodes"], Task.stored(settings["task"])
    further = table[table["episode"] >= surveyed]
    whole = {*further["team"], *{*table["team"]} & {*paper_teams(task), *pure_teams(task)}}
    for rows, teams, episodes in (
        (table[table["episode"] < surveyed], table["team"].unique(), range(surveyed)),
        (further, sorted(whole), range(surveyed, settings["evaluation"]["episodes"])),
    ):
        require_each_once(folder, name, rows, team=teams, episode=episodes)
    return table


def _read_tables(folder: RunFolder, task: Task, topics: Sequence[Topic]) -> dict[str, pd.DataFrame]:
    """Each table of every model, joined."""
    episodes = {"team": str, "episode": int, "hits": int, "steps": int}
    played: dict[str, Columns] = {
        "episodes": episodes | {f"hits_{agent}": int for agent in task.predators},
        "timing": {"team": str, "step": int, "hits": float},
    }
    measured = {name: columns for topic in TOPICS for name, columns in topic.tables.items()}
    places = {
        "": played
        | {k: v for k, v in measured.items() if not (is_old(folder) and k in ADDED_TABLES)}
    }
    for topic in topics:
        entry = folder.record.get("topics", {}).get(type(topic).__name__, {})
        if entry.get("code") != fingerprint(topic):
            raise InputError(
                f"{folder.location} was not played with {type(topic).__name__} as it is now; run "
                "`predprey study` on it with that topic, which plays only what is new"
            )
        places[f"{entry['folder']}/"] = (played if entry["plays"] else {}) | dict(topic.tables)
    models = folder.record["settings"]["models"]
    parts: dict[str, list[pd.DataFrame]] = {}
    for part, label in zip(models, _labels([m["name"] for m in models.values()]), strict=True):
        for place, tables in places.items():
            for name, columns in tables.items():
                read = _read_episodes if name == "episodes" else read_table
                table = read(folder, f"{part}/{place}{name}.csv", columns)
                parts.setdefault(name, []).append(table.assign(model=label))
    name = f"{SCRIPTED_PART}/episodes.csv"
    parts["scripted"] = [read_table(folder, name, episodes)]
    starts = range(folder.record["settings"]["survey_episodes"])
    require_each_once(folder, name, *parts["scripted"], team=scripted_matches(task), episode=starts)
    return {name: pd.concat(tables, ignore_index=True) for name, tables in parts.items()}


def _read_study(folder: RunFolder, task: Task, topics: Sequence[Topic]) -> tuple[Study, list[str]]:
    """What was stored, and the caveats that it needs."""
    record, tables = folder.record, _read_tables(folder, task, topics)
    settings, episodes = record["settings"], tables["episodes"]
    models = list(settings["models"].values())
    order, evident = ring([model["weights"] for model in models]), record.get("traits")
    caveats = [
        f"The topic {name} is left out. Pass it to `predprey report` to include it."
        for name in record.get("topics", {})
        if name not in [type(topic).__name__ for topic in topics]
    ]
    if is_old(folder):
        order, evident = upgrade_tables(tables, task.num_predators)
        caveats.append(
            "Release 0.1.0 played this study, with few teams of strangers, picked by the order of "
            "the models. Run `predprey study` on it again to add the rest, and the newer topics."
        )
    traits = [
        origins.stated_traits(model["provenance"]) | shown
        for model, shown in zip(models, evident or [{}] * len(models), strict=True)
    ]
    if differing := origins.differences(traits):
        caveats.append(
            f"These models are not seeds of one recipe: they differ in {', '.join(differing)}. So "
            "their means get no interval and no verdict. Study each recipe's models by themselves, "
            "or set the recipes against each other with `predprey compare`."
        )
    beside_paper, more = compare_with_paper(
        task.differences(Task()).keys() <= {"max_cycles"},
        all(map(origins.is_paper_recipe, traits)) and task.max_cycles == Task().max_cycles,
        Trial.parse(settings["evaluation"]),
    )
    hashes = record.get("hashes") or [[model["weights"]] for model in models]
    known = {k: origins.trained_against(g["provenance"]) for k, g in settings["guests"].items()}
    met = {
        role: None if its is None else np.array([not its.isdisjoint(each) for each in hashes])
        for role, its in known.items()
    }
    survey = episodes[episodes["episode"] < settings["survey_episodes"]]
    scores, whole = (Scores(each, task, not differing) for each in (survey, episodes))
    return Study(scores, whole, beside_paper, tables, order, met), caveats + more


def _origin(model: Mapping[str, Any]) -> str:
    brief = {k: v for k, v in model["provenance"].items() if not isinstance(v, dict)}
    return f"{model['name']}: {listing({'weights': model['weights']} | brief)}"


def _recipes(models: Iterable[Mapping[str, Any]]) -> str:
    """Each distinct recipe, after the models that it trained."""
    users: dict[str, list[str]] = {}
    for model in models:
        recipe = model["provenance"].get("recipe") or "not recorded"
        recipe = listing(recipe) if isinstance(recipe, dict) else str(recipe)
        users.setdefault(recipe, []).append(model["name"])
    return "\n".join(f"{', '.join(names)}: {recipe}" for recipe, names in users.items())


def study_report(folder: RunFolder, task: Task | None, topics: Sequence[Topic]) -> Report:
    settings = folder.record["settings"]
    task, trial = task or Task.stored(settings["task"]), Trial.parse(settings["evaluation"])
    study, caveats = _read_study(folder, task, topics)
    sections: dict[str, list[Any]] = {}
    families: dict[tuple[str, str], list[Any]] = {}
    for topic in *TOPICS, *topics:
        name = type(topic).__name__
        title, is_stored = topic.title or name, topic.tables.keys() <= study.tables.keys()
        # A user's hypotheses are corrected apart, so that they change no other verdict.
        family = ("questions", "Beyond the paper") if topic in TOPICS else (f"{name}_claims", title)
        family = ("claims", "The paper's claims") if type(topic) is Paper else family
        for result in topic.results(study) if is_stored else ():
            sections.setdefault(title, []).append(result)
            families.setdefault(family, []).append(result)
    one_recipe, surveyed = study.scores.one_recipe, settings["survey_episodes"]
    findings = [Findings.of(*family, results, one_recipe) for family, results in families.items()]
    everyone = [*settings["models"].values(), *settings["guests"].values()]
    details = {
        "Paper": PAPER,
        "Models": "\n".join(map(_origin, everyone)),
        "Recipes": _recipes(everyone),
        "Task": listing(settings["task"]),
        "Evaluation": listing(settings["evaluation"] | {"survey_episodes": surveyed}),
    }
    others = f", and the others the first {surveyed:,} of those" * (surveyed < trial.episodes)
    return Report(
        title="What makes a team of trained predators work?",
        summary=f"A study of {count(len(study.scores.models), 'trained model')}. The paper's teams "
        f"played {count(trial.episodes, 'episode')} of {count(trial.steps, 'step')}{others}.",
        caveats=caveats,
        findings=[each for each in findings if each.claims],
        sections=[each for each in starmap(Section.of, sections.items()) if each.items],
        provenance=provenance(folder, details),
        replays=team_replays(folder, REPLAYED_MODEL, study.whole, trial),
    )
