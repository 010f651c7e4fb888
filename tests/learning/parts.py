from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import nn

from predprey_env.learning.actors import LearningActor, Place
from predprey_env.learning.initial import glorot
from predprey_env.learning.module_stack import FlatParameters, flatten
from predprey_env.policies.actor import ActorSpec, output_width
from predprey_env.rollout.trajectory import Seat, Spans, Trajectory

CPU = torch.device("cpu")
PUSH = Box(-1, 1, (2,), np.float32)
SEATS = [Seat("a", 4, PUSH), Seat("b", 3, PUSH)]
PLACES = [Place(0, "a"), Place(1, "b")]


def flat_parameters(module):
    return flatten(module.parameters())


def learning_actors(head="gumbel", noise=1.0, is_mlp=True, learned_noise=False):
    """Without `is_mlp` they are the same networks, passed off as anybody's modules."""
    rng, actors = np.random.default_rng(1), {}
    for seat in SEATS:
        widths = (seat.observation_size, 16, 16, output_width(head, PUSH, learned_noise))
        layers = [each for pair in pairwise(widths) for each in (nn.Linear(*pair), nn.ReLU())]
        network = nn.Sequential(*layers[:-1])
        flat = FlatParameters(network.parameters())
        flat().copy_(torch.tensor(glorot(widths, rng)))
        spec = ActorSpec(
            widths=widths if is_mlp else widths[-1:],
            head=head,
            noise=noise,
            learned_noise=learned_noise,
        )
        actors[seat.agent] = LearningActor(network, flat, spec)
    return actors


def random_trajectory(**changes):
    """Four worlds of five steps."""
    rng = np.random.default_rng(0)
    arrays = (rng.normal(size=s).astype(np.float32) for s in ((6, 7, 4), (6, 2, 2, 4), (5, 2, 4)))
    spans = Spans(*(np.full((2, 4), value) for value in (0, 5, False, True)))
    return replace(Trajectory(SEATS, *arrays, spans, {}), **changes)
