"""Changes in mid-run to who plays and who learns, wherever among RLlib's configs they are made."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ray.rllib.core.rl_module.rl_module import RLModuleSpec

_KEYS = ("policy_mapping_fn", "policies_to_train")


@contextmanager
def unfrozen(config: Any) -> Iterator[Any]:
    was_frozen, config._is_frozen = config._is_frozen, False
    try:
        yield config
    finally:
        config._is_frozen = was_frozen


class League:
    """RLlib keeps a config in each component, and its examples change now one, now another."""

    def __init__(self, algorithm: Any) -> None:
        self._algorithm = algorithm
        self._first_policies = set(algorithm.env_runner.module.keys())
        self._changes: dict[str, Any] = {}
        self._seen = self._look()

    def _configs(self) -> list[Any]:
        algorithm, group = self._algorithm, self._algorithm.learner_group
        learner = [algorithm.on_learner(lambda each: each.config)] if group.is_local else []
        return [algorithm.config, algorithm.env_runner.config, *learner]

    def _look(self) -> list[dict[str, Any]]:
        values = [{key: getattr(config, key) for key in _KEYS} for config in self._configs()]
        return [{k: v if callable(v) else copy.copy(v) for k, v in each.items()} for each in values]

    def spread_changes(self) -> None:
        for before, now in zip(self._seen, self._look(), strict=True):
            for key in _KEYS:
                if now[key] is not before[key] and now[key] != before[key]:
                    self._set(key, now[key])

    def _set(self, key: str, value: Any) -> None:
        algorithm, configs = self._algorithm, self._configs()
        if algorithm.eval_env_runner and key not in (algorithm.config.evaluation_config or {}):
            configs.append(algorithm.eval_env_runner.config)
        for config in configs:
            with unfrozen(config):
                setattr(config, key, value)
        algorithm.on_learner(lambda learner: setattr(learner.config, key, value))
        self._changes[key], self._seen = value, self._look()

    def get_state(self) -> dict[str, Any]:
        """What a restore into the run's first config, as Tune makes it, would otherwise lose."""
        self.spread_changes()
        modules = self._algorithm.env_runner.module
        added = {
            name: RLModuleSpec.from_module(modules[name])
            for name in modules.keys() - self._first_policies
        }
        return {
            "added": added,
            "weights": self._algorithm.get_weights(list(added)) if added else {},
            "removed": self._first_policies - modules.keys(),
            "changes": dict(self._changes),
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        algorithm, present = self._algorithm, set(self._algorithm.env_runner.module.keys())
        for name in state["added"].keys() - present:
            algorithm.add_module(name, state["added"][name])
        for key, value in state["changes"].items():
            self._set(key, value)
        for name in state["removed"] & present:
            algorithm.remove_module(name)
        if state["weights"]:
            algorithm.set_weights(state["weights"])
