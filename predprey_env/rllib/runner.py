"""An EnvRunner that plays whole batches of episodes and returns arrays. It knows no algorithm."""

import secrets
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import ray
from gymnasium.spaces import Dict
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES, INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

from predprey_env.base.errors import InputError
from predprey_env.base.machine import usable_cores
from predprey_env.env.worlds import Worlds
from predprey_env.evaluation.table import Counts, count_hits
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning.actors import Place
from predprey_env.policies.policy import Policy
from predprey_env.rllib.batches import EpisodeBatch, Request, counting_within
from predprey_env.rllib.callbacks import Callbacks
from predprey_env.rllib.envs import Envs
from predprey_env.rllib.mapping import Roster
from predprey_env.rllib.metrics import episode_metrics
from predprey_env.rllib.modules import ActorModule, FixedModule
from predprey_env.rllib.user_modules import user_policy
from predprey_env.rollout.env_list import EnvList
from predprey_env.rollout.loop import decider, in_blocks, rollout
from predprey_env.rollout.mixture import Mixture, Share
from predprey_env.rollout.trajectory import Recorder, Seat, spans_of

# Training takes its episodes from far along a seed's sequence, so evaluation never meets them.
_FIRST_TRAINING_EPISODE = 2**48
# With fewer episodes, threads mostly wait to run Python, and more so with a scenario.
_LEAST_PER_THREAD = 256


