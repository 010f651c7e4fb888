"""MADDPG and fixed policies for RLlib. Importing this registers the env as `ENV_ID`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from predprey_env.base.errors import require_extra
from predprey_env.env import ENV_ID

require_extra("train", "Training with RLlib")

from predprey_env.rllib.registration import register, start_ray  # noqa: E402

if TYPE_CHECKING:
    from predprey_env.rllib.algorithm import MADDPG
    from predprey_env.rllib.config import MADDPGConfig
    from predprey_env.rllib.modules import actor_module, fixed_modules

__all__ = ["ENV_ID", "MADDPG", "MADDPGConfig", "actor_module", "fixed_modules", "start_ray"]

# Loaded on first use: a process that only hands out work need not spend seconds on RLlib and torch.
_LAZY = {
    "MADDPG": "algorithm",
    "MADDPGConfig": "config",
    "actor_module": "modules",
    "fixed_modules": "modules",
}

register()


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
