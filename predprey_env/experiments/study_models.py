"""Which models a study is about, and which further ones take part."""

import hashlib
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.policies.model import MODEL_FILE, Model, load_model, shipped_models
from predprey_env.store.storage import Storage, storage_at


def stored_model(storage: Storage, file: str) -> Model:
    """The model in a file of a run folder, which may be remote."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, MODEL_FILE)
        path.write_bytes(storage.read(file))
        name = f"{storage.location}/{file}".removesuffix(f"/{MODEL_FILE}")
        try:
            return replace(load_model(path), name=name)
        except InputError as error:
            raise InputError(str(error).replace(scratch, name)) from None


def _in_order(names: Iterable[object]) -> list[str]:
    """Shorter names first, which puts model_2 before model_10."""
    return sorted(map(str, names), key=lambda name: (len(name), name))


def _load_all(source: str | Path) -> list[Model]:
    """A folder of run folders, such as `reproduce` writes, stands for all of them."""
    if "://" in str(source):
        storage = storage_at(source)
        files = [name for name in storage.names(recursive=True) if Path(name).name == MODEL_FILE]
        if not files:
            raise InputError(f"{storage.location} holds no {MODEL_FILE}")
        return [stored_model(storage, file) for file in _in_order(files)]
    folder = Path(source).expanduser()
    files = [] if (folder / MODEL_FILE).exists() else _in_order(folder.glob(f"*/{MODEL_FILE}"))
    return [load_model(Path(file).parent) for file in files] or [load_model(source)]


def fingerprint(model: Model) -> str:
    """A hash of the weights, which knows a model whatever its name."""
    weights = (model.actors[agent].parameters.tobytes() for agent in sorted(model.actors))
    return hashlib.sha256(b"".join(weights)).hexdigest()[:16]


def _misfit(model: Model, first: Model) -> str | None:
    for key, (own, other) in model.task.differences(first.task).items():
        if key != "max_cycles":
            return f"{model.name} was trained with {key}={own}, but {first.name} with {other}"
    return None


def load_subjects(sources: Sequence[str | Path] | str | Path | None) -> list[Model]:
    """Whole, distinct models of one task. The default is the shipped `paper` models."""
    if isinstance(sources, str | Path):
        sources = [sources]
    sources = sources or [name for name in shipped_models() if re.fullmatch(r"model_\d+", name)]
    models = [model for source in sources for model in _load_all(source)]
    if not models:
        raise InputError("a study needs at least one model")
    names: dict[str, str] = {}
    for model in models:
        if missing := [agent for agent in model.task.agents if agent not in model.actors]:
            raise InputError(f"{model.name} has no {missing[0]}; a study needs every agent trained")
        if misfit := _misfit(model, models[0]):
            raise InputError(f"a study's models must share one task: {misfit}")
        if (key := fingerprint(model)) in names:
            raise InputError(f"{names[key]} and {model.name} are the same model; name it once")
        names[key] = model.name
    if models[0].task.num_predators < 2:
        raise InputError("a study is about teams, so its task needs at least two predators")
    return models


def shipped_guest(name: str, models: Sequence[Model]) -> Model | None:
    """A shipped model, if it fits the task and is not itself being studied."""
    path = shipped_models().get(name)
    guest = load_model(path) if path else None
    if not guest or _misfit(guest, models[0]) or fingerprint(guest) in map(fingerprint, models):
        return None
    return replace(guest, name=name)


def load_switcher(source: str | Path, models: Sequence[Model]) -> Model:
    switcher = load_model(source)
    if misfit := _misfit(switcher, models[0]):
        raise InputError(f"the Switcher does not fit the study: {misfit}")
    for agent in switcher.task.predators:
        if agent not in switcher.actors or not switcher.actors[agent].spec.chooses_between:
            raise InputError(f"{switcher.name} has no Switcher on the seat {agent}")
    return switcher


def describe(model: Model) -> dict[str, Any]:
    return {"name": model.name, "weights": fingerprint(model), "provenance": model.provenance}


def describe_guest(guest: Model, models: Sequence[Model]) -> dict[str, Any]:
    """Also says of each model whether the guest trained against it, or against a copy of it."""
    agent = re.compile(r":(predator|prey)_\d+$")
    opponents = {agent.sub("", str(name)) for name in guest.provenance.get("opponents", ())}
    shipped = shipped_models()
    known = {fingerprint(load_model(shipped[name])) for name in opponents & shipped.keys()}
    met = [model.name in opponents or fingerprint(model) in known for model in models]
    return describe(guest) | {"met": met}
