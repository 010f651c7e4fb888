"""Our policies as RLlib modules. They work under MADDPG's runner and under the stock ones."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.core.rl_module.rl_module import RLModule, RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule

from predprey_env.base.errors import InputError
from predprey_env.env.task import Task
from predprey_env.learning.recipe import Recipe
from predprey_env.learning.stack import glorot
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec, output_width
from predprey_env.policies.custom import CustomPolicy
from predprey_env.policies.names import ModelAgent, bind, read_source, task_for
from predprey_env.policies.policy import Policy
from predprey_env.policies.scripted import Random

# The options of a recipe that shape an actor.
ACTOR_OPTIONS = ("hidden_widths", "action_head", "action_noise", "deterministic_inference")


class PolicyModule(RLModule):
    """A module that acts through a Policy."""

    @abstractmethod
    def as_policy(self, task: Task | None = None, deterministic: bool | None = None) -> Policy:
        """`task` is the env's, if the env is ours and the caller knows it."""

    def _act(self, batch: Mapping[str, Any], deterministic: bool | None) -> dict[str, Any]:
        policy = self.as_policy(None, deterministic)
        policy.seed(np.random.randint(2**62))  # RLlib seeds this generator apart for each runner.
        observations = torch.as_tensor(batch[Columns.OBS]).cpu().numpy()
        return {Columns.ACTIONS: torch.from_numpy(policy(observations))}

    def _forward(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._act(batch, None)

    def _forward_exploration(self, batch: Mapping[str, Any], **kwargs: Any) -> dict[str, Any]:
        return self._act(batch, False)


class FixedModule(PolicyModule):
    """A scripted policy, a saved actor or a user's callable. It has nothing to train."""

    framework = "torch"

    def setup(self) -> None:
        self._policies: dict[tuple[Task | None, bool | None], Policy] = {}

    def as_policy(self, task: Task | None = None, deterministic: bool | None = None) -> Policy:
        # A fixed policy does not explore: it acts in training as it would anywhere.
        key = (task, deterministic or None)
        if key not in self._policies:
            self._policies[key] = self._build(*key)
        return self._policies[key]

    def _build(self, task: Task | None, deterministic: bool | None) -> Policy:
        source = self.model_config["source"]
        if source == "random":
            return Random(source, self.action_space)
        if not isinstance(source, str | ModelAgent | Policy | RLModule):
            return CustomPolicy(source, self.action_space)
        task = task or task_for([source], self.model_config["env_config"])
        return bind(source, task, None, deterministic)


class ActorModule(TorchRLModule, PolicyModule):
    """A MADDPG actor. Its critics belong to the learner."""

    def setup(self) -> None:
        start: Actor | None = self.model_config.get("start_from")
        self.spec = start.spec if start else self._new_spec()
        if start is None:
            generator = np.random.default_rng(self.model_config.get("seed"))
            start = Actor(self.spec, glorot(self.spec.widths, generator))
        self.weights = torch.nn.Parameter(torch.tensor(start.parameters))

    def _new_spec(self) -> ActorSpec:
        recipe = Recipe.parse({k: v for k, v in self.model_config.items() if k in ACTOR_OPTIONS})
        head = "choice" if isinstance(self.action_space, Discrete) else recipe.action_head
        inputs = int(np.prod(self.observation_space.shape))
        return ActorSpec(
            widths=(inputs, *recipe.hidden_widths, output_width(head, self.action_space)),
            head=head,
            noise=recipe.action_noise,
            deterministic=recipe.deterministic_inference,
        )

    def actor(self) -> Actor:
        """The actor as it is now. On the CPU, this shares the module's memory."""
        return Actor(self.spec, self.weights.detach().cpu().numpy())

    def as_policy(self, task: Task | None = None, deterministic: bool | None = None) -> Policy:
        return ActorPolicy("a MADDPG actor", self.actor(), self.action_space, deterministic)

    def get_state(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {"weights": self.actor().parameters.copy()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        weights = torch.tensor(np.asarray(state["weights"]))
        if weights.shape != self.weights.shape:
            raise InputError(f"{len(weights)} weights do not fit widths {self.spec.widths}")
        self.weights.detach().copy_(weights)


def fixed_modules(
    policies: Mapping[str, Any],
    env_config: Mapping[str, Any] | None = None,
    learning: Iterable[str] = (),
) -> MultiRLModuleSpec:
    """An `rl_module_spec` in which these ids never learn. Each is anything that `evaluate` takes.

    Other ids keep the algorithm's own module. A stock runner needs the last two arguments: its
    modules cannot see the env's options, and it finds spaces only for ids that the spec lists.
    """
    options = {key: value for key, value in (env_config or {}).items() if key != "render_mode"}
    specs = {
        name: RLModuleSpec(
            FixedModule, model_config={"source": read_source(policy), "env_config": options}
        )
        for name, policy in policies.items()
    }
    return MultiRLModuleSpec(rl_module_specs={name: RLModuleSpec() for name in learning} | specs)


def actor_module(name: str) -> RLModuleSpec:
    """A MADDPG actor that starts from a saved one, named as MODEL:AGENT, and may go on learning."""
    source = read_source(name)
    if not isinstance(source, ModelAgent):
        raise InputError(f"{name!r} is not a trained actor; name one as MODEL:AGENT")
    source.model.policy(source.agent)  # Refuses an agent that the model lacks.
    return RLModuleSpec(ActorModule, model_config={"start_from": source.model.actors[source.agent]})
