"""Models whose behaviour is known without training."""

import numpy as np

from predprey_env.env.task import Task, role_of
from predprey_env.kernels.mlp import parameter_count, split_layers
from predprey_env.policies.actor import Actor, ActorSpec
from predprey_env.policies.model import Model


def linear_model(seed, task=None, name=None):
    """Predators that push roughly at the prey, each in its own way, and a prey that wanders."""
    task, random, actors = task or Task(), np.random.default_rng(seed), {}
    for agent in task.agents:
        widths = (task.observation_size(role_of(agent)), task.action_size(role_of(agent)))
        parameters = random.normal(0, 0.3, parameter_count(widths)).astype(np.float32)
        if role_of(agent) == "predator":
            [(weight, _)] = split_layers(parameters, widths)
            first = task.observation_slices("predator")["prey_offsets"].start
            weight[:2, first : first + 2] += 3 * np.eye(2)
        actors[agent] = Actor(ActorSpec(widths=widths, head="tanh", noise=0.5), parameters)
    return Model(name or f"linear_{seed}", task, actors, {"seed": seed})


def switcher_model(task=None, **provenance):
    """Switchers that pick the Chaser or the Interceptor at random."""
    task = task or Task()
    widths = (task.observation_size("predator"), 2)
    spec = ActorSpec(widths=widths, head="choice", chooses_between=("chaser", "interceptor"))
    actor = Actor(spec, np.zeros(parameter_count(widths), np.float32))
    actors = dict.fromkeys(task.predators, actor)
    return Model("switcher", task, actors, provenance)
