"""Three predators chase a faster prey: a PettingZoo env, scripted policies and MADDPG."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import pettingzoo

# The subpackage is imported before the function `env` takes its name, so the function keeps it.
from predprey_env.env import ENV_ID, env, parallel_env

if TYPE_CHECKING:
    from predprey_env.env.batch import BatchEnv
    from predprey_env.env.scenario import Scenario
    from predprey_env.env.task import Task
    from predprey_env.evaluation.episodes import evaluate
    from predprey_env.evaluation.recording import record
    from predprey_env.policies.conversion import to_model
    from predprey_env.policies.names import load_policy

__all__ = [
    "ENV_ID",
    "BatchEnv",
    "Scenario",
    "Task",
    "env",
    "evaluate",
    "load_policy",
    "parallel_env",
    "record",
    "to_model",
]

# Loaded on first use, so that a program pays only for the libraries that it needs.
_LAZY = {
    "BatchEnv": "env.batch",
    "Scenario": "env.scenario",
    "Task": "env.task",
    "evaluate": "evaluation.episodes",
    "load_policy": "policies.names",
    "record": "evaluation.recording",
    "to_model": "policies.conversion",
}

if hasattr(pettingzoo, "register"):  # From PettingZoo 1.27.
    pettingzoo.register("parallel", ENV_ID, entry_point=parallel_env)
    pettingzoo.register("aec", ENV_ID, entry_point=env)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
