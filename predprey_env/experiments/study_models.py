"""Which models a study is about, and which further ones take part."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.base.files import typed_path
from predprey_env.env.task import Task
from predprey_env.evaluation.episodes import Trial
from predprey_env.policies.model import (
    MODEL_FILE,
    Model,
    load_model,
    model_from_bytes,
    shipped_models,
)
from predprey_env.store.storage import storage_at


def _in_order(names: Iterable[object]) -> list[str]:
    """Shorter names first, which puts model_2 before model_10."""
    return sorted(map(str, names), key=lambda name: (len(name), name))


def load_all(source: str | Path) -> list[Model]:
    """A folder of run folders, such as `reproduce` writes, stands for all of them."""
    if "://" in str(source):
        storage = storage_at(source)
        files = [name for name in storage.names(recursive=True) if Path(name).name == MODEL_FILE]
        if not files:
            raise InputError(f"{storage.location} holds no {MODEL_FILE}")
        return [
            model_from_bytes(f"{storage.location}/{file}".rpartition("/")[0], storage.read(file))
            for file in _in_order(files)
        ]
    folder = typed_path(source)
    # A folder with a shipped model's name is for load_model to refuse.
    is_one = (folder / MODEL_FILE).exists() or str(source).lower() in shipped_models()
    files = [] if is_one else _in_order(folder.glob(f"*/{MODEL_FILE}"))
    return [load_model(Path(file).parent) for file in files] or [load_model(source)]


def load_shipped(name: str) -> Model:
    """The shipped model, whatever else has that name here."""
    return replace(load_model(shipped_models()[name]), name=name)


def weights_hash(model: Model) -> str:
    """What one training gave. Copies that differ in their noise share it."""
    weights = (model.actors[agent].parameters.tobytes() for agent in sorted(model.actors))
    return hashlib.sha256(b"".join(weights)).hexdigest()[:16]


def _misfit(model: Model, first: Model, chosen: Iterable[str] = ()) -> str | None:
    for key, (own, other) in model.task.differences(first.task).items():
        if key not in ("max_cycles", *chosen):
            return f"{model.name} was trained with {key}={own}, but {first.name} with {other}"
    return None


def load_subjects(
    sources: Sequence[str | Path] | str | Path | None, chosen: Iterable[str] = ()
) -> list[Model]:
    """Whole, distinct models of one task, but for `chosen` options. By default the shipped ten."""
    sources = [sources] if isinstance(sources, str | Path) else sources or []
    models = [model for source in sources for model in load_all(source)]
    shipped = (name for name in shipped_models() if re.fullmatch(r"model_\d+", name))
    models = models or list(map(load_shipped, shipped))
    names: dict[str, str] = {}
    for model in models:
        if missing := [agent for agent in model.task.agents if agent not in model.actors]:
            raise InputError(f"{model.name} has no {missing[0]}; a study needs every agent trained")
        if misfit := _misfit(model, models[0], chosen):
            raise InputError(f"a study's models must share one task: {misfit}")
        if (key := weights_hash(model)) in names:
            raise InputError(f"{names[key]} and {model.name} are the same model; name it once")
        names[key] = model.name
    return models


def study_task(models: Sequence[Model], trial: Trial, options: Mapping[str, Any]) -> Task:
    """The task that the models were trained on, with `options` on top, if it is fit for a study."""
    for model in reversed(models):
        task = trial.line_up(model, model, options).task.replace(max_cycles=model.task.max_cycles)
        if task.agents != model.task.agents:
            raise InputError(f"a study seats each agent of {model.name}, so teams keep their sizes")
    if task.num_predators < 2:
        raise InputError("a study is about teams, so its task needs at least two predators")
    return task


def load_guests(
    switcher: str | Path | None, models: Sequence[Model], task: Task
) -> dict[str, Model]:
    """The Switcher and `strong`. A shipped one takes part if it fits, and is not being studied."""
    host, guests = replace(models[0], task=task), {}
    for name in "switcher", "strong":
        guest = load_shipped(name)
        if not _misfit(guest, host) and weights_hash(guest) not in map(weights_hash, models):
            guests[name] = guest
    if switcher:
        guest = guests["switcher"] = load_model(switcher)
        if misfit := _misfit(guest, models[0]):
            raise InputError(f"the Switcher does not fit the study: {misfit}")
        for agent in task.predators:
            if agent not in guest.actors or not guest.actors[agent].spec.chooses_between:
                raise InputError(f"{guest.name} has no Switcher on the seat {agent}")
    return guests


def describe(model: Model) -> dict[str, Any]:
    return {"name": model.name, "weights": weights_hash(model), "provenance": model.provenance}
