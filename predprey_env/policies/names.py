"""From what a user writes for a seat to the policy that takes it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from predprey_env.base.code import import_code
from predprey_env.base.errors import InputError, require_extra, suggest
from predprey_env.base.files import exists, typed_path
from predprey_env.env.task import SHAPING_OPTIONS, Role, Task, role_of
from predprey_env.policies.custom import CustomPolicy
from predprey_env.policies.model import MODEL_FILE, Model, load_model, shipped_models
from predprey_env.policies.policy import Policy
from predprey_env.policies.scripted import SCRIPTED, scripted_policy

_AGENT = re.compile(r"(predator|prey)_\d+", re.IGNORECASE)
_CHECKPOINT_PREFIX = "rllib:"


@dataclass(frozen=True)
class ModelAgent:
    """One agent of a loaded model."""

    model: Model
    agent: str


def is_model(name: str) -> bool:
    """Whether `name` stands for a whole model rather than for one policy."""
    if name.lower() in SCRIPTED:
        return False
    return name.lower() in shipped_models() or (bool(name) and exists(typed_path(name)))


def _means_model(where: str, what: str) -> bool:
    """Whether `where:what` is a model's agent, perhaps misspelt, rather than a user's code."""
    path = typed_path(where)
    if where.endswith(".py") and not exists(path / MODEL_FILE):
        return False
    return bool(_AGENT.fullmatch(what)) or (is_model(where) and not exists(path / "__init__.py"))


def read_source(source: Any) -> Any:
    """Load whatever a name refers to. The result still needs a task: see `bind`.

    A scripted policy stays as its name, and anything that is not a name stays as it is.
    """
    if not isinstance(source, str):
        return source
    name = source.strip()
    if name.lower() in SCRIPTED:
        return name.lower()
    where, _, what = (part.strip() for part in name.rpartition(":"))
    if where.lower().startswith(_CHECKPOINT_PREFIX):
        require_extra("train", "A module from an RLlib checkpoint")
        from predprey_env.policies.modules import load_module

        return load_module(where[len(_CHECKPOINT_PREFIX) :], what)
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


def task_for(sources: Iterable[Any], options: Mapping[str, Any]) -> Task:
    """The task that the trained policies among `sources` learned on, with `options` on top."""
    Task.parse(options)
    trained = [
        (s.model.name, s.model.task) if isinstance(s, ModelAgent) else (s.name, s.trained_task)
        for s in sources
        if isinstance(s, ModelAgent) or (isinstance(s, Policy) and s.trained_task)
    ]
    first_name, first = trained[0] if trained else ("", None)
    first = first or Task()
    for name, task in trained:
        for key, (one, other) in first.differences(task or first).items():
            if key != "max_cycles" and key not in options:
                advice = "" if key in SHAPING_OPTIONS else f"; set {key} to choose"
                raise InputError(
                    f"{first_name} was trained with {key}={one}, but {name} with {other}{advice}"
                )
    return first.replace(**options)


def bind(source: Any, task: Task, role: Role | None, deterministic: bool | None = None) -> Policy:
    """The policy that a result of `read_source` gives on this task, if it fits the role."""
    native_role = None
    if isinstance(source, str):
        policy, native_role = scripted_policy(source, task), SCRIPTED[source][0]
    elif isinstance(source, ModelAgent):
        policy = source.model.policy(source.agent, task, deterministic)
        native_role = role_of(source.agent)
    elif isinstance(source, Policy):
        policy = source
    elif hasattr(source, "forward_inference"):
        from predprey_env.policies.modules import module_policy

        policy = module_policy(source, task, deterministic)
    else:
        policy = CustomPolicy(source, task.action_space())
    if role and native_role not in (role, None):
        raise InputError(f"{policy.name} plays a {native_role}, so it cannot take a {role}'s seat")
    _check_fit(policy, task, role)
    return policy


def _check_fit(policy: Policy, task: Task, role: Role | None) -> None:
    changed = (policy.trained_task or policy.scripted_task or task).differences(task)
    misfits = [
        f"{key}={changed[key][0]} (this task has {changed[key][1]})"
        for key in SHAPING_OPTIONS
        if key in changed
    ]
    if misfits:
        made = "trained" if policy.trained_task else "loaded"
        raise InputError(f"{policy.name} was {made} with {' and '.join(misfits)}")
    if role and policy.observation_size not in (None, task.observation_size(role)):
        raise InputError(
            f"{policy.name} takes {policy.observation_size} numbers, but a {role} of this task "
            f"sees {task.observation_size(role)}"
        )
    if policy.action_space != task.action_space():
        raise InputError(
            f"{policy.name} acts in {policy.action_space}, but this task in {task.action_space()}"
        )


def load_policy(
    name: str, seed: int = 0, *, deterministic: bool | None = None, **options: Any
) -> Policy:
    """The named policy, as a callable from one observation or a batch to the action or actions.

    `options` describe the task, where it is not the default one or the model's own.
    """
    source = read_source(name)
    policy = bind(source, task_for([source], options), None, deterministic)
    policy.seed(seed)
    return policy
