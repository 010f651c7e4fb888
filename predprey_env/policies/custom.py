"""Users' own callables and classes as policies."""

import inspect
import sys
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.env.actions import as_actions
from predprey_env.policies.policy import ActionSpace, Floats, Keys, Policy


class CustomPolicy(Policy):
    """Hands a (batch, size) array of observations to a callable, and checks what comes back."""

    thread_safe = False

    def __init__(self, source: Any, action_space: ActionSpace) -> None:
        """A class is instantiated with no arguments. Its `reset()`, if any, starts each batch."""
        super().__init__(getattr(source, "__name__", type(source).__name__), None, action_space)
        self._function = _instantiate(source) if isinstance(source, type) else source
        if not callable(self._function):
            raise InputError(f"a policy must be a name or a callable, got {source!r:.80}")
        if "torch" in sys.modules and isinstance(self._function, sys.modules["torch"].nn.Module):
            from predprey_env.policies.modules import Network

            self._function = self.network = Network(self._function, action_space)

    def reset(self) -> None:
        if hasattr(self._function, "reset"):
            self._function.reset()

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        chosen = self._function(observations.T.copy())
        what = f"the action returned by {self.name}"
        checked = as_actions(chosen, self.action_space, keys.shape, what)
        actions[...] = checked.reshape(len(keys), len(actions)).T


def _instantiate(kind: type) -> Any:
    try:
        inspect.signature(kind).bind()
    except (TypeError, ValueError) as error:
        raise InputError(f"the class {kind.__name__} must take no arguments: {error}") from None
    return kind()
