"""The task's options, and the agents and spaces that follow from them."""

from typing import Annotated, Literal

import numpy as np
from gymnasium.spaces import Box, Discrete
from pydantic import Field

from predprey_env.base.settings import Amount, Count, Flag, Fraction, Positive, Settings, Whole

Role = Literal["predator", "prey"]

# The options that shape observations and actions. A network fits only tasks that share them.
SHAPING_OPTIONS = ("num_predators", "num_prey", "num_obstacles", "continuous_actions")

# The physics counts steps in 32 bits.
MOST_STEPS = 10**9

# The push of each discrete action, in MPE's order: none, left, right, down, up.
DISCRETE_PUSHES = np.array([[0, -1, 1, 0, 0], [0, 0, 0, -1, 1]], np.float32)


def role_of(agent: str) -> Role:
    return "predator" if agent.startswith("predator") else "prey"


class Task(Settings):
    """Every option of the env. The defaults are the paper's task; docs/env.md explains each."""

    num_predators: Annotated[Count, Field(le=1000)] = 3
    num_prey: Annotated[Count, Field(le=1000)] = 1
    num_obstacles: Annotated[Whole, Field(le=1000)] = 0
    max_cycles: Annotated[Count, Field(le=MOST_STEPS)] = 25
    continuous_actions: Flag = True
    terminate_on_capture: Flag = False
    sensor_range: Positive | None = None
    edge_penalty: Flag = False

    predator_radius: Positive = 0.075
    predator_acceleration: Amount = 3.0
    predator_max_speed: Positive = 1.0
    predator_mass: Annotated[Positive, Field(ge=1e-6)] = 1.0
    prey_radius: Positive = 0.05
    prey_acceleration: Amount = 4.0
    prey_max_speed: Amount = 1.3
    prey_mass: Annotated[Positive, Field(ge=1e-6)] = 1.0
    obstacle_radius: Positive = 0.2

    dt: Positive = 0.1
    damping: Fraction = 0.25
    contact_force: Amount = 100.0
    contact_margin: Annotated[Positive, Field(ge=1e-9)] = 0.001
    wall_stiffness: Amount = 300.0
    arena_size: Positive = 1.0
    hit_reward: Amount = 10.0

    @property
    def predators(self) -> list[str]:
        return [f"predator_{index}" for index in range(self.num_predators)]

    @property
    def prey(self) -> list[str]:
        return [f"prey_{index}" for index in range(self.num_prey)]

    @property
    def agents(self) -> list[str]:
        return self.predators + self.prey

    def observation_slices(self, role: Role) -> dict[str, slice]:
        """Where each named part lies in the observation of an agent of this role."""
        pairs = {
            "velocity": 1,
            "position": 1,
            "obstacle_offsets": self.num_obstacles,
            "predator_offsets": self.num_predators - (role == "predator"),
            "prey_offsets": self.num_prey - (role == "prey"),
            "prey_velocities": self.num_prey - (role == "prey"),
        }
        slices, start = {}, 0
        for name, count in pairs.items():
            slices[name] = slice(start, start + 2 * count)
            start += 2 * count
        return slices

    def observation_size(self, role: Role) -> int:
        return self.observation_slices(role)["prey_velocities"].stop

    def observation_space(self, role: Role) -> Box:
        return Box(-np.inf, np.inf, (self.observation_size(role),), np.float32)

    def action_space(self) -> Box | Discrete:
        if self.continuous_actions:
            return Box(-1.0, 1.0, (2,), np.float32)
        return Discrete(DISCRETE_PUSHES.shape[1])