class BatchedEnvRunner(EnvRunner, Checkpointable):
    """The algorithm numbers the episodes, so a runner has no random state to lose or to repeat."""

    def __init__(self, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.worker_index = kwargs.get("worker_index") or 0
        self._own_seed = secrets.randbits(64) if config.seed is None else config.whole_seed
        self._sampled = 0
        self._unreported: list[EpisodeBatch] = []
        self._callbacks = Callbacks(self)
        self._recipe = config.recipe()
        self.make_env()
        self.make_module()

    def make_env(self) -> None:
        self.stop()
        self.envs = Envs(self.config, self.worker_index, self.config.num_envs_per_env_runner)
        self.env = self.envs.copies
        for env, context in zip(self.env, self.envs.contexts, strict=True):
            self._callbacks.call("on_environment_created", env=env, env_context=context)

    def make_module(self) -> None:
        self.module = self.config.get_multi_rl_module_spec(spaces=self.get_spaces()).build()
        self._fitting: set[tuple[Any, str]] = set()

    def get_spaces(self) -> dict[str, Any]:
        envs = self.envs
        pairs = {agent: envs.spaces(agent) for agent in envs.agents}
        joint = tuple(Dict({a: pair[part] for a, pair in pairs.items()}) for part in (0, 1))
        spaces: dict[str, Any] = {INPUT_ENV_SPACES: joint, INPUT_ENV_SINGLE_SPACES: joint}
        for policy in self.config.policies:
            agents = (*self.config.policy_seats.get(policy, ()), policy, *envs.agents)
            spaces[policy] = next(pairs[agent] for agent in agents if agent in pairs)
        return spaces

    def request(
        self, seed: int, episodes: range, learning: frozenset[str] | None = None
    ) -> Request:
        """These episodes, seated by this runner's mapping."""
        mapping = self.config.policy_mapping_fn
        roster = Roster.ask(mapping, self.envs.agents, episodes, self.module.keys())
        return Request(seed, episodes, roster, learning)

    def play(self, request: Request) -> list[EpisodeBatch]:
        config, callbacks, count = self.config, self._callbacks, len(request.episodes)
        is_training = request.learning is not None
        deterministic = config.deterministic_evaluation if config.explore else True
        policies = {}
        for seat, name, _ in request.roster.parts():
            explores = is_training and config.explore
            manner = (
                None if explores else deterministic,
                explores,
                name in (request.learning or ()),
            )
            policies[seat, name] = self.policy(name, self.envs.seats[seat], *manner)
        if self.envs.is_batched:
            is_safe = all(p.thread_safe for p in policies.values()) and not callbacks.want_episodes
            least = _LEAST_PER_THREAD * (4 if self.envs.task and self.envs.task.scenario else 1)
            batches = in_blocks(
                lambda block: self._play_block(request[block], policies, is_batched=True),
                count,
                min(config.num_threads or usable_cores(), max(1, count // least)) if is_safe else 1,
            )
        else:
            size = len(self.env)
            blocks = (request[first : first + size] for first in range(0, count, size))
            batches = [self._play_block(block, policies, is_batched=False) for block in blocks]
        if callbacks.want_episodes:
            callbacks.end_sample()
            batches[0].logged = dict(self.metrics.reduce())
        return batches

    def policy(
        self,
        name: str,
        seat: Seat,
        deterministic: bool | None = None,
        explores: bool = False,
        learns: bool = False,
    ) -> Policy:
        """How a module plays this seat. A fixed policy acts in training as it would anywhere."""
        module = self.module[name]
        if isinstance(module, FixedModule):
            policy = module.policy(seat.agent, self.envs.task, deterministic)
        elif isinstance(module, ActorModule):
            policy = module.policy(seat.agent, False if explores else deterministic)
        else:
            is_noisy = (explores and learns) or deterministic is False
            policy = user_policy(module, name, seat.agent, self._recipe if is_noisy else None)
        if (module, seat.agent) not in self._fitting:  # Comparing spaces is slow.
            size, space = policy.observation_size or seat.observation_size, policy.action_space
            if size != seat.observation_size or space != seat.action_space:
                raise InputError(
                    f"the policy {name!r} maps {size} numbers to {space}, but {seat.agent} sees "
                    f"{seat.observation_size} and acts in {seat.action_space}"
                )
            self._fitting.add((module, seat.agent))
        return policy

    def _play_block(
        self, request: Request, policies: Mapping[tuple[int, str], Any], is_batched: bool
    ) -> EpisodeBatch:
        size, learning = len(request.episodes), request.learning
        offset = 0 if learning is None else _FIRST_TRAINING_EPISODE
        keys = episode_keys(request.seed, offset + request.episodes.start, size)
        seated, traces = self._seat(request, policies)
        worlds = self.envs.worlds(size, is_batched)
        steps = rollout(worlds, seated, keys)
        if self._callbacks.want_episodes:
            steps = self._callbacks.watch(worlds, request, steps)
        trajectory = None
        if learning:
            recorder = Recorder(worlds, self.envs.seats, traces)
            counts = self._play_out(worlds, recorder.watch(steps))
            # A critic may need what each policy would do at the last observation.
            decider(worlds, seated, keys)(int(spans_of(worlds).end.max()))
            trajectory = recorder.finish()
            returns = trajectory.rewards.sum(axis=0, dtype=np.float64)
        else:
            returns = np.zeros(worlds.rewards.shape)
            counts = self._play_out(worlds, _adding(steps, worlds.rewards, returns))
        begin, end, *_ = spans_of(worlds)
        return EpisodeBatch(
            request.episodes, request.roster, returns, end - begin, end.max(axis=0), counts,
            trajectory,
        )  # fmt: skip

    def _seat(
        self, request: Request, policies: Mapping[tuple[int, str], Any]
    ) -> tuple[list[Policy], dict[str, Any]]:
        """A policy for each seat and, by the name of its place, each learner's trace if needed."""
        parts, traces = defaultdict(list), {}
        for seat, name, held in request.roster.parts():
            policy = policies[seat, name]
            is_traced = self._recipe.is_on_policy and name in (request.learning or ())
            if is_traced:
                policy = policy.traced(len(held))
                traces[Place(seat, name).name] = policy.trace
            parts[seat].append(Share(policy, np.flatnonzero(held), sees_all=is_traced))
        return [
            each[0].policy if len(each) == 1 else Mixture(each) for each in parts.values()
        ], traces

    def _play_out(self, worlds: Worlds | EnvList, steps: Iterator[int]) -> Counts | None:
        if isinstance(worlds, Worlds):
            return count_hits(worlds, steps)
        with counting_within([env.worlds for env in self.envs.inner[: len(worlds.envs)]]) as counts:
            deque(steps, maxlen=0)
        return np.concatenate(counts, axis=1) if counts else None

    def sample(self, *, num_episodes: int | None = None, **kwargs: Any) -> list[EpisodeBatch]:
        """Play this runner's next episodes, which no other runner's `sample` plays."""
        count = num_episodes or self.config.num_envs_per_env_runner
        first = (self.worker_index << 32) + self._sampled
        self._sampled += count
        batches = self.play(self.request(self._own_seed, range(first, first + count)))
        self._unreported += batches
        return batches

    def get_metrics(self) -> Any:
        batches, self._unreported = self._unreported, []
        return episode_metrics(batches, self.envs.agents) if batches else {}

    def get_state(
        self, components: Any = None, *, not_components: Any = None, **kwargs: Any
    ) -> Any:
        state: dict[str, Any] = {"runner": type(self).__name__}  # RLlib cannot save an empty state.
        if self._check_component(COMPONENT_RL_MODULE, components, not_components):
            state[COMPONENT_RL_MODULE] = self.module.get_state()
        return state

    def set_state(self, state: Any) -> None:
        weights = _fetched(state).get(COMPONENT_RL_MODULE)
        if weights is not None:
            self.module.set_state(_fetched(weights))

    def get_ctor_args_and_kwargs(self) -> tuple[tuple[()], dict[str, Any]]:
        return (), {"config": self.config}

    def assert_healthy(self) -> None:
        assert self.env and self.module is not None

    def stop(self) -> None:
        if self.env:
            self.envs.close()


def _adding(steps: Iterator[int], rewards: Any, returns: Any) -> Iterator[int]:
    for step in steps:
        returns += rewards
        yield step


def _fetched(value: Any) -> Any:
    return ray.get(value) if isinstance(value, ray.ObjectRef) else value
