"""The pursuit task: its options, physics and PettingZoo interfaces."""

from typing import TYPE_CHECKING, Any

from pettingzoo import AECEnv
from pettingzoo.utils import parallel_to_aec

if TYPE_CHECKING:
    from predprey_env.env.parallel import PursuitEnv

ENV_ID = "predprey/pursuit-v0"


def parallel_env(**options: Any) -> "PursuitEnv":
    """The PettingZoo ParallelEnv. It takes `render_mode` and any field of `Task`."""
    from predprey_env.env.parallel import PursuitEnv

    return PursuitEnv(**options)


def env(**options: Any) -> AECEnv:
    """The same env in PettingZoo's turn-by-turn form."""
    return parallel_to_aec(parallel_env(**options))
