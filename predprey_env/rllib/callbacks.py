"""RLlib's per-episode callbacks, on a batch of worlds. Episodes are built only if one is used."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.utils import force_list

from predprey_env.env.worlds import Worlds
from predprey_env.policies.policy import to_space
from predprey_env.rllib.batches import Request
from predprey_env.rollout.env_list import EnvList
from predprey_env.rollout.trajectory import spans_of

_EPISODE_HOOKS = (
    "on_episode_created", "on_episode_start", "on_episode_step", "on_episode_end", "on_sample_end",
)  # fmt: skip


class Callbacks:
    def __init__(self, runner: Any) -> None:
        self._runner = runner
        self._objects = [kind() for kind in force_list(runner.config.callbacks_class)]
        self._used = {hook for hook in _EPISODE_HOOKS if self._is_used(hook)}
        self.want_episodes = bool(self._used)
        self._ended: list[MultiAgentEpisode] = []

    def _is_used(self, hook: str) -> bool:
        methods = (getattr(getattr(each, hook), "__func__", None) for each in self._objects)
        is_overridden = any(method is not getattr(RLlibCallback, hook) for method in methods)
        return is_overridden or bool(getattr(self._runner.config, f"callbacks_{hook}"))

    def call(self, hook: str, **arguments: Any) -> None:
        runner = self._runner
        arguments |= {"env_runner": runner, "metrics_logger": runner.metrics}
        functions = getattr(runner.config, f"callbacks_{hook}")
        make_callback(hook, self._objects, functions, kwargs=arguments)

    def end_sample(self) -> None:
        ended, self._ended = self._ended, []
        self.call("on_sample_end", samples=ended)

    def watch(
        self, worlds: Worlds | EnvList, request: Request, steps: Iterator[int]
    ) -> Iterator[int]:
        """Keep an episode for each world as the rollout goes by, and call the hooks on the way."""
        seats, roster = self._runner.envs.seats, request.roster
        episodes = []
        for number, places in zip(request.episodes, roster.places.T, strict=True):
            ids = {s.agent: roster.policies[p] for s, p in zip(seats, places, strict=True)}
            episodes.append(MultiAgentEpisode(str(number), agent_module_ids=ids))

        def call(hook: str, world: int, **more: Any) -> None:
            if hook in self._used:
                common = {"env": worlds, "env_index": world, "rl_module": self._runner.module}
                self.call(hook, episode=episodes[world], **common, **more)

        for world in range(len(episodes)):
            call("on_episode_created", world)
        acting: list[list[str]] = [[] for _ in episodes]
        index = {seat.agent: place for place, seat in enumerate(seats)}
        for step in steps:
            seen = [rows.T.copy() for rows in worlds.seat_observations()]
            pairs = zip(worlds.seat_actions(), seats, strict=True)
            done = [to_space(rows, seat.action_space) for rows, seat in pairs]
            spans, rewards = spans_of(worlds), worlds.rewards.tolist()
            for world, (live, infos) in enumerate(_in_play(worlds)):
                acted, acting[world] = acting[world], live
                observations = {a: seen[index[a]][world] for a in dict.fromkeys(acted + live)}
                infos = {agent: infos.get(agent, {}) for agent in observations}
                if step == 0:
                    episodes[world].add_env_reset(observations=observations, infos=infos)
                    call("on_episode_start", world)
                elif acted:
                    ends = [
                        {agent: bool(flags[index[agent], world]) for agent in acted}
                        for flags in (spans.terminated, spans.truncated)
                    ]
                    for flags in ends:
                        flags["__all__"] = not live and all(flags.values())
                    episodes[world].add_env_step(
                        observations,
                        {agent: done[index[agent]][world] for agent in acted},
                        {agent: rewards[index[agent]][world] for agent in acted},
                        infos, terminateds=ends[0], truncateds=ends[1],
                    )  # fmt: skip
                    call("on_episode_step", world)
                    if not live:
                        call("on_episode_end", world, prev_episode_chunks=[])
            yield step
        self._ended += episodes


def _in_play(worlds: Worlds | EnvList) -> list[tuple[list[str], Any]]:
    """For each world, the agents that act next, and the infos."""
    if isinstance(worlds, EnvList):
        return [(list(live), infos) for live, infos in zip(worlds.live, worlds.infos, strict=True)]
    return [
        (
            [] if over else worlds.agents,
            {a: {"hits": h} for a, h in zip(worlds.agents, hits, strict=True)},
        )
        for over, hits in zip(np.logical_or(*worlds.ended), worlds.hits.T.tolist(), strict=True)
    ]
