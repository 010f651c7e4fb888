"""Our policies as RLlib modules. They work under our runner and under the stock ones."""

import copy
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import count, pairwise
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModule, RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import Tensor, nn

from predprey_env.base.errors import InputError
from predprey_env.env.task import ROLES, Role, Task
from predprey_env.learning.actors import LearningActor
from predprey_env.learning.heads import ActionHead
from predprey_env.learning.initial import fresh_actor, resumed_actor, seat_actor
from predprey_env.learning.module_stack import FlatParameters
from predprey_env.learning.recipe import MADDPGRecipe
from predprey_env.policies.actor import Actor, ActorPolicy
from predprey_env.policies.custom import CustomPolicy
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import Model
from predprey_env.policies.names import ModelAgent, bind, keeps_state, origin, read_source, task_for
from predprey_env.policies.policy import Floats, Policy
from predprey_env.policies.quirks import Quirky
from predprey_env.policies.scripted import Random

# The options of a recipe that shape an actor.
ACTOR_OPTIONS = ("hidden_widths", "action_head", "action_noise", "deterministic_inference")
# What else an actor's `model_config` may hold.
_OTHER_KEYS = (
    "recipe_class", "seed", "start_from", "parent", "identified",
    "fcnet_hiddens", "fcnet_activation",
)  # fmt: skip
# A stock runner does not say when an episode ends, so this many instances of a class are kept.
_MOST_INSTANCES = 10_000


def identified_agents(module: Any) -> tuple[str, ...]:
    """The agents whose one-hot id ends the module's observation."""
    options = module.model_config if isinstance(module.model_config, Mapping) else {}
    return tuple(options.get("identified", ()))


def one_hot_id(module: Any, agent: str) -> Floats:
    agents = identified_agents(module)
    if agents and agent not in agents:
        raise InputError(f"a policy that has ids for {', '.join(agents)} cannot play {agent}")
    return np.array([each == agent for each in agents], np.float32)


def _fitting_roles(module: Any, task: Task | None) -> list[Role]:
    shapes = module.observation_space.shape, module.action_space.shape
    return [
        role
        for role in ROLES
        if task and ((task.observation_size(role),), task.action_space(role).shape) == shapes
    ]


class FixedModule(RLModule):
    """A scripted policy, a saved actor or a user's callable. It has nothing to train."""

    framework = "torch"

    def setup(self) -> None:
        self._policies: dict[tuple[str | None, Task | None, bool | None], Policy] = {}
        self._instances: OrderedDict[int, Policy] = OrderedDict()
        self._numbers = count(1)
        roles = _fitting_roles(self, getattr(self.observation_space, "task", None))
        self._role = roles[0] if len(roles) == 1 else None

    def as_source(self, task: Task | None = None) -> Any:
        return self.model_config["source"]

    def policy(self, agent: str | None, task: Task | None, deterministic: bool | None) -> Policy:
        """Each seat has its own. `task` is the env's, if the env is ours."""
        key = (agent, task, deterministic)
        if key not in self._policies:
            self._policies[key] = self._build(self.as_source(), *key)
        return self._policies[key]

    def _build(
        self, source: Any, agent: str | None, task: Task | None, deterministic: bool | None
    ) -> Policy:
        if task is None:
            if origin(source) == "random":
                return Random("random", self.action_space)
            if not isinstance(source, str | ModelAgent | Quirky | Policy | nn.Module):
                return CustomPolicy(source, self.action_space)
            task, agent = task_for([source], self.model_config["env_config"]), None
        return bind(source, task, agent, deterministic)

    def get_initial_state(self) -> Any:
        """A policy with a `reset()` has a numbered instance for each agent's episode."""
        return {"instance": np.zeros(1)} if keeps_state(self.as_source()) else {}

    def _forward(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Any]:
        """For the stock runners, whose batch has the rows of any agents in any episodes."""
        task, seat = getattr(self.observation_space, "task", None), self._role
        observations = torch.as_tensor(batch[Columns.OBS]).cpu().numpy()
        if not self.is_stateful():
            policy = self.policy(seat, task, None)
            policy.seed(np.random.randint(2**62))  # RLlib seeds this apart for each runner.
            return {Columns.ACTIONS: torch.from_numpy(policy(observations))}
        numbers = [int(n) or next(self._numbers) for n in batch[Columns.STATE_IN]["instance"]]
        for number in numbers:
            if number not in self._instances:
                source = copy.deepcopy(origin(self.as_source()))
                self._instances[number] = self._build(source, seat, task, None)
                self._instances[number].reset()
            self._instances.move_to_end(number)
        actions = [self._instances[n](seen) for n, seen in zip(numbers, observations, strict=True)]
        while len(self._instances) > max(_MOST_INSTANCES, len(numbers)):
            self._instances.popitem(last=False)
        state = {"instance": torch.tensor(numbers, dtype=torch.float64)[:, None]}
        return {Columns.ACTIONS: torch.from_numpy(np.array(actions)), Columns.STATE_OUT: state}


