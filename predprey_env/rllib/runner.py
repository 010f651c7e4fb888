"""An EnvRunner that plays whole batches of episodes and returns arrays."""

import secrets
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

import ray
from gymnasium.spaces import Dict
from ray.rllib.core import COMPONENT_RL_MODULE
from ray.rllib.env import INPUT_ENV_SINGLE_SPACES, INPUT_ENV_SPACES
from ray.rllib.env.env_runner import EnvRunner
from ray.rllib.utils.checkpoints import Checkpointable

from predprey_env.base.errors import InputError
from predprey_env.kernels.noise import episode_keys
from predprey_env.learning.transitions import Layout, Seat
from predprey_env.policies.modules import module_policy
from predprey_env.policies.policy import Policy
from predprey_env.rllib.arena import Arena
from predprey_env.rllib.batches import EpisodeBatch, collect
from predprey_env.rllib.mapping import candidates, seating
from predprey_env.rllib.metrics import episode_metrics
from predprey_env.rollout.loop import play_in_blocks

# Training takes its episodes from far along a seed's sequence, so evaluation never meets them.
_FIRST_TRAINING_EPISODE = 2**48


class BatchedEnvRunner(EnvRunner, Checkpointable):
    """The algorithm numbers the episodes, so a runner has no random state to lose or to repeat."""

    def __init__(self, config: Any, **kwargs: Any) -> None:
        super().__init__(config=config, **kwargs)
        self.worker_index = kwargs.get("worker_index") or 0
        self._own_seed = secrets.randbits(64) if config.seed is None else config.seed
        self._sampled = 0
        self._unreported: list[EpisodeBatch] = []
        self.make_env()
        self.make_module()

    def make_env(self) -> None:
        self.stop()
        self.arena = Arena(self.config, self.worker_index, self.config.num_envs_per_env_runner)
        self.env = self.arena.envs
        recipe = self.config.recipe()
        self._layout = Layout(self.arena.seats, recipe.n_step, recipe.gamma)

    def make_module(self) -> None:
        spec = self.config.get_multi_rl_module_spec(spaces=self.get_spaces(), inference_only=True)
        if self.config.in_evaluation:
            # Policies that only train have no seat here from which to take their spaces.
            seated = set().union(*candidates(self.config, self.arena.agents))
            spec.remove_modules(list(spec.rl_module_specs.keys() - seated))
        self.module = spec.build()
        self._fitting: set[tuple[str, str]] = set()

    def get_spaces(self) -> dict[str, Any]:
        arena, found = self.arena, {}
        for config in filter(None, (self.config.get_evaluation_config_object(), self.config)):
            for agent, policies in zip(arena.agents, candidates(config, arena.agents), strict=True):
                found.update(dict.fromkeys(policies, arena.spaces[agent]))
        joint = tuple(Dict({a: pair[part] for a, pair in arena.spaces.items()}) for part in (0, 1))
        unseated = dict.fromkeys(self.config.policies, arena.spaces[arena.agents[0]])
        return {INPUT_ENV_SPACES: joint, INPUT_ENV_SINGLE_SPACES: joint} | unseated | found

    def play(
        self, seed: int, episodes: range, learners: Mapping[str, str] | None = None
    ) -> list[EpisodeBatch]:
        """Play a seed's episodes. To train, pass the learning policy of each seat that has one."""
        offset = 0 if learners is None else _FIRST_TRAINING_EPISODE
        keys = episode_keys(seed, offset + episodes.start, len(episodes))
        groups = defaultdict(list)
        for place, number in enumerate(episodes):
            groups[seating(self.config, self.arena.agents, number)].append(place)
        arena, batches = self.arena, []
        native = arena.is_native
        for policy_ids, places in groups.items():
            seats = dict(zip(arena.agents, policy_ids, strict=True))
            policies = self._policies(seats, exploring=learners is not None and self.config.explore)
            is_learner = [learners.get(a) == p for a, p in seats.items()] if learners else None
            summarise = partial(
                collect,
                seating=seats,
                policies=policies,
                layout=self._layout,
                is_learner=is_learner,
            )
            make_worlds = arena.native_worlds if native else arena.env_list
            at_once = len(places) if native else len(arena.envs)
            threads = self.config.num_threads if native else 1
            for first in range(0, len(places), at_once):
                chosen = places[first : first + at_once]
                for batch in play_in_blocks(
                    make_worlds, policies, keys[chosen], summarise, threads
                ):
                    size = len(batch.lengths)
                    batch.numbers, chosen = [episodes[p] for p in chosen[:size]], chosen[size:]
                    batches.append(batch)
        return batches

    def _policies(self, seats: Mapping[str, str], exploring: bool) -> list[Policy]:
        deterministic = False if exploring else self.config.deterministic_evaluation
        policies = []
        for seat in self.arena.seats:
            name = seats[seat.agent]
            policy = module_policy(self.module[name], self.arena.task, deterministic)
            if (name, seat.agent) not in self._fitting:  # Comparing spaces is slow.
                _require_fit(name, policy, seat)
                self._fitting.add((name, seat.agent))
            policies.append(policy)
        return policies

    def sample(self, *, num_episodes: int | None = None, **kwargs: Any) -> list[EpisodeBatch]:
        """Play this runner's next episodes, which no other runner's `sample` plays."""
        count = num_episodes or self.config.num_envs_per_env_runner
        first = (self.worker_index << 32) + self._sampled
        self._sampled += count
        batches = self.play(self._own_seed, range(first, first + count))
        self._unreported += batches
        return batches

    def get_metrics(self) -> Any:
        batches, self._unreported = self._unreported, []
        return episode_metrics(batches) if batches else {}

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
            self.arena.close()


def _require_fit(name: str, policy: Policy, seat: Seat) -> None:
    size = policy.observation_size or seat.observation_size
    if size != seat.observation_size or policy.action_space != seat.action_space:
        raise InputError(
            f"the policy {name!r} maps {size} numbers to {policy.action_space}, but "
            f"{seat.agent} sees {seat.observation_size} and acts in {seat.action_space}"
        )


def _fetched(value: Any) -> Any:
    return ray.get(value) if isinstance(value, ray.ObjectRef) else value
