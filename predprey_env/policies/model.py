"""A model, which is the trained actors of one run, and its file format. Loading runs no code."""

import hashlib
import json
import re
import tempfile
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from gymnasium.spaces import Discrete
from safetensors import SafetensorError, safe_open

from predprey_env.base.errors import InputError, suggest
from predprey_env.base.files import exists, replacing, shipped_folder, typed_path
from predprey_env.base.settings import Settings
from predprey_env.env.task import StoredTask, Task, role_of
from predprey_env.kernels.mlp import split_layers
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec, output_width
from predprey_env.policies.policy import Policy
from predprey_env.policies.scripted import SCRIPTED, scripted_policy
from predprey_env.policies.switcher import Switcher

# Version 1 had no checksum.
FORMAT_VERSION = 2
# What a run folder calls its model.
MODEL_FILE = "model.safetensors"
_HEADER_KEY = "predprey_env"


class _Header(Settings):
    format_version: int
    task: StoredTask
    actors: dict[str, ActorSpec]
    provenance: dict[str, Any]
    checksum: str | None = None


@dataclass(frozen=True)
class Model:
    name: str
    task: Task
    actors: dict[str, Actor]
    provenance: dict[str, Any] = field(default_factory=dict)
    # Where it was loaded from.
    file: Path | None = field(default=None, compare=False)

    def actor(self, agent: str) -> Actor:
        if agent not in self.actors:
            raise InputError(f"{self.name} has no agent {agent!r}; {suggest(agent, self.actors)}")
        return self.actors[agent]

    def policy(
        self,
        agent: str,
        task: Task | None = None,
        deterministic: bool | None = None,
        seat: str | None = None,
    ) -> Policy:
        """One agent's actor, ready to act in `task`. A Switcher's scripts steer for `seat`."""
        name, actor, task = f"{self.name}:{agent}", self.actor(agent), task or self.task
        if task is not self.task and (misfit := task.misfit(self.task, role_of(agent))):
            raise InputError(f"{name} was trained with {misfit}")
        seat = seat or (agent if agent in task.agents else role_of(agent))
        options = [scripted_policy(each, task, seat) for each in actor.spec.chooses_between]
        space = Discrete(len(options)) if options else task.action_space(role_of(agent))
        policy: Policy = ActorPolicy(name, actor, space, deterministic)
        if options:
            policy = Switcher(name, policy, options)
        is_quiet = actor.spec.deterministic if deterministic is None else deterministic
        policy.trained_task, policy.samples = self.task, actor.spec.noise > 0 and not is_quiet
        policy.source, policy.deterministic = (self, agent), deterministic
        return policy

    def to_bytes(self) -> bytes:
        specs = {agent: actor.spec for agent, actor in self.actors.items()}
        header = _Header(
            format_version=FORMAT_VERSION,
            task=self.task,
            actors=specs,
            provenance=self.provenance,
            checksum=_checksum(self.actors),
        )
        tensors = {}
        for agent, actor in self.actors.items():
            for index, layer in enumerate(split_layers(actor.parameters, actor.spec.widths)):
                tensors[f"{agent}.{index}.weight"], tensors[f"{agent}.{index}.bias"] = layer
        return safetensors.numpy.save(tensors, metadata={_HEADER_KEY: header.model_dump_json()})

    def save(self, path: str | Path) -> None:
        with replacing(path) as file:
            file.write(self.to_bytes())


def _checksum(actors: dict[str, Actor]) -> str:
    weights = b"".join(actors[agent].parameters.tobytes() for agent in sorted(actors))
    return hashlib.sha256(weights).hexdigest()


def shipped_models() -> dict[str, Path]:
    """The models that come with the package, by name: model_1, model_2, ..., then the others."""
    return dict(_models_in(shipped_folder("baselines")))


@cache
def _models_in(folder: Path) -> dict[str, Path]:
    def natural(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(6), path.stem)

    return {path.stem: path for path in sorted(folder.glob("*.safetensors"), key=natural)}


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
        model = Model(name, header.task, actors, header.provenance, path)
        # The sizes that a scenario gives are checked once it is passed.
        if not model.task.lacks_scenario:
            _check_sizes(model)
        if header.format_version > 1 and header.checksum != _checksum(actors):
            raise InputError("its weights do not match its checksum, so the file is damaged")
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
        return replace(load_model(path), name=name, file=None)


def holds_model(path: Path) -> bool:
    """Whether this is a model file, or a folder with one in it or one level down."""
    if path.is_file():
        with path.open("rb") as file:
            return _HEADER_KEY.encode() in file.read(64)
    return (path / MODEL_FILE).is_file() or any(path.glob(f"*/{MODEL_FILE}"))


def _locate(source: str | Path) -> tuple[str, Path]:
    name, path = str(source), typed_path(source)
    shipped = shipped_models()
    if isinstance(source, str) and name.lower() in shipped:
        if holds_model(path):
            raise InputError(
                f"{name!r} is both a shipped model and one of yours here. Write ./{name} for "
                f"yours, or {shipped[name.lower()]} for the shipped model"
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
    if fields.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"its format version is {fields.get('format_version')!r}, and this release reads "
            f"up to {FORMAT_VERSION}; a newer file needs a newer predprey-env"
        )
    return _Header.parse(fields)


def _check_sizes(model: Model) -> None:
    task = model.task
    for role, spec in {(role_of(agent), actor.spec) for agent, actor in model.actors.items()}:
        options = spec.chooses_between
        space = Discrete(len(options)) if options else task.action_space(role)
        sizes = task.observation_size(role), output_width(spec.head, space, spec.learned_noise)
        if (spec.widths[0], spec.widths[-1]) != sizes:
            raise InputError(
                f"a {role} with {spec.widths[0]} inputs and {spec.widths[-1]} outputs does not fit "
                "the task that the file states"
            )


def _read_actor(file: Any, agent: str, spec: ActorSpec, task: Task) -> Actor:
    role = role_of(agent)
    if agent not in task.agents or len(spec.widths) < 2:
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
