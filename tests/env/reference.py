"""The rules of docs/env.md in plain Python, one body at a time. It shares no code with the env."""

import math
from dataclasses import dataclass

DEFAULTS = {
    "num_predators": 3,
    "num_prey": 1,
    "num_obstacles": 0,
    "max_cycles": 25,
    "continuous_actions": True,
    "terminate_on_capture": False,
    "sensor_range": None,
    "edge_penalty": False,
    "predator_radius": 0.075,
    "predator_acceleration": 3.0,
    "predator_max_speed": 1.0,
    "predator_mass": 1.0,
    "prey_radius": 0.05,
    "prey_acceleration": 4.0,
    "prey_max_speed": 1.3,
    "prey_mass": 1.0,
    "obstacle_radius": 0.2,
    "dt": 0.1,
    "damping": 0.25,
    "contact_force": 100.0,
    "contact_margin": 0.001,
    "wall_stiffness": 300.0,
    "arena_size": 1.0,
    "hit_reward": 10.0,
    "team_reward": 1.0,
    "distance_reward": 0.0,
    "predators_to_hit": 1,
    "support_range": 0.25,
    "observation_noise": 0.0,
    "nearest": None,
    "scenario": None,
}
PUSHES = [0, -1, 1, -1j, 1j]


@dataclass(eq=False)
class Body:
    """Vectors are complex numbers: x + iy."""

    name: str
    kind: str
    position: complex
    velocity: complex = 0j


def distance(one, other):
    return abs(one.position - other.position)


def softplus(x):
    return max(x, 0) + math.log1p(math.exp(-abs(x)))


def shortened(vector, length):
    return vector * length / abs(vector) if abs(vector) > length else vector


def edge_cost(x):
    if x < 0.9:
        return 0
    return (x - 0.9) * 10 if x < 1 else min(math.exp(2 * x - 2), 10)


class Reference:
    def __init__(self, positions, velocities, obstacles, **options):
        self.rules = DEFAULTS | options
        self.predators, self.prey, self.obstacles = (
            [Body(f"{kind}_{index}", kind, 0j) for index in range(self.rules[count])]
            for kind, count in [
                ("predator", "num_predators"),
                ("prey", "num_prey"),
                ("obstacle", "num_obstacles"),
            ]
        )
        self.agents = self.predators + self.prey
        self.bodies = self.agents + self.obstacles
        for body, position in zip(self.bodies, [*positions, *obstacles], strict=True):
            body.position = complex(*position)
        for body, velocity in zip(self.agents, velocities, strict=True):
            body.velocity = complex(*velocity)
        self.steps = 0

    def constant(self, body, name):
        value = self.rules[f"{body.kind}_{name}"]
        return value[int(body.name.partition("_")[2])] if isinstance(value, list) else value

    def gap(self, one, other):
        radii = self.constant(one, "radius") + self.constant(other, "radius")
        return distance(one, other) - radii

    def is_hit(self, predator, prey):
        helpers = [
            other
            for other in self.predators
            if other is not predator and distance(other, prey) <= self.rules["support_range"]
        ]
        return self.gap(predator, prey) < 0 and 1 + len(helpers) >= self.rules["predators_to_hit"]

    def force(self, body, action):
        rules = self.rules
        push = complex(*action) if rules["continuous_actions"] else PUSHES[action]
        total = self.constant(body, "acceleration") * shortened(push, 1)
        for other in self.bodies:
            if other is not body:
                away = body.position - other.position
                if not away:
                    away = -1 if self.bodies.index(body) < self.bodies.index(other) else 1
                margin = rules["contact_margin"]
                depth = margin * softplus(-self.gap(body, other) / margin)
                total += rules["contact_force"] * depth * away / abs(away)
        for x, axis in (body.position.real, 1), (body.position.imag, 1j):
            depth = max(0, abs(x) + self.constant(body, "radius") - rules["arena_size"])
            total += rules["wall_stiffness"] * depth * (-axis if x > 0 else axis)
        return total

    def step(self, actions):
        """Rewards and hits by agent, then whether the episode terminated or was truncated."""
        rules = self.rules
        forces = [self.force(body, actions[body.name]) for body in self.agents]
        for body, force in zip(self.agents, forces, strict=True):
            velocity = (1 - rules["damping"]) * body.velocity
            velocity += rules["dt"] * force / self.constant(body, "mass")
            body.velocity = shortened(velocity, self.constant(body, "max_speed"))
            body.position += rules["dt"] * body.velocity
        pairs = [(p, q) for p in self.predators for q in self.prey if self.is_hit(p, q)]
        hits = {body.name: sum(body in pair for pair in pairs) for body in self.agents}
        rewards, shaping = {}, rules["distance_reward"]
        for body in self.predators:
            own = hits[body.name]
            earned = rules["hit_reward"] * (own + rules["team_reward"] * (len(pairs) - own))
            rewards[body.name] = earned - shaping * min(distance(body, q) for q in self.prey)
        for body in self.prey:
            rewards[body.name] = -rules["hit_reward"] * hits[body.name]
            rewards[body.name] += shaping * min(distance(body, p) for p in self.predators)
            if rules["edge_penalty"]:
                for x in body.position.real, body.position.imag:
                    rewards[body.name] -= edge_cost(abs(x) / rules["arena_size"])
        self.steps += 1
        terminated = rules["terminate_on_capture"] and all(hits[body.name] for body in self.prey)
        return rewards, hits, terminated, not terminated and self.steps >= rules["max_cycles"]

    def observation(self, body):
        """Without any noise."""
        slots, sight = self.rules["nearest"], self.rules["sensor_range"] or math.inf

        def sensed(kind):
            others = [other for other in kind if other is not body]
            if slots:
                others = sorted(others, key=lambda other: distance(body, other))
            others = [other if distance(body, other) <= sight else None for other in others]
            return (others + [None] * slots)[:slots] if slots else others

        vectors = [body.velocity, body.position]
        for kind in self.obstacles, self.predators, self.prey:
            vectors += [other.position - body.position if other else 0j for other in sensed(kind)]
        vectors += [other.velocity if other else 0j for other in sensed(self.prey)]
        return flat(vectors)

    def state(self):
        moving = [vector for body in self.agents for vector in (body.position, body.velocity)]
        return flat(moving + [body.position for body in self.obstacles])


def flat(vectors):
    return [part for vector in vectors for part in (vector.real, vector.imag)]
