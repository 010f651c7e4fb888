"""A comparison's config: conditions, a sweep and seeds, as the cells that they make."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from predprey_env.base.errors import InputError, blaming, suggest
from predprey_env.base.settings import Count, Folded, Fraction, Seed, Settings
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.experiments.config import (
    Experiment,
    parse_experiment,
    plain_keys,
    presets,
    read_tables,
)
from predprey_env.experiments.schedule import Schedule, read_schedule
from predprey_env.experiments.study_models import load_all
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent, task_for

MOST_SEEDS, MOST_RUNS = 1000, 10_000
_TRAINING_KEYS = ("extends", *Experiment.model_fields)
_ACTIONS = {"as saved": None, "sampled": False, "deterministic": True}

_Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Teams = Annotated[tuple[str | tuple[str, ...], ...], _Listed]


class Opponents(Settings):
    predators: _Teams = ()
    prey: _Teams = ()


class _Design(Settings):
    """What a comparison has beyond the keys of a training's config."""

    seeds: Any = 10
    margin: Annotated[Fraction, Field(gt=0)] = 0.1
    actions: Annotated[
        tuple[Annotated[Literal["as saved", "sampled", "deterministic"], Folded], ...], _Listed
    ] = ()
    opponents: Annotated[Opponents, BeforeValidator(plain_keys)] | None = None
    exploit: Any = False
    conditions: Annotated[dict[str, dict[str, Any]], Field(min_length=1)]
    sweep: dict[str, Any] = Field(default_factory=dict)


class _Condition(Settings):
    """What a condition has beyond the keys of a training's config."""

    seeds: Any = None
    group: str = ""
    models: Annotated[tuple[str, ...], _Listed, Field(min_length=1)] | None = None


class _SeedCount(Settings):
    seeds: Annotated[Count, Field(le=MOST_SEEDS)]


class _SeedList(Settings):
    seeds: Annotated[tuple[Seed, ...], Field(min_length=1, max_length=MOST_SEEDS)]


@dataclass(frozen=True)
class Cell:
    """One condition at one point of the sweep. Its models are trained, or else exist already."""

    condition: str
    group: str
    values: dict[str, Any]
    task: Task
    seeds: tuple[int, ...]
    models: tuple[Model, ...] = ()
    training: tuple[Experiment, Schedule] | None = None
    folder: str = ""

    @property
    def label(self) -> str:
        return f"{self.condition} ({self.group})" if self.group else self.condition

    def seed_folder(self, seed: int) -> str:
        return f"{self.folder}seed_{seed}/"


@dataclass(frozen=True)
class Comparison:
    cells: list[Cell]
    rivals: list[Cell]  # Those of the conditions that are there only to be opponents.
    opponents: Opponents | None
    trials: dict[str, Trial]  # By how trained actors act.
    evaluation: Trial
    margin: float
    sweep: dict[str, list[Any]]
    exploit: dict[str, Any] | None  # What differs from the usual training of a best response.


def load_comparison(config: str | Path) -> Comparison:
    """Read a preset by name, or a TOML file, with every model and policy that it trains with."""
    tables = read_tables(config, presets("comparisons"))
    with blaming(config):
        own, common = _split(tables, _Design)
        design = _Design.parse(own)
        sweep = _read_sweep(design.sweep)
        points = prod(map(len, sweep.values()))
        if points * len(design.conditions) > MOST_RUNS:
            raise InputError(f"a comparison holds at most {MOST_RUNS:,} runs")
        evaluation = parse_experiment(
            {key: common[key] for key in ("extends", "evaluation") if key in common}
        ).evaluation
        named = [*design.opponents.predators, *design.opponents.prey] if design.opponents else []
        cells: list[Cell] = []
        rivals: list[Cell] = []
        for point in product(*sweep.values()):
            values = dict(zip(sweep, point, strict=True))
            for name in design.conditions:
                with blaming(f"conditions.{name}"):
                    cell = _cell(name, design, common, values, is_rival=name in named)
                (rivals if name in named else cells).append(cell)
        _check_together(cells, rivals)
        return Comparison(
            cells, rivals, design.opponents, _trials(design, evaluation), evaluation,
            design.margin, sweep, _read_exploit(design.exploit, common),
        )  # fmt: skip


