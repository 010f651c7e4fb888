"""Any RLlib module as a policy."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.utils.spaces.space_utils import unsquash_action

from predprey_env.base.errors import InputError, suggest
from predprey_env.env import ENV_ID
from predprey_env.env.actions import as_actions
from predprey_env.env.task import Task
from predprey_env.policies.policy import Floats, Keys, Policy

_MODULES = Path("learner_group", "learner", "rl_module")


class _ForeignPolicy(Policy):
    """Does what RLlib's default connectors would, `normalize_actions` included.

    It takes the most likely action, since a draw from torch could not follow an episode's key.
    """

    thread_safe = False

    def __init__(self, module: RLModule) -> None:
        name = type(module).__name__
        if module.is_stateful():
            raise InputError(f"{name} is recurrent; wrap it in a class that keeps its state")
        super().__init__(name, int(np.prod(module.observation_space.shape)), module.action_space)
        self._module = module

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        with torch.no_grad():
            batch = {Columns.OBS: torch.from_numpy(observations.T.copy())}
            outputs = self._module.forward_inference(batch)
            if Columns.ACTIONS in outputs:
                chosen = outputs[Columns.ACTIONS]
            else:
                kind = self._module.get_inference_action_dist_cls()
                distribution = kind.from_logits(outputs[Columns.ACTION_DIST_INPUTS])
                chosen = distribution.to_deterministic().sample()
        chosen = as_actions(chosen, self.action_space, keys.shape, f"the action of {self.name}")
        if isinstance(self.action_space, Box):
            chosen = unsquash_action(chosen, self.action_space)
        actions[...] = chosen.reshape(len(keys), -1).T


def module_policy(module: Any, task: Task | None, deterministic: bool | None = None) -> Policy:
    """The policy with which a module acts, on `task` if the env is ours."""
    if hasattr(module, "as_policy"):
        return module.as_policy(task, deterministic)
    return _ForeignPolicy(module)


def load_module(checkpoint: str, module_id: str) -> RLModule:
    """One module of an algorithm's checkpoint. This unpickles it, so it must be trusted.

    Its `checkpoint` is the folder, and `observation_space.task` the task that it was trained on.
    """
    folder = Path(checkpoint).expanduser().absolute() / _MODULES
    if not folder.is_dir():
        raise InputError(f"{checkpoint} is not an RLlib checkpoint: it has no {_MODULES}")
    known = sorted(path.name for path in folder.iterdir() if path.is_dir())
    if module_id not in known:
        raise InputError(f"{checkpoint} has no module {module_id!r}; {suggest(module_id, known)}")
    module = RLModule.from_checkpoint(folder / module_id)
    module.checkpoint = folder.parents[len(_MODULES.parts) - 1]
    if not hasattr(module.observation_space, "task"):
        module.observation_space.task = _stored_task(module.checkpoint)
    return module


def _stored_task(checkpoint: Path) -> Task | None:
    """The task that the algorithm's `env_config` describes, unless it is another env's."""
    config = pickle.loads((checkpoint / "algorithm_state.pkl").read_bytes())["config"]
    config = config if isinstance(config, dict) else vars(config)
    options = {k: v for k, v in config["env_config"].items() if k not in ("render_mode", "fixed")}
    is_ours = config["env"] == ENV_ID or (options and options.keys() <= Task.model_fields.keys())
    return Task.parse(options) if is_ours else None
