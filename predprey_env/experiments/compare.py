"""`predprey compare`: train conditions × seeds, score them on unmet opponents, and report."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from predprey_env.base.code import digest
from predprey_env.base.errors import InputError, RunError, blaming
from predprey_env.experiments.compare_config import Cell, Comparison, load_comparison
from predprey_env.experiments.compare_opponents import (
    Panels,
    cross_pairs,
    leave_out_met,
    named_opponents,
    rival_sides,
    sides_of,
)
from predprey_env.experiments.compare_scores import (
    OTHER,
    ROLES,
    Entry,
    Pairing,
    Row,
    curve_rows,
    entry_of,
    fitted,
    publish,
    score,
    stand_ins,
)
from predprey_env.experiments.config import Experiment
from predprey_env.experiments.exploit import (
    Response,
    exploit_rows,
    response_experiment,
    response_to,
)
from predprey_env.experiments.job import Job
from predprey_env.experiments.launch import claim, identity, job_at, require_room_here, try_to_train
from predprey_env.policies.model import MODEL_FILE
from predprey_env.store.run_folder import RunFolder, open_run

# How each side of each cell, known by its label, is answered.
_Recipes = dict[tuple[str, str], Experiment]


def compare(out: str | Path, config: str | Path) -> str:
    """Run a comparison, or the part of it that the folder lacks. Returns where the results are.

    If some runs fail, the others are still scored and reported before the error is raised.
    """
    comparison, panels, recipes = check(config)
    cells = comparison.cells + comparison.rivals
    jobs = _jobs(cells)
    with open_run(out, "compare", None) as folder:
        claim(folder, {c.folder: jobs[c.seed_folder(c.seeds[0])] for c in cells if c.training})
        errors = try_to_train(folder, list(jobs.values()))
        entries = list(_entries(folder, comparison.cells))
        if entries:
            responses = list(_responses(entries, recipes))
            errors |= try_to_train(folder, list({r.job.folder: r.job for r in responses}.values()))
            answered = [each for each in responses if folder.exists(each.job.folder + MODEL_FILE)]
            notes = [f"{name} failed, and is left out: {_gist(e)}" for name, e in errors.items()]
            _report(folder, comparison, panels, entries, jobs, answered, notes)
        for name, error in errors.items():
            raise RunError(
                f"{len(errors)} run(s) failed; the same command tries them again. "
                f"{name}: {_gist(error)}"
            ) from error
        return folder.location


def check(config: str | Path) -> tuple[Comparison, Panels, _Recipes]:
    """Load all that a comparison needs, and refuse now whatever would fail after the training."""
    comparison, recipes = load_comparison(config), {}
    with blaming(config):
        for cell in comparison.cells + comparison.rivals:
            with blaming(f"conditions.{cell.condition}"):
                _check_cell(cell, comparison)
        if comparison.exploit is not None:
            with blaming("exploit"):
                recipes = {
                    (cell.label, side): response_experiment(cell.task, side, comparison.exploit)
                    for cell in comparison.cells
                    for side in sides_of(cell)
                    if not comparison.opponents or getattr(comparison.opponents, OTHER[side])
                }
        return comparison, named_opponents(comparison), recipes


def _check_cell(cell: Cell, comparison: Comparison) -> None:
    if cell.training:
        require_room_here(cell.training[0])
        predators, prey = (stand_ins(cell.task, side) for side in ROLES)
        Pairing("predators", predators, prey, cell.task, comparison.evaluation).rehearse()
    for seed, model in enumerate(cell.models):
        teams = entry_of(cell, seed, model).teams
        if list(teams) != sides_of(cell):
            raise InputError(f"{model.name} and {cell.models[0].name} have different sides")
        for side, team in teams.items():
            opponents = stand_ins(cell.task, OTHER[side])
            Pairing(side, team, opponents, cell.task, comparison.evaluation).rehearse()


def _gist(error: Exception) -> str:
    """The last line of what may be a worker's traceback."""
    return str(error).strip().rpartition("\n")[2]


