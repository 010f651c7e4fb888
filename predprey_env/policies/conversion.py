"""From small torch networks to a model, whose file needs neither torch nor their code."""

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from predprey_env.base.errors import InputError
from predprey_env.env.task import ROLES, Task, role_of
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec, output_width
from predprey_env.policies.lineup import read_teams
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent, bind, origin, task_for
from predprey_env.policies.policy import ActionSpace, Floats

_PROBES = 3000
# Well above float32's rounding, which differs between torch and our kernels.
_TOLERANCE = 1e-4
_ACTIVATIONS: dict[str, Any] = {"relu": lambda z: np.maximum(z, 0), "tanh": np.tanh}

Layers = list[tuple[Floats, Floats]]


def to_model(predators: Any = None, prey: Any = None, **options: Any) -> Model:
    """A model whose actors act as these torch modules, RLlib modules or trained actors do.

    Teams and `options` are as for `evaluate`. A lone policy takes all the seats of its team, and
    None leaves a seat or a team out.
    """
    teams = read_teams(predators, prey, options)
    task, actors = task_for(teams[0] + teams[1], options), {}
    for role, team in zip(ROLES, teams, strict=True):
        agents = task.team(role)
        if len(team) not in (1, len(agents)):
            raise InputError(
                f"the task has {len(agents)} {role} seats, but the team has {len(team)}"
            )
        for agent, source in zip(agents, cycle(team)):
            if source is not None:
                actors[agent] = convert(source, task, agent)
    if not actors:
        raise InputError("name the predators, the prey, or both")
    return Model("converted", task, actors)


def convert(source: Any, task: Task, agent: str) -> Actor:
    policy = bind(source, task, agent)
    if isinstance(trained := origin(policy), ModelAgent):
        actor = trained.model.actor(trained.agent)
        return Actor(actor.spec, actor.parameters.copy())
    network: Any = getattr(policy, "network", None)
    if network is None:
        raise InputError(f"{policy.name} is no torch module or trained actor, so it has no weights")
    generator = np.random.default_rng(0)
    reach = 2.5 * max(1, task.arena_size) * generator.choice([0.1, 0.4, 1], (_PROBES, 1))
    size = task.observation_size(role_of(agent))
    probes = (reach * generator.uniform(-1, 1, (_PROBES, size))).astype(np.float32)
    expected, space = bind(policy.source, task, agent, True)(probes), policy.action_space
    for activation, layers in _chains(network.linear_calls(policy, probes), probes):
        for actor in _readings(policy, activation, layers, probes):
            if _agree(ActorPolicy(policy.name, actor, space)(probes), expected, space):
                return actor
    raise InputError(
        f"{policy.name} does not convert: no model acts as it does. A model holds linear layers "
        "with ReLU or with tanh between them, then tanh, a clip to [-1, 1], an argmax or nothing"
    )


def _chains(calls: list[Any], probes: Floats) -> Iterator[tuple[str, Layers]]:
    """Each run of layers that starts from the observation, with one activation between them."""
    for name, activate in _ACTIVATIONS.items():
        chains: list[tuple[Floats, Layers]] = [(probes, [])]
        for call in calls:
            for values, layers in chains:
                if values.shape == call.inputs.shape and np.allclose(
                    values, call.inputs, atol=1e-6
                ):
                    chains.append((activate(call.outputs), [*layers, (call.weight, call.bias)]))
                    yield name, chains[-1][1]
                    break


def _readings(policy: Any, activation: str, layers: Layers, probes: Floats) -> Iterator[Actor]:
    """The actors that these layers may be part of, the one that can also sample first."""
    space, (weight, bias) = policy.action_space, layers[-1]

    def actor(weight: Floats, bias: Floats, **spec: Any) -> Actor:
        chain = [*layers[:-1], (weight, bias)]
        spec |= {"widths": (probes.shape[1], *(len(b) for _, b in chain)), "activation": activation}
        parameters = np.concatenate([part.ravel() for layer in chain for part in layer])
        return Actor(ActorSpec(**spec), parameters)

    if head := hasattr(policy, "head") and policy.head():
        inputs = policy.distribution_inputs(probes)
        # Outputs that no layer gives are constants, as with RLlib's `free_log_std`.
        constants = inputs[:, len(bias) :]
        if len(bias) <= inputs.shape[1] and (constants == constants[0]).all():
            padded = np.pad(weight, [(0, constants.shape[1]), (0, 0)])
            yield actor(padded, np.append(bias, constants[0]), **head.model_dump())
    heads: Any = ["choice"] if isinstance(space, Discrete) else ["raw", "linear", "tanh"]
    for name in heads:
        if (width := output_width(name, space)) <= len(bias):
            yield actor(weight[:width], bias[:width], head=name, noise=0, deterministic=True)


def _agree(actions: Any, expected: Any, space: ActionSpace) -> bool:
    if isinstance(space, Discrete):
        return bool(np.mean(actions != expected) < 1e-3)  # Rounding may settle a tie otherwise.
    return np.allclose(actions, expected, 0, _TOLERANCE * max(1, np.abs(expected).max()))
