"""Play against fixed opponents. Hits in self-play stay flat, because both sides learn."""

from collections.abc import Mapping
from functools import partial

from predprey_env.env.task import Task, role_of
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import count_hits, seat_hits
from predprey_env.kernels.noise import episode_keys
from predprey_env.policies.policy import Policy
from predprey_env.policies.scripted import scripted_policy
from predprey_env.rollout.loop import play_in_blocks

_EPISODES, _STEPS = 96, 100
_MATCHES = {
    "hits_on_evader": ("prey", "evader"),
    "hits_taken_from_interceptors": ("predator", "interceptor"),
}


def against_fixed_opponents(task: Task, seated: Mapping[str, Policy]) -> dict[str, float]:
    """Mean hits in the same 100-step episodes each time, with one side replaced by a script."""
    worlds = partial(Worlds, task.replace(max_cycles=_STEPS))
    scores = {}
    for name, (role, script) in _MATCHES.items():
        policies = [
            scripted_policy(script, task) if role_of(agent) == role else policy
            for agent, policy in seated.items()
        ]
        (counts,) = play_in_blocks(worlds, policies, episode_keys(0, 0, _EPISODES), count_hits)
        scores[name] = float(seat_hits(counts)[: task.num_predators].sum() / _EPISODES)
    return scores
