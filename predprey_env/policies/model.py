"""A model, which is the trained actors of one run, and its file format. Loading runs no code."""

import json
import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from gymnasium.spaces import Discrete
from safetensors import SafetensorError, safe_open

from predprey_env.base.errors import InputError, suggest
from predprey_env.base.files import exists, replacing, shipped_folder, typed_path
from predprey_env.base.settings import Settings
from predprey_env.env.task import Task, role_of
from predprey_env.kernels.mlp import split_layers
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec
from predprey_env.policies.policy import Policy
from predprey_env.policies.scripted import SCRIPTED, scripted_policy
from predprey_env.policies.switcher import Switcher

FORMAT_VERSION = 1
# What a run folder calls its model.
MODEL_FILE = "model.safetensors"
_HEADER_KEY = "predprey_env"


class _Header(Settings):
    format_version: int
    task: Task
    actors: dict[str, ActorSpec]
    provenance: dict[str, Any]


@dataclass(frozen=True)
class Model:
    name: str
    task: Task
    actors: dict[str, Actor]
    provenance: dict[str, Any] = field(default_factory=dict)

    def actor(self, agent: str) -> Actor:
        if agent not in self.actors:
            raise InputError(f"{self.name} has no agent {agent!r}; {suggest(agent, self.actors)}")
        return self.actors[agent]

    def policy(
        self, agent: str, task: Task | None = None, deterministic: bool | None = None
    ) -> Policy:
        """One agent's actor, ready to act. A Switcher's scripted parts follow `task`."""
        name, actor = f"{self.name}:{agent}", self.actor(agent)
        options = [scripted_policy(each, task or self.task) for each in actor.spec.chooses_between]
        space = Discrete(len(options)) if options else self.task.action_space()
        policy: Policy = ActorPolicy(name, actor, space, deterministic)
        if options:
            policy = Switcher(name, policy, options)
        policy.trained_task = self.task
        return policy

    def to_bytes(self) -> bytes:
        specs = {agent: actor.spec for agent, actor in self.actors.items()}
        header = _Header(
            format_version=FORMAT_VERSION, task=self.task, actors=specs, provenance=self.provenance
        )
        tensors = {}
        for agent, actor in self.actors.items():
            for index, layer in enumerate(split_layers(actor.parameters, actor.spec.widths)):
                tensors[f"{agent}.{index}.weight"], tensors[f"{agent}.{index}.bias"] = layer
        return safetensors.numpy.save(tensors, metadata={_HEADER_KEY: header.model_dump_json()})

    def save(self, path: str | Path) -> None:
        with replacing(Path(path)) as file:
            file.write(self.to_bytes())


def shipped_models() -> dict[str, Path]:
    """The models that come with the package, by name: model_1, model_2, ..., then the others."""
    paths = shipped_folder("baselines").glob("*.safetensors")

    def natural(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(6), path.stem)

    return {path.stem: path for path in sorted(paths, key=natural)}


def load_model(source: str | Path) -> Model:
    """Load a shipped model by name, a model file, or the model of a run folder."""
    name, path = _locate(source)
    try:
        with safe_open(path, framework="numpy") as file:
            header = _read_header(file.metadata() or {})
            actors = {
                agent: _read_actor(file, agent, spec, header.task)
                for agent, spec in header.actors.items()
            }
        model = Model(name, header.task, actors, header.provenance)
        for agent in actors:
            model.policy(agent)  # Checks the outputs against the task's actions.
    except (SafetensorError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a whole predprey model file: {error}") from None
    except (InputError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    return model


def model_from_bytes(name: str, data: bytes) -> Model:
    """Load the contents of a model file, as they come from storage that is not a local disk."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, MODEL_FILE)
        path.write_bytes(data)
        return replace(load_model(path), name=name)


def _locate(source: str | Path) -> tuple[str, Path]:
    name, path = str(source), typed_path(source)
    shipped = shipped_models()
    if isinstance(source, str) and name.lower() in shipped:
        if (path / MODEL_FILE).is_file():
            raise InputError(
                f"{name!r} is both a shipped model and a run folder here. Write ./{name} for the "
                f"folder, or {shipped[name.lower()]} for the shipped model"
            )
        return name.lower(), shipped[name.lower()]
    if not exists(path):
        raise InputError(
            f"no model file, run folder or shipped model {name!r}; {suggest(name, shipped)}"
        )
    if path.is_dir():
        if (path / MODEL_FILE).is_file():
            return name, path / MODEL_FILE
        inner = sorted(str(found.parent) for found in path.glob(f"*/{MODEL_FILE}"))
        if len(inner) == 1:
            return name, Path(inner[0]) / MODEL_FILE
        if inner:
            raise InputError(f"{name} holds several models; name one of {', '.join(inner)}")
        raise InputError(f"{name} holds no {MODEL_FILE}; its training may not have finished")
    return name, path


def _read_header(metadata: dict[str, str]) -> _Header:
    fields = json.loads(metadata.get(_HEADER_KEY, "null"))
    if not isinstance(fields, dict):
        raise InputError("a safetensors file, but not a predprey model")
    if fields.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"its format version is {fields.get('format_version')!r}, and this release reads "
            f"{FORMAT_VERSION}; a newer file needs a newer predprey-env"
        )
    return _Header.parse(fields)


def _read_actor(file: Any, agent: str, spec: ActorSpec, task: Task) -> Actor:
    role = role_of(agent)
    if agent not in task.agents or spec.widths[0] != task.observation_size(role):
        raise InputError(f"the actor {agent!r} does not fit the task that the file states")
    for name in spec.chooses_between:
        if name not in SCRIPTED or SCRIPTED[name][0] not in (role, None):
            raise InputError(f"{agent} switches to {name!r}, which is no scripted {role}")
    parts = []
    for index, outputs in enumerate(spec.widths[1:]):
        for kind, shape in ("weight", [outputs, spec.widths[index]]), ("bias", [outputs]):
            key = f"{agent}.{index}.{kind}"
            stored = file.get_slice(key)
            if stored.get_shape() != shape or stored.get_dtype() != "F32":
                raise InputError(f"{key} should be float32 of shape {shape}")
            parts.append(file.get_tensor(key).ravel())
            if not np.isfinite(parts[-1]).all():
                raise InputError(f"the weights in {key} include NaN or infinity")
    return Actor(spec, np.concatenate(parts))
