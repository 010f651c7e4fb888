"""Predators chase a faster prey: a PettingZoo env, your own scenarios, policies and training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium
import pettingzoo
from pettingzoo.utils import parallel_to_aec

# The subpackage is imported before the function `env` takes its name, so the function keeps it.
from predprey_env.env import ENV_ID

if TYPE_CHECKING:
    from predprey_env.env.parallel import PursuitEnv
    from predprey_env.env.scenario import Scenario
    from predprey_env.env.task import Task
    from predprey_env.evaluation.episodes import evaluate
    from predprey_env.evaluation.recording import record
    from predprey_env.policies.conversion import to_model
    from predprey_env.policies.names import load_policy
    from predprey_env.rollout.fixed import BatchEnv

__all__ = [
    "ENV_ID", "BatchEnv", "Scenario", "Task", "env", "evaluate", "load_policy", "parallel_env",
    "record", "to_model",
]  # fmt: skip

# Loaded on first use, so that a program pays only for the libraries that it needs.
_LAZY = {
    "BatchEnv": "rollout.fixed",
    "Scenario": "env.scenario",
    "Task": "env.task",
    "evaluate": "evaluation.episodes",
    "load_policy": "policies.names",
    "record": "evaluation.recording",
    "to_model": "policies.conversion",
}


def parallel_env(*, fixed: Any = None, **options: Any) -> "PursuitEnv":
    """The PettingZoo ParallelEnv. It takes `render_mode` and any field of `Task`.

    `fixed` gives some agents a policy, as in {"prey_0": "evader"}, and the env then plays them.
    """
    if fixed in (None, {}):
        from predprey_env.env.parallel import PursuitEnv

        return PursuitEnv(**options)
    from predprey_env.rollout.fixed import FixedPursuitEnv

    return FixedPursuitEnv(fixed=fixed, **options)


def env(**options: Any) -> pettingzoo.AECEnv:
    """The same env in PettingZoo's turn-by-turn form."""
    return parallel_to_aec(parallel_env(**options))


gymnasium.register(
    ENV_ID,
    entry_point=f"{__name__}.rollout.single:SingleEnv",
    vector_entry_point=f"{__name__}.rollout.single:SingleVectorEnv",
)
if hasattr(pettingzoo, "register"):  # From PettingZoo 1.27.
    pettingzoo.register("parallel", ENV_ID, entry_point=parallel_env)
    pettingzoo.register("aec", ENV_ID, entry_point=env)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