def _jobs(cells: Sequence[Cell]) -> dict[str, Job]:
    """By folder. Every cell's first seed comes first, which also makes the time left truer."""
    turns = [
        (turn, job_at(cell.seed_folder(seed), seed, *cell.training))
        for cell in cells
        if cell.training
        for turn, seed in enumerate(cell.seeds)
    ]
    return {job.folder: job for _, job in sorted(turns, key=lambda pair: pair[0])}


def _entries(folder: RunFolder, cells: Sequence[Cell]) -> Iterator[Entry]:
    for cell in cells:
        for seed in cell.seeds:
            if not cell.training:
                yield entry_of(cell, seed, cell.models[seed])
            elif folder.exists(file := cell.seed_folder(seed) + MODEL_FILE):
                name = cell.seed_folder(seed).rstrip("/")
                yield entry_of(cell, seed, replace(folder.model(file), name=name))


def _responses(entries: Sequence[Entry], recipes: _Recipes) -> Iterator[Response]:
    for entry, side in product(entries, ROLES):
        if (entry.cell.label, side) in recipes:
            response = response_to(entry, side, recipes[entry.cell.label, side], entry.seed)
            # Named by content, so that none is ever taken for another target's or recipe's.
            key = digest(json.dumps([entry.seed, identity(response.job)], sort_keys=True))
            name = f"{OTHER[side]} against {entry.cell.label}, seed {entry.seed}"
            yield replace(
                response, job=replace(response.job, name=name, folder=f"responses/{key}/")
            )


def _report(
    folder: RunFolder,
    comparison: Comparison,
    panels: Panels,
    entries: Sequence[Entry],
    jobs: dict[str, Job],
    responses: Sequence[Response],
    notes: list[str],
) -> None:
    for rival in _entries(folder, comparison.rivals):
        for side in rival_sides(comparison, rival.cell):
            panel = panels.setdefault((rival.cell.group, OTHER[side]), {})
            panel[f"{rival.cell.condition}/seed_{rival.seed}"] = rival.teams[side]
    notes = notes + list(leave_out_met(panels, entries))
    scored = list(_scored(comparison, panels, entries))
    if not scored:
        raise RunError(" ".join([*notes, "No opponent is left to score the models against."]))
    crossed = list(_crossed(comparison, entries))
    results = score(folder, [pairing for _, _, pairing in scored + crossed])
    rows = [row | result for (_, row, _), result in zip(scored + crossed, results, strict=True)]
    tables = {
        "scores": rows[: len(scored)],
        "cross_play": rows[len(scored) :],
        "exploits": exploit_rows(folder, responses, comparison.evaluation),
        "curves": [
            row
            for entry in entries
            if entry.cell.training
            for row in curve_rows(folder, entry, jobs[entry.cell.seed_folder(entry.seed)])
        ],
    }
    replays: dict[str, tuple[str, Pairing]] = {}
    for entry, row, pairing in scored:
        label = f"{entry.cell.label}: its {row['side']} against {row['opponent']}"
        replays.setdefault(entry.cell.label, (label, pairing))
    settings = {
        "evaluation": comparison.evaluation.model_dump(),
        "margin": comparison.margin,
        "sweep": comparison.sweep,
        "notes": notes,
    }
    publish(folder, comparison.cells, settings, tables, dict(replays.values()))


def _scored(
    comparison: Comparison, panels: Panels, entries: Sequence[Entry]
) -> Iterator[tuple[Entry, Row, Pairing]]:
    for entry in entries:
        task = entry.cell.task
        for (side, team), (actions, trial) in product(
            entry.teams.items(), comparison.trials.items()
        ):
            for name, opponents in panels[entry.cell.group, side].items():
                row = entry.row(side=side, opponent=name, actions=actions, model=entry.model.name)
                yield (
                    entry,
                    row,
                    Pairing(side, team, fitted(opponents, task, OTHER[side]), task, trial),
                )


def _crossed(
    comparison: Comparison, entries: Sequence[Entry]
) -> Iterator[tuple[Entry, Row, Pairing]]:
    for entry, prey in cross_pairs(entries, comparison.evaluation):
        teams = entry.teams["predators"], prey.teams["prey"]
        for actions, trial in comparison.trials.items():
            row = entry.row(
                prey_condition=prey.cell.condition, prey_seed=prey.seed, actions=actions
            )
            yield entry, row, Pairing("predators", *teams, entry.cell.task, trial)