def _split(table: Mapping[str, Any], kind: type[Settings]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keys that are the kind's own, and those that describe a training."""
    table = plain_keys(table, deep=False)
    own = {key: table.pop(key) for key in kind.model_fields if key in table}
    for key in table.keys() - set(_TRAINING_KEYS):
        known = [*kind.model_fields, *_TRAINING_KEYS]
        if not get_close_matches(key, known):
            parse_experiment({key: table[key]})  # It may be an option outside its table.
        raise InputError(f"unknown option {key!r}; {suggest(key, known)}")
    return own, plain_keys(table)


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _read_sweep(table: Mapping[str, Any]) -> dict[str, list[Any]]:
    sweep = dict(_flattened(plain_keys(table)))
    for key, values in sweep.items():
        if key.partition(".")[0] not in set(_TRAINING_KEYS) - {"evaluation"}:
            raise InputError(
                f"cannot sweep {key!r}; name an option with its table, as in 'task.team_reward' "
                "or 'training.lr'"
            )
        if not (isinstance(values, list) and values):
            raise InputError(f"sweep.{key} must be a list of values, got {values!r}")
        if any(values.count(value) > 1 for value in values):
            raise InputError(f"sweep.{key} lists a value twice")
    return sweep


def _read_seeds(seeds: Any, first: int) -> tuple[int, ...]:
    if not isinstance(seeds, list):
        return tuple(range(first, first + _SeedCount.parse({"seeds": seeds}).seeds))
    listed = _SeedList.parse({"seeds": seeds}).seeds
    if len(set(listed)) < len(listed):
        raise InputError("seeds lists a seed twice")
    return listed


def spelt(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)


def _cell(
    name: str, design: _Design, common: dict[str, Any], values: dict[str, Any], is_rival: bool
) -> Cell:
    own, tables = _split(design.conditions[name], _Condition)
    condition = _Condition.parse(own)
    if "evaluation" in tables:
        raise InputError("all conditions are scored alike, so set [evaluation] at the top")
    for key in values.keys() & dict(_flattened(tables)).keys():
        raise InputError(f"{key} is swept, so a condition cannot set it")
    point = [f"{key}={spelt(value)}" for key, value in values.items()]
    group = ", ".join(filter(None, [condition.group.strip(), *point]))
    # Opponents stay the same along a sweep, unless it changes the task.
    swept = {k: v for k, v in values.items() if k.startswith("task.") or not is_rival}
    layers = [common, tables, *(_nested(key, value) for key, value in swept.items())]
    if condition.models:
        for key in (own | tables).keys() - {"models", "group", "task"}:
            raise InputError(f"its models exist already, so it cannot set {key!r}")
        models = _load_models(condition.models)
        actors = [ModelAgent(model, agent) for model in models for agent in model.actors]
        task = task_for(actors, dict(pair for each in layers for pair in _task_options(each)))
        return Cell(name, group, values, task, tuple(range(len(models))), models)
    experiment = parse_experiment(*layers)
    usual = 1 if is_rival else design.seeds
    # An opponent with a condition's seed and config would be that very model.
    seeds = _read_seeds(own.get("seeds", usual), first=MOST_SEEDS if is_rival else 0)
    parts = [name, *(f"{key.rpartition('.')[2]}={spelt(value)}" for key, value in swept.items())]
    folder = "+".join(re.sub(r"[^\w.=-]+|^\.", "_", part) for part in parts)
    training = experiment, read_schedule(experiment)
    return Cell(name, group, values, experiment.task, seeds, (), training, f"models/{folder}/")


def _nested(key: str, value: Any) -> dict[str, Any]:
    table, _, option = key.partition(".")
    return {table: _nested(option, value) if option else value}


def _task_options(layer: Mapping[str, Any]) -> Any:
    if not isinstance(options := layer.get("task", {}), Mapping):
        raise InputError(f"task must be a table of options, got {options!r}")
    return options.items()


def _load_models(sources: tuple[str, ...]) -> tuple[Model, ...]:
    models: dict[str, Model] = {}
    for model in (model for source in sources for model in load_all(source.strip())):
        if (twin := models.setdefault(fingerprint(model), model)) is not model:
            raise InputError(f"{twin.name} and {model.name} are the same model; name it once")
    return tuple(models.values())


def _check_together(cells: list[Cell], rivals: list[Cell]) -> None:
    if not cells:
        raise InputError("every condition is an opponent, so none is left to score")
    if sum(len(cell.seeds) for cell in cells + rivals) > MOST_RUNS:
        raise InputError(f"a comparison holds at most {MOST_RUNS:,} runs")
    groups = dict.fromkeys(cell.group for cell in cells)
    for rival in rivals:
        if rival.group not in groups:
            raise InputError(
                f"the opponent {rival.condition} meets only its own group, and no other condition "
                f"has the group {rival.group!r}; {suggest(rival.group, groups)}"
            )
    folders: dict[str, Cell] = {}
    for cell in (cell for cell in cells + rivals if cell.training):
        other = folders.setdefault(cell.folder.lower(), cell)
        if other is not cell and (cell in cells or other.condition != cell.condition):
            raise InputError(
                f"{other.label} and {cell.label} would share {cell.folder}; rename one"
            )


def _trials(design: _Design, evaluation: Trial) -> dict[str, Trial]:
    if design.actions and evaluation.deterministic is not None:
        raise InputError("set either actions or evaluation.deterministic, not both")
    usual = [name for name, flag in _ACTIONS.items() if flag is evaluation.deterministic]
    return {a: evaluation.replace(deterministic=_ACTIONS[a]) for a in design.actions or usual}


def _read_exploit(exploit: Any, common: Mapping[str, Any]) -> dict[str, Any] | None:
    if exploit is False:
        return None
    if not (exploit is True or isinstance(exploit, Mapping)):
        raise InputError(f"exploit must be true, false or a table, got {exploit!r}")
    tables = {} if exploit is True else plain_keys(exploit)
    for key in dict(_flattened(tables)).keys() - {"task.max_cycles"}:
        if key.startswith(("task.", "evaluation.")):
            raise InputError(f"exploit cannot set {key}: a response plays as its target does")
    return {"resources": common.get("resources", {})} | tables
