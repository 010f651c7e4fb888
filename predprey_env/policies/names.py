"""From what a user writes for a seat to the policy that takes it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from predprey_env.base.code import import_code
from predprey_env.base.errors import InputError, require_extra, suggest
from predprey_env.base.files import exists, typed_path
from predprey_env.base.settings import Flag, Settings
from predprey_env.env.task import ROLES, SHAPING_OPTIONS, Role, Task, role_of
from predprey_env.policies.custom import CustomPolicy
from predprey_env.policies.model import MODEL_FILE, Model, load_model, shipped_models
from predprey_env.policies.policy import Policy
from predprey_env.policies.quirks import Quirky, QuirkyPolicy, split_quirks
from predprey_env.policies.scripted import SCRIPTED, Scripted, scripted_policy, seat_space

_AGENT = re.compile(r"(predator|prey)_\d+", re.IGNORECASE)
_CHECKPOINT_PREFIX = "rllib:"


@dataclass(frozen=True)
class ModelAgent:
    """One agent of a loaded model."""

    model: Model
    agent: str

    def __deepcopy__(self, memo: Any) -> "ModelAgent":
        """RLlib copies a config dozens of times, and a pool of models with it. None changes."""
        return self


class _Manner(Settings):
    deterministic: Flag | None


def is_model(name: str) -> bool:
    """Whether `name` stands for a whole model rather than for one policy."""
    if name.lower() in SCRIPTED:
        return False
    return name.lower() in shipped_models() or (bool(name) and exists(typed_path(name)))


def read_model(source: Any) -> Model | None:
    """The whole model that `source` is or names, if any."""
    if isinstance(source, str):
        return load_model(source.strip()) if is_model(source.strip()) else None
    if isinstance(source, Path):
        return load_model(source)
    return source if isinstance(source, Model) else None


def _means_model(where: str, what: str) -> bool:
    """Whether `where:what` is a model's agent, perhaps misspelt, rather than a user's code."""
    path = typed_path(where)
    if where.endswith(".py") and not exists(path / MODEL_FILE):
        return False
    return bool(_AGENT.fullmatch(what)) or (is_model(where) and not exists(path / "__init__.py"))


def read_source(source: Any) -> Any:
    """Load whatever a name refers to. The result still needs a task: see `bind`.

    A scripted policy stays as its name, and one of our RLlib modules gives what it plays.
    """
    if not isinstance(source, str):
        return read_source(source.as_source()) if hasattr(source, "as_source") else source
    name, quirks = split_quirks(source.strip())
    if quirks:
        return Quirky(read_source(name), quirks)
    if name.lower() in SCRIPTED:
        return name.lower()
    where, _, what = (part.strip() for part in name.rpartition(":"))
    if name.lower().startswith(_CHECKPOINT_PREFIX):
        if ":" not in where:
            raise InputError(f"name one module of the checkpoint, as in '{name}:MODULE_ID'")
        require_extra("train", "A module from an RLlib checkpoint")
        from predprey_env.policies.modules import load_module

        return _from_checkpoint(load_module(where[len(_CHECKPOINT_PREFIX) :], what), where)
    if where and _means_model(where, what):
        return ModelAgent(load_model(where), what.lower())
    if is_model(name):
        raise InputError(f"{name!r} is a whole model; name one agent, as in '{name}:predator_0'")
    if where:
        return import_code(name, "policy")
    raise InputError(
        f"unknown policy {name!r}; {suggest(name.lower(), SCRIPTED)} "
        "(or write MODEL:AGENT for a trained one)"
    )


def _from_checkpoint(module: Any, name: str) -> Any:
    if not hasattr(module, "as_source"):
        return module
    source = read_source(module.as_source(module.observation_space.task))
    if isinstance(source, ModelAgent):
        return ModelAgent(replace(source.model, name=name, file=module.checkpoint), source.agent)
    return source


def origin(source: Any) -> Any:
    """What `read_source` would give for the name or object that a policy was made from."""
    source = read_source(source)
    if isinstance(source, Scripted):
        return source.name
    if not isinstance(source, Policy) or source.source is None:
        return source
    return ModelAgent(*source.source) if isinstance(source.source, tuple) else source.source


def without_quirks(source: Any) -> Any:
    """The `origin`, without any quirks."""
    source = origin(source)
    return origin(source.source) if isinstance(source, Quirky) else source


def keeps_state(source: Any) -> bool:
    """Whether a seat's policy remembers anything until its next `reset()`."""
    source = origin(source)
    if isinstance(source, Quirky) and source.quirks.keep_state:
        return True
    return hasattr(without_quirks(source), "reset")