class ActorModule(TorchRLModule):
    """An MLP with one of our heads. Its critics belong to the learner."""

    def setup(self) -> None:
        options = dict(self.model_config)
        stock = asdict(DefaultModelConfig())
        for key in options.keys() - {*ACTOR_OPTIONS, *_OTHER_KEYS}:
            if key not in stock or options[key] != stock[key]:
                raise InputError(
                    f"our actors do not support {key!r} in model_config; they take fcnet_hiddens "
                    "and fcnet_activation, and any other network can be your own TorchRLModule"
                )
        chosen = {key: options[key] for key in ACTOR_OPTIONS if key in options}
        if "fcnet_hiddens" in options:
            chosen["hidden_widths"] = options["fcnet_hiddens"]
        recipe = options.get("recipe_class", MADDPGRecipe).parse(chosen)
        inputs, space = self.observation_space.shape[0], self.action_space
        if start := options.get("start_from"):
            start = start if isinstance(start, list) else [start]  # 0.1.0 stored one actor.
            first = resumed_actor(start, len(identified_agents(self)), recipe)
        else:
            activation = options.get("fcnet_activation", "relu")
            first = fresh_actor(inputs, space, recipe, activation, options.get("seed"))
        self.spec = spec = first.spec
        self._parent = first.parameters if start else None
        between = nn.ReLU if spec.activation == "relu" else nn.Tanh
        layers = [m for pair in pairwise(spec.widths) for m in (nn.Linear(*pair), between())]
        self.layers = nn.Sequential(*layers[:-1])
        self._flat = FlatParameters(self.layers.parameters())
        self.set_state({"weights": first.parameters})
        self._head = ActionHead(spec, space, torch.device("cpu"))

    def forward(self, batch: Any, **kwargs: Any) -> Any:
        """As `forward_inference`. A tensor of observations gives a tensor of actions."""
        if isinstance(batch, Mapping):
            return self._forward(batch)
        return self._actions(batch, is_noisy=not self.spec.deterministic)

    def _forward(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Any]:
        return {Columns.ACTIONS: self.forward(batch[Columns.OBS])}

    def _forward_exploration(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Any]:
        with torch.no_grad():
            return {Columns.ACTIONS: self._actions(batch[Columns.OBS], is_noisy=True)}

    def _actions(self, observations: Tensor, is_noisy: bool) -> Tensor:
        outputs, space = self.layers(observations).T[None], self.action_space
        if self._head.device != outputs.device:
            self._head = ActionHead(self.spec, space, outputs.device)
        head, noise = self._head, None
        if is_noisy and head.has_logits:
            noise = -(-torch.rand_like(outputs).clamp(min=1e-20).log()).log()
        elif is_noisy:
            noise = torch.randn_like(outputs[:, : head.widths[1]])
        actions = head.action(outputs, noise)[0].T
        if isinstance(space, Discrete):
            return actions.argmax(dim=1) + int(space.start)
        return actions.reshape(-1, *space.shape)

    def actor(self, agent: str) -> Actor:
        """A copy of the actor as it is now, on this agent's plain observation."""
        whole = Actor(self.spec, self.get_state()["weights"])
        return seat_actor(whole, one_hot_id(self, agent)) if identified_agents(self) else whole

    def policy(self, agent: str, deterministic: bool | None = None) -> Policy:
        return ActorPolicy(agent, self.actor(agent), self.action_space, deterministic)

    def learning_actor(self) -> LearningActor:
        return LearningActor(
            self.layers, self._flat, self.spec, identified_agents(self), self._parent
        )

    def as_source(self, task: Task | None = None) -> Any:
        """What `evaluate` seats for this module. `task` is for one that does not know its own."""
        space = self.observation_space
        if getattr(space, "is_altered", False):
            raise InputError("this actor was trained under a wrapper that changes the task")
        if identified_agents(self):
            raise InputError("an actor with agent_id differs by seat; seat export_model()'s")
        task = getattr(space, "task", None) or task
        fitting = (f"{role}_0" for role in _fitting_roles(self, task))
        agent = getattr(space, "agent", None) or next(fitting, None)
        if not (task and agent):
            return self.policy("an RLlib actor")
        return ModelAgent(Model("an RLlib actor", task, {agent: self.actor(agent)}), agent)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """One flat vector, which is quick to pass around."""
        return {"weights": self._flat().cpu().numpy().copy()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        """Takes what `get_state` gives, or a `state_dict`."""
        if "weights" not in state:
            self.load_state_dict({key: torch.as_tensor(value) for key, value in state.items()})
            return
        weights = torch.tensor(np.asarray(state["weights"]))
        if weights.shape != self._flat().shape:
            raise InputError(f"{weights.numel()} weights do not fit widths {self.spec.widths}")
        self._flat().copy_(weights)


def fixed_modules(
    policies: Mapping[str, Any],
    env_config: Mapping[str, Any] | None = None,
    learning: Iterable[str] = (),
) -> MultiRLModuleSpec:
    """An `rl_module_spec` in which these ids never learn. Each is anything that `evaluate` takes.

    Other ids keep the algorithm's own module. A stock runner needs the ids that learn, since it
    finds spaces only for those that the spec lists, and the `env_config` of a wrapped env.
    """
    options = {k: v for k, v in (env_config or {}).items() if k in Task.model_fields}
    specs = {
        name: RLModuleSpec(
            FixedModule,
            model_config={"source": read_source(policy), "env_config": options, "max_seq_len": 20},
        )
        for name, policy in policies.items()
    }
    return MultiRLModuleSpec(rl_module_specs={name: RLModuleSpec() for name in learning} | specs)


def actor_module(source: Any) -> RLModuleSpec:
    """An actor that starts from a saved one, named as MODEL:AGENT, and may go on learning."""
    found = origin(source)
    if not isinstance(found, ModelAgent):
        raise InputError(f"{source!r} is not a trained actor; name one as MODEL:AGENT")
    return started_module(found.model, [found.agent])


def started_module(model: Model, agents: list[str]) -> RLModuleSpec:
    """An actor that starts from these agents' own. Those of a team with `agent_id` may differ."""
    hashes = [fingerprint(ModelAgent(model, agent)) for agent in agents]
    parent = {"model": model.name, "agents": agents, "fingerprints": hashes}
    start = [model.actor(agent) for agent in agents]
    return RLModuleSpec(ActorModule, model_config={"start_from": start, "parent": parent})
