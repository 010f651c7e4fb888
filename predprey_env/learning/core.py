"""What every algorithm shares: which policies learn where, their state, and the round's losses."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from predprey_env.base.errors import RunError
from predprey_env.learning.actors import Actors, LearningActor, Place
from predprey_env.learning.critics import CriticMaker
from predprey_env.learning.networks import Networks
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.threads import ThreadGovernor
from predprey_env.rollout.trajectory import Seat, Trajectory

# For each place, the worlds of a trajectory in which the policy held the seat.
Held = Mapping[Place, NDArray[np.bool_]]
R = TypeVar("R", bound=Recipe)


class Core(ABC, Generic[R]):
    """A place learns from the first round in which it is held, for as long as its policy may."""

    def __init__(
        self, seats: Sequence[Seat], recipe: R, seed: int, threads: int, device: torch.device
    ) -> None:
        self.seats, self.recipe, self.seed, self.device = seats, recipe, seed, device
        self.updates = self.samples = 0
        # Every place that has ever learned, in order. That of a removed policy has no policy.
        self.places: list[Place] = []
        # The networks of the places that learn now, and the state of all others by name.
        self.networks: list[Networks] = []
        self._resting: dict[str, Any] = {}
        self._learning: list[Place] = []
        self._threads = ThreadGovernor(threads)
        self._losses: dict[tuple[str, tuple[str, ...]], list[Tensor]] = defaultdict(list)

    @abstractmethod
    def build(self, places: Sequence[Place]) -> None:
        """Make the networks for these places, with `new_actors` and `new_critics`."""

    @abstractmethod
    def update(self, trajectory: Trajectory, held: Held, progress: float) -> None:
        """Learn from a round, counting `updates` and `samples`. `progress` runs from 0 to 1."""

    def alike(self, places: Sequence[Place]) -> list[list[Place]]:
        """The places in cohorts whose actors have one shape."""
        cohorts = defaultdict(list)
        for place in places:
            cohorts[self._actors[place.policy].kind(self.seats[place.seat])].append(place)
        return list(cohorts.values())

    def new_actors(self, cohort: Sequence[Place]) -> Actors:
        self.networks.append(
            actors := Actors(self.seats, cohort, self._actors, self.recipe, self.device)
        )
        return actors

    def new_critics(
        self, names: Sequence[str], seats: Sequence[int], with_actions: bool, outputs: int = 1
    ) -> Networks:
        maker = CriticMaker(self.seats, with_actions, self.recipe, self._generator, self.device)
        self.networks.append(maker.make([f"critic:{name}" for name in names], seats, outputs))
        return self.networks[-1]

    def log(self, name: str, policies: Sequence[str], values: Tensor) -> None:
        """Report a value for each of these policies. Its mean over the round is a metric."""
        self._losses[name, tuple(policies)].append(values.detach())

    def seat(self, places: Sequence[Place], actors: Mapping[str, LearningActor]) -> None:
        """Add these places. Those whose policy is among `actors` learn from now on."""
        entropy = [self.seed, len(self.places)] if self.places else self.seed
        known = set(self.places)
        self.places += sorted(place for place in places if place not in known)
        learning = sorted(place for place in self.places if place.policy in actors)
        if learning != self._learning:
            self._rest()
            self._actors, self._generator = actors, np.random.default_rng(entropy)
            self.build(learning)
            self._learning = learning
            for networks in self.networks:
                networks.set_state(self._resting)

    def _rest(self) -> None:
        self._resting, self.networks, self._learning = self._network_states(), [], []

    def _network_states(self) -> dict[str, Any]:
        return self._resting | {k: v for each in self.networks for k, v in each.get_state().items()}

    def forget(self, policy: str) -> None:
        """Drop all that belongs to a policy, so that its name is free for another."""
        self._rest()
        self.places = [Place(p.seat, "") if p.policy == policy else p for p in self.places]
        self._resting = {k: v for k, v in self._resting.items() if not k.endswith(f":{policy}")}

    def learn(
        self,
        trajectory: Trajectory,
        held: Held,
        actors: Mapping[str, LearningActor],
        progress: float = 0.0,
    ) -> dict[str, dict[str, float]]:
        """Learn from a round, changing the actors' modules. Returns each policy's mean losses."""
        found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

        def work() -> int:
            self.seat(list(held), actors)
            cohorts = [networks for networks in self.networks if isinstance(networks, Actors)]
            before = self.updates
            self._losses.clear()
            for cohort in cohorts:
                cohort.read_modules()
            self.update(trajectory, held, progress)
            total = sum(float(cohort.state[0].sum()) for cohort in cohorts)
            for (name, policies), values in self._losses.items():
                for policy, mean in zip(
                    policies, torch.stack(values).mean(0).tolist(), strict=True
                ):
                    found[policy][name].append(mean)
                    total += mean
            if not np.isfinite(total):
                raise RunError(
                    f"a loss turned NaN or infinite by update {self.updates:,}; "
                    "try a lower lr, and check the env's rewards and observations"
                )
            for cohort in cohorts:
                cohort.write_modules()
            return self.updates - before

        # Around the copying too: one threaded torch op leaves a thread spinning for milliseconds.
        self._threads.run(work)
        return {p: {k: sum(v) / len(v) for k, v in each.items()} for p, each in found.items()}

    def get_state(self) -> dict[str, Any]:
        """Plain arrays and numbers. The seed and the count of updates are all the random state."""
        return {
            "updates": self.updates,
            "seed": self.seed,
            "seats": np.array([place.seat for place in self.places], np.int64),
            "policies": np.array([place.policy for place in self.places], np.str_),
            "networks": self._network_states(),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        self.updates, self.seed = int(state["updates"]), int(state["seed"])
        self.places = list(map(Place, state["seats"].tolist(), state["policies"].tolist()))
        self._resting, self.networks, self._learning = dict(state.get("networks", {})), [], []
