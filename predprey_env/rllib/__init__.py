"""MADDPG, MAPPO and fixed policies for RLlib. Importing this registers the env as `ENV_ID`."""

from predprey_env.base.errors import require_extra
from predprey_env.env import ENV_ID

require_extra("train", "Training with RLlib")

from predprey_env.rllib.algorithm import MADDPG, MAPPO  # noqa: E402
from predprey_env.rllib.config import MADDPGConfig, MAPPOConfig  # noqa: E402
from predprey_env.rllib.modules import actor_module, fixed_modules  # noqa: E402
from predprey_env.rllib.registration import register, start_ray  # noqa: E402

__all__ = [
    "ENV_ID",
    "MADDPG",
    "MAPPO",
    "MADDPGConfig",
    "MAPPOConfig",
    "actor_module",
    "fixed_modules",
    "start_ray",
]

register()
