"""What a policy is, whatever it is called: a hash of its content."""

import inspect
import io
import pickle
from pathlib import Path
from typing import Any

from predprey_env.base.code import code_files, code_hash, digest
from predprey_env.base.errors import InputError
from predprey_env.env.task import role_of
from predprey_env.policies.names import ModelAgent, origin, read_model, without_quirks
from predprey_env.policies.policy import Policy
from predprey_env.policies.quirks import Quirky


def fingerprint(source: Any) -> str:
    """A hash of a whole model, or of anything that can take a seat, given as it is or by name.

    A model counts by its weights, their specs and its task, and not by its name or provenance. Code
    counts by its source files, and an object also by what it holds.
    """
    if model := read_model(source):
        agents = sorted(model.actors)
        return digest(*agents, *(fingerprint(ModelAgent(model, agent)) for agent in agents))
    if isinstance(source, Policy) and (source.options or source.deterministic is not None):
        wishes = source.deterministic, sorted(source.options.items())
        return digest(fingerprint(origin(source)), _content_hash(wishes))
    source = origin(source)
    if isinstance(source, str):
        return digest(source)
    if isinstance(source, Quirky):
        return digest(
            fingerprint(source.source), source.quirks.model_dump_json(exclude_defaults=True)
        )
    if isinstance(source, ModelAgent):
        actor = source.model.actor(source.agent)
        # Without defaults, so that options added by later releases change no fingerprint.
        spec, task = (
            s.model_dump_json(exclude_defaults=True) for s in (actor.spec, source.model.task)
        )
        return digest(role_of(source.agent), spec, task, actor.parameters.tobytes())
    if hasattr(source, "forward_inference"):  # Without the place that it was loaded from.
        trained = getattr(source.observation_space, "task", None)
        stated = trained and trained.model_dump_json(exclude_defaults=True)
        return _content_hash([type(source), source.model_config, source.get_state(), stated])
    return _content_hash(source)


def source_files(source: Any) -> set[Path]:
    """The files and checkpoint folders that a seat's policy was read from."""
    source = without_quirks(source)
    if isinstance(source, str):
        return set()
    file = (
        source.model.file if isinstance(source, ModelAgent) else getattr(source, "checkpoint", None)
    )
    return {file} if isinstance(file, Path) else code_files(source)


def _content_hash(value: Any) -> str:
    content = io.BytesIO()
    try:
        _ContentPickler(content, protocol=5).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"a run must record what {value!r:.80} holds, but {error}; name its class instead"
        ) from None
    return digest(content.getvalue())


class _ContentPickler(pickle.Pickler):
    """Writes code by its content rather than by its name. Nothing reads the result back."""

    def persistent_id(self, value: Any) -> Any:
        # The order of a set differs from one process to the next.
        return sorted(map(_content_hash, value)) if isinstance(value, set | frozenset) else None

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        if inspect.isfunction(value):
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            return (
                str,
                (code_hash(value),),
                (value.__code__.co_firstlineno, value.__defaults__, held),
            )
        if isinstance(value, type):
            return str, (code_hash(value),)
        if inspect.ismodule(value):
            return str, (value.__name__,)
        if hasattr(value, "detach") and hasattr(value, "numpy"):  # A tensor pickles its address.
            return str, (value.detach().cpu().numpy(),)
        return NotImplemented
