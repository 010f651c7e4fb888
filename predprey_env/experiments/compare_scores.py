"""Scoring sides against each other, for `compare` and `exploit`. Nothing is played twice."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import pandas as pd

from predprey_env.base.code import code_hash, digest
from predprey_env.base.machine import on_cluster
from predprey_env.cluster.tasks import spread
from predprey_env.env.task import Role, Task, role_of
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.compare_config import Cell, spelt
from predprey_env.experiments.job import Job
from predprey_env.experiments.progress import Bars
from predprey_env.experiments.report import write_report
from predprey_env.experiments.stored_tables import read_table
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent
from predprey_env.report.export import to_csv
from predprey_env.report.replays import REPLAYS_FILE, replay_of
from predprey_env.store.run_folder import RunFolder

ROLES: dict[str, Role] = {"predators": "predator", "prey": "prey"}
OTHER = {"predators": "prey", "prey": "predators"}

Team = list[Any]  # A loaded source for each seat.
Row = dict[str, Any]

_PLAYED = "played.json"
_SAVE_SECONDS = 15
_COLUMNS = {
    "scores": ["side", "opponent", "actions", "hits", "hits_error", "model"],
    "cross_play": ["prey_condition", "prey_seed", "actions", "hits", "hits_error"],
    "curves": ["side", "opponent", "steps", "seconds", "hits"],
    "exploits": ["side", "own_hits", "own_hits_error", "hits", "hits_error", "response"],
}


@dataclass(frozen=True)
class Entry:
    """One model of a cell, as the teams of the sides that it learned."""

    cell: Cell
    seed: int
    model: Model
    teams: dict[str, Team]

    def row(self, **values: Any) -> Row:
        cell = self.cell
        swept = {key: spelt(value) for key, value in cell.values.items()}
        return {
            "condition": cell.condition,
            "group": cell.group,
            **swept,
            "seed": self.seed,
            **values,
        }


def entry_of(cell: Cell, seed: int, model: Model) -> Entry:
    """Seats that never learned beside ones that did go to the teammates of the first match."""
    seats = {agent: ModelAgent(model, agent) for agent in model.task.agents}
    if cell.training:
        schedule = cell.training[1]
        for agent in seats.keys() - model.actors.keys():
            seats[agent] = schedule.fixed[schedule.matches[0][agent]]
    teams = {
        side: fitted([seats[agent] for agent in model.task.team(role)], cell.task, side)
        for side, role in ROLES.items()
        if model.actors.keys() & set(model.task.team(role))
    }
    return Entry(cell, seed, model, teams)


def fitted(team: Team, task: Task, side: str) -> Team:
    """The team's members in turn, for as many seats as the task has."""
    return list(islice(cycle(team), len(task.team(ROLES[side]))))


def stand_ins(task: Task, side: str) -> Team:
    return fitted(["still"], task, side)


def task_options(task: Task) -> dict[str, Any]:
    return {key: value for key, value in task if key != "max_cycles"}


@dataclass(frozen=True)
class Pairing:
    """A side's team against its opponents, on some episodes of a task."""

    side: str
    team: Team
    opponents: Team
    task: Task
    trial: Trial

    @property
    def _teams(self) -> tuple[Team, Team]:
        both = {self.side: self.team, OTHER[self.side]: self.opponents}
        return both["predators"], both["prey"]

    def key(self) -> str:
        """A hash of everything that decides the result."""
        task = self.task.model_dump_json(exclude_defaults=True, exclude={"max_cycles"})
        scenario = code_hash(self.task.scenario) if self.task.scenario else ""
        seats = (fingerprint(source) for team in self._teams for source in team)
        return digest(task, scenario, self.trial.model_dump_json(), *seats)

    def play(self) -> Row:
        hits = self.trial.table(self.trial.line_up(*self._teams, task_options(self.task)))["hits"]
        return {"hits": float(hits.mean()), "hits_error": float(hits.sem())}

    def rehearse(self) -> None:
        """Fail now as `play` would later."""
        self.trial.require_room(len(self.task.agents))
        brief = self.trial.replace(episodes=1, steps=2)
        brief.table(brief.line_up(*self._teams, task_options(self.task)))

    def replay(self) -> Any:
        return replay_of(*self._teams, self.trial, **task_options(self.task))


def score(folder: RunFolder, pairings: Sequence[Pairing]) -> list[Row]:
    """Each pairing's mean hits with their standard error, played unless the folder has them."""
    played = {}
    if folder.exists(_PLAYED):
        with suppress(ValueError):  # What is damaged is played again.
            played = json.loads(folder.read(_PLAYED))
    keys = [pairing.key() for pairing in pairings]
    new = list({k: p for k, p in zip(keys, pairings, strict=True) if k not in played}.items())
    if on_cluster():
        results = spread(Pairing.play, [(pairing,) for _, pairing in new])
    else:
        results = enumerate(pairing.play() for _, pairing in new)
    next_save = time.monotonic() + _SAVE_SECONDS
    with Bars() as bars:
        for done, (index, result) in enumerate(results, 1):
            played[new[index][0]] = result
            bars.show("scoring", done, len(new))
            if done == len(new) or time.monotonic() > next_save:
                folder.write(_PLAYED, json.dumps(played).encode())
                next_save = time.monotonic() + _SAVE_SECONDS
    return [played[key] for key in keys]


def curve_rows(folder: RunFolder, entry: Entry, job: Job) -> list[Row]:
    """What the job's sides scored against fixed opponents while they learned."""
    if not folder.exists(file := f"{job.folder}progress.csv"):
        return []
    learning = {role_of(agent) for agent in job.schedule.learners}
    opponents = [each for each in job.schedule.opponents if learning - {each.role}]
    columns = {"steps": int, "seconds": float} | {each.column: float for each in opponents}
    progress = read_table(folder, file, columns)
    sides = {role: OTHER[side] for side, role in ROLES.items()}
    return [
        entry.row(
            side=sides[each.role], opponent=each.name, steps=steps, seconds=seconds, hits=hits
        )
        for each in opponents
        for steps, seconds, hits in progress[["steps", "seconds", each.column]]
        .dropna()
        .itertuples(False)
    ]


def _origin(cell: Cell) -> dict[str, Any]:
    if not cell.training:
        return {"models": [model.name for model in cell.models]}
    config = cell.training[0].identity()
    return {**config["training"], "matches": config["matches"]}


def publish(
    folder: RunFolder,
    cells: Iterable[Cell],
    settings: Mapping[str, Any],
    tables: Mapping[str, list[Row]],
    replays: Mapping[str, Pairing],
) -> None:
    """Store what a report is made from, and make it. `settings` has at least the sweep."""
    shown = {label: pairing.replay() for label, pairing in replays.items()}
    for name, columns in _COLUMNS.items():
        keys = ["condition", "group", *settings["sweep"], "seed"]
        table = pd.DataFrame(tables.get(name, []), columns=keys + columns)
        folder.write(f"{name}.csv", to_csv(table).encode())
        folder.record.setdefault("rows", {})[f"{name}.csv"] = len(table)
    folder.write(REPLAYS_FILE, json.dumps(shown).encode())
    described = [
        {
            "condition": cell.condition,
            "group": cell.group,
            "values": cell.values,
            "task": cell.task.model_dump(mode="json"),
            "training": _origin(cell),
        }
        for cell in cells
    ]
    folder.record["settings"] = {**settings, "cells": described}
    folder.save_record()
    with folder.renewing("report"):  # Which tables and figures it has depends on the config.
        write_report(folder)
