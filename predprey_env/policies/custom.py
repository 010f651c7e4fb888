"""Users' own callables and classes as policies."""

import pkgutil
import runpy
import sys
from pathlib import Path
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
        self._function = source() if isinstance(source, type) else source
        if not callable(self._function):
            raise InputError(f"a policy must be a name or a callable, got {source!r:.80}")

    def reset(self) -> None:
        if hasattr(self._function, "reset"):
            self._function.reset()

    def _act(self, observations: Floats, keys: Keys, turn: int, actions: Floats) -> None:
        chosen = self._function(observations.T.copy())
        what = f"the action returned by {self.name}"
        checked = as_actions(chosen, self.action_space, keys.shape, what)
        actions[...] = checked.reshape(len(keys), len(actions)).T


def import_policy(module: str, attribute: str) -> Any:
    """What `package.module:Name` or `file.py:Name` refers to."""
    # `python` looks in the current folder, but an installed command does not.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        if module.endswith(".py"):
            return runpy.run_path(str(Path(module).expanduser()))[attribute]
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except (ImportError, AttributeError, KeyError, OSError, ValueError) as error:
        raise InputError(f"cannot load the policy {attribute!r} from {module!r}: {error}") from None
