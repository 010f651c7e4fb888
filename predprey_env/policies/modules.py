"""Any torch or RLlib module as a policy."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box
from numpy.typing import NDArray

from predprey_env.base.errors import InputError, suggest
from predprey_env.base.files import typed_path
from predprey_env.env import ENV_ID
from predprey_env.env.actions import as_actions
from predprey_env.env.task import Task
from predprey_env.policies.actor import Actor, ActorPolicy, ActorSpec, output_width
from predprey_env.policies.policy import ActionSpace, Floats, Keys, Policy

_MODULES = Path("learner_group", "learner", "rl_module")


class LinearCall(NamedTuple):
    """A linear layer, with what went in and what came out."""

    weight: Floats
    bias: Floats
    inputs: Floats
    outputs: Floats


def _to_array(tensor: Any) -> NDArray[Any]:
    tensor = tensor.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()


class Network:
    """A torch module as a function of arrays. It runs as in evaluation, and is left as it was."""

    def __init__(self, module: Any, space: ActionSpace) -> None:
        self.module, self._space, self._parts = module, space, list(module.modules())
        self.__name__ = type(module).__name__

    def reset(self) -> None:
        if hasattr(self.module, "reset"):
            self.module.reset()

    def run(self, method: Any, observations: Floats) -> Any:
        inputs = torch.from_numpy(observations)
        if (first := next(self.module.parameters(), None)) is not None:
            inputs = inputs.to(first.device, first.dtype)
        training = [part for part in self._parts if part.training]
        try:
            for part in training:
                part.training = False
            with torch.no_grad():
                return method(inputs)
        finally:
            for part in training:
                part.training = True

    def __call__(self, observations: Floats) -> Any:
        """A distribution gives its mode, and a row of logits the index of the largest."""
        result = self.run(self.module, observations)
        if isinstance(result, torch.distributions.Distribution):
            result = result.mode
        if not isinstance(result, torch.Tensor):
            return result
        is_logits = not isinstance(self._space, Box) and result.shape[1:] == (self._space.n,)
        return _to_array(result.argmax(1) if is_logits and result.isfinite().all() else result)

    def linear_calls(self, policy: Policy, observations: Floats) -> list[LinearCall]:
        """What the linear layers did while `policy`, which plays this module, acted."""
        calls = []

        def note(layer: Any, inputs: Any, outputs: Any) -> None:
            bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias
            tensors = layer.weight, bias, inputs[0], outputs
            calls.append(LinearCall(*(_to_array(tensor).copy() for tensor in tensors)))

        layers = [part for part in self._parts if isinstance(part, torch.nn.Linear)]
        hooks = [layer.register_forward_hook(note) for layer in layers]
        try:
            policy(observations)
        finally:
            for hook in hooks:
                hook.remove()
        return calls


class StockPolicy(Policy):
    """An RLlib module that is not ours. It does what RLlib's default connectors would.

    It takes the most likely action unless told to sample. Then one of our heads makes the draw,
    since one from torch could not follow an episode's key.
    """

    thread_safe = False

    def __init__(self, module: Any, deterministic: bool | None = None) -> None:
        name = type(module).__name__
        if module.is_stateful():
            raise InputError(f"{name} is recurrent; wrap it in a class that keeps its state")
        super().__init__(name, int(np.prod(module.observation_space.shape)), module.action_space)
        self.network = Network(module, self.action_space)
        self._normalized = getattr(module, "normalize_actions", True)
        self.samples, self._sampler = deterministic is False, None
        if self.samples:
            if not (head := self.head()):
                raise InputError(
                    f"{name} cannot be told to sample: that needs a Gaussian or a categorical "
                    "distribution of its actions"
                )
            actor = Actor(head, np.empty(0, np.float32))
            self._sampler = ActorPolicy(name, actor, self.action_space, deterministic)

    def head(self) -> ActorSpec | None:
        """The head that acts on `distribution_inputs` as the module does, if there is one."""
        probe = np.zeros((1, self.observation_size or 0), np.float32)
        if "actions" in self._forward(probe):
            return None
        kind = self.network.module.get_inference_action_dist_cls().__name__
        if kind not in ("TorchDiagGaussian", "TorchCategorical"):
            return None
        is_box = isinstance(self.action_space, Box)
        head: Any = ("linear" if self._normalized else "raw") if is_box else "choice"
        widths = (output_width(head, self.action_space, is_box),)
        return ActorSpec(widths=widths, head=head, learned_noise=is_box, deterministic=True)

    def distribution_inputs(self, observations: Floats) -> Floats:
        return _to_array(self._forward(observations)["action_dist_inputs"])

    def _forward(self, observations: Floats) -> dict[str, Any]:
        forward = self.network.module.forward_inference
        return self.network.run(lambda inputs: forward({"obs": inputs}), observations)

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        batch, space = observations.T.copy(), self.action_space
        if self._sampler:
            self._sampler.act(self.distribution_inputs(batch).T.copy(), keys, turn, actions)
            return
        outputs = self._forward(batch)
        if "actions" not in outputs:
            kind = self.network.module.get_inference_action_dist_cls()
            distribution = kind.from_logits(outputs["action_dist_inputs"])
            outputs = {"actions": distribution.to_deterministic().sample()}
        chosen = _to_array(torch.as_tensor(outputs["actions"]))
        chosen = as_actions(chosen, space, keys.shape, f"the action of {self.name}")
        if isinstance(space, Box) and self._normalized:
            from ray.rllib.utils.spaces.space_utils import unsquash_action

            chosen = unsquash_action(chosen, space)
        actions[...] = chosen.reshape(len(keys), -1).T


def load_module(checkpoint: str, module_id: str) -> Any:
    """One module of an algorithm's checkpoint. This unpickles it, so it must be trusted.

    Its `checkpoint` is the folder, and `observation_space.task` the task that it was trained on.
    """
    from ray.rllib.core.rl_module.rl_module import RLModule

    folder = typed_path(checkpoint).absolute()
    if not (folder / _MODULES).is_dir():
        raise InputError(f"{checkpoint} is not an RLlib checkpoint: it has no {_MODULES}")
    known = sorted(path.name for path in (folder / _MODULES).iterdir() if path.is_dir())
    if module_id not in known:
        raise InputError(f"{checkpoint} has no module {module_id!r}; {suggest(module_id, known)}")
    try:
        stored = pickle.loads((folder / RLModule.CLASS_AND_CTOR_ARGS_FILE_NAME).read_bytes())
        module = RLModule.from_checkpoint(folder / _MODULES / module_id)
    except (OSError, EOFError, ImportError, pickle.UnpicklingError) as error:
        raise InputError(f"cannot load the checkpoint {checkpoint}: {error}") from None
    config = stored["ctor_args_and_kwargs"][0][0]
    if not hasattr(module, "as_source"):
        for connector in "env_to_module_connector", "module_to_env_connector":
            if config.get(f"_{connector}"):
                raise InputError(
                    f"{checkpoint} was trained with its own {connector}, without which "
                    f"{module_id} would play otherwise; seat a callable that applies it"
                )
        module.normalize_actions = config["normalize_actions"] or config["clip_actions"]
    module.checkpoint = folder
    if not hasattr(module.observation_space, "task"):
        module.observation_space.task = _stated_task(config)
    return module


def _stated_task(config: dict[str, Any]) -> Task | None:
    """The task that an algorithm's `env_config` describes, unless it is another env's."""
    options = {k: v for k, v in config["env_config"].items() if k not in ("render_mode", "fixed")}
    is_ours = config["env"] == ENV_ID or (options and options.keys() <= Task.model_fields.keys())
    return Task.parse(options) if is_ours else None
