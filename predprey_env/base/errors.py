"""Errors that name a cause the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib.util import find_spec

_EXTRAS = {"render": ("pygame", "PIL"), "train": ("ray", "torch")}


class PredPreyError(Exception):
    """Any failure whose message is enough."""


class InputError(PredPreyError, ValueError):
    """An option, file, name or action that cannot be used."""


class RunError(PredPreyError, RuntimeError):
    """Work that cannot start or go on."""


class MissingExtraError(PredPreyError, ImportError):
    """An optional dependency is not installed."""


@contextmanager
def blaming(where: object) -> Iterator[None]:
    """Begin the message of any InputError with the place where the input stands."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or all of them."""
    known = list(known)
    nearest = get_close_matches(str(word), known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"


def require_extra(extra: str, purpose: str) -> None:
    """Refuse to go on without an extra, giving the line that installs it."""
    if not all(find_spec(module) for module in _EXTRAS[extra]):
        raise MissingExtraError(
            f"{purpose} needs the {extra!r} extra. In a clone of predprey-env, run: "
            f'pip install ".[{extra}]"'
        )
