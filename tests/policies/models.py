"""Untrained actors and models, and a NumPy reading of what they compute."""

import numpy as np

from predprey_env import Task
from predprey_env.env.task import role_of
from predprey_env.kernels.mlp import parameter_count
from predprey_env.policies.actor import Actor, ActorSpec
from predprey_env.policies.model import Model


def random_actor(widths, head, seed=0, **spec):
    parameters = np.random.default_rng(seed).normal(0, 0.4, parameter_count(widths))
    return Actor(ActorSpec(widths=widths, head=head, **spec), parameters.astype(np.float32))


def random_model(**options):
    task = Task(**options)
    head = "gumbel" if task.continuous_actions else "choice"
    actors = {
        agent: random_actor((task.observation_size(role_of(agent)), 8, 5), head, seed)
        for seed, agent in enumerate(task.agents)
    }
    return Model("untrained", task, actors)


def plain_forward(parameters, widths, inputs):
    """The outputs for (sample, feature) inputs, in double precision."""
    rest, values = parameters.astype(float), inputs
    for layer, width in enumerate(widths[1:]):
        size = width * values.shape[1]
        weights, biases, rest = np.split(rest, [size, size + width])
        values = (np.maximum(values, 0) if layer else values) @ weights.reshape(
            width, -1
        ).T + biases
    return values