def _training(source: Any) -> tuple[str, Task | None]:
    """The name of a source, and the task that it was trained on, if that is known."""
    source = without_quirks(source)
    if isinstance(source, ModelAgent):
        return source.model.name, source.model.task
    if isinstance(source, Policy):
        return source.name, source.trained_task
    return type(source).__name__, getattr(getattr(source, "observation_space", None), "task", None)


def task_for(sources: Iterable[Any], options: Mapping[str, Any]) -> Task:
    """The task that the trained policies among `sources` learned on, with `options` on top.

    The options that any of them was loaded with come in between.
    """
    sources = [read_source(source) for source in sources]
    settled = {"max_cycles", *options}
    loaded: dict[str, Any] = {}
    for policy in (source for source in sources if isinstance(source, Policy)):
        for key, value in policy.options.items():
            if key not in settled and loaded.setdefault(key, value) != value:
                raise InputError(
                    f"{policy.name} was loaded with {key}={value}, but another policy with "
                    f"{loaded[key]}; set {key} to choose"
                )
    trained = [(name, task) for name, task in map(_training, sources) if task]
    first_name, first = trained[0] if trained else ("", Task())
    for name, task in trained:
        for key, (one, other) in ({} if task is first else first.differences(task)).items():
            if key not in settled and key not in loaded:
                is_fixed = key in SHAPING_OPTIONS and key != "scenario" and not task.nearest
                advice = "" if is_fixed else f"; set {key} to choose"
                raise InputError(
                    f"{first_name} was trained with {key}={one}, but {name} with {other}{advice}"
                )
    return first.replace(**loaded, **options)


def bind(source: Any, task: Task, seat: str | None, deterministic: bool | None = None) -> Policy:
    """A new policy with which `source` plays on this task, if it fits the seat.

    `seat` is an agent, or else a role or None. A policy of ours is made anew from its `origin`, so
    that it plays as it would by name.
    """
    source = read_source(source)
    if deterministic is None and isinstance(source, Policy):
        deterministic = source.deterministic
    source = origin(source)
    if isinstance(source, str):
        _check_role(source, SCRIPTED[source][0], seat)
        policy = scripted_policy(source, task, seat)
    elif isinstance(source, ModelAgent):
        _check_role(f"{source.model.name}:{source.agent}", role_of(source.agent), seat)
        policy = source.model.policy(source.agent, task, deterministic, seat)
        seat = source.agent
    elif isinstance(source, Quirky):
        plain = bind(source.source, task, seat, deterministic)
        policy = QuirkyPolicy(plain, source.quirks, task, seat)
    elif isinstance(source, Policy) or hasattr(source, "forward_inference"):
        name, trained = _training(source)
        if trained and (misfit := task.misfit(trained, role_of(seat or "predator"))):
            raise InputError(f"{name} was trained with {misfit}")
        policy = _foreign_policy(source, deterministic)
        if policy.action_space != (space := seat_space(task, seat)):
            raise InputError(f"{name} acts in {policy.action_space}, but this seat in {space}")
    else:
        policy = CustomPolicy(source, seat_space(task, seat))
    if seat:
        _check_size(policy, task, role_of(seat))
    if policy is not source:
        policy.source, policy.deterministic = source, deterministic
    return policy


def _foreign_policy(source: Any, deterministic: bool | None) -> Policy:
    if isinstance(source, Policy):
        return source
    from predprey_env.policies.modules import StockPolicy

    return StockPolicy(source, deterministic)


def _check_role(name: str, role: Role | None, seat: str | None) -> None:
    if seat and role not in (role_of(seat), None):
        raise InputError(f"{name} plays a {role}, so it cannot take a {role_of(seat)}'s seat")


def _check_size(policy: Policy, task: Task, role: Role) -> None:
    if policy.observation_size not in (None, task.observation_size(role)):
        raise InputError(
            f"{policy.name} takes {policy.observation_size} numbers, but a {role} of this task "
            f"sees {task.observation_size(role)}"
        )


def load_policy(
    name: Any,
    seed: int | None = None,
    *,
    deterministic: bool | None = None,
    env: Any = None,
    seat: str | None = None,
    **options: Any,
) -> Policy:
    """The named policy, as a callable from one observation or a batch to the action or actions.

    Such calls assume the task of `env`, or else the model's own or the default one, with `options`
    on top. `seat` is the agent that it plays, which matters where bodies differ.
    """
    source = read_source(name)
    if env is not None:
        options = dict(getattr(env, "unwrapped", env).task) | options
    elif isinstance(source, Policy):
        options = {**source.options, **options}
    task = task_for([source], options)
    if seat not in (None, *ROLES, *task.agents):
        raise InputError(f"unknown seat {seat!r}; {suggest(seat, task.agents)}")
    policy = bind(source, task, seat, _Manner.parse({"deterministic": deterministic}).deterministic)
    policy.options = {key: getattr(task, key) for key in options}
    policy.seed(seed)
    return policy
