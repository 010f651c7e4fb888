"""The env's entry in Ray's registry."""

from ray.tune.registry import ENV_CREATOR, _global_registry, register_env

from predprey_env.cluster.startup import connect
from predprey_env.env import ENV_ID
from predprey_env.rllib.multi_agent_env import PursuitMultiAgentEnv


def register() -> None:
    """Entries last as long as one Ray session, so each new session needs this again."""
    if not _global_registry.contains(ENV_CREATOR, ENV_ID):  # A user's own entry stays.
        register_env(ENV_ID, PursuitMultiAgentEnv)


def start_ray(num_cpus: int | None = None) -> bool:
    """Join the cluster at RAY_ADDRESS, or else start a private Ray. True unless one was running.

    A private Ray needs a token, listens on and contacts loopback only, and reports no usage.
    """
    started = connect(num_cpus)
    register()
    return started
