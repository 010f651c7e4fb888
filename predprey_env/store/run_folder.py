"""A run folder: storage that belongs to one command with one set of settings."""

import json
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from predprey_env.base.code import digest
from predprey_env.base.errors import InputError, RunError
from predprey_env.base.files import is_partial
from predprey_env.policies.model import Model, model_from_bytes
from predprey_env.store.storage import Storage, storage_at

FORMAT_VERSION = 1
RECORD_FILE = "run.json"

_PACKAGES = ("predprey-env", "numpy", "numba", "pettingzoo", "scipy", "torch", "ray")
# Every name that a run writes ends in one of these, or is an events file of TensorBoard's.
_RESULT_ENDINGS = (
    *(".csv", ".html", ".pdf", ".png", ".safetensors", ".tex", ".npz", ".f32"),
    *("marl_eval.json", "played.json", "replays.json"),
)


class RunFolder:
    def __init__(self, storage: Storage, record: dict[str, Any]) -> None:
        self.storage, self.record, self.location = storage, record, storage.location
        self.exists, self.read = storage.exists, storage.read
        self._written: set[str] = set()

    def write(self, name: str, data: bytes) -> None:
        self.storage.write(name, data)
        self._written.add(name)

    @contextmanager
    def renewing(self, kind: str) -> Iterator[None]:
        """Afterwards, delete the files that the last such block wrote and this one did not."""
        self._written.clear()
        yield
        stale = set(self.record.get(kind, ())) - self._written
        for name in stale.intersection(self.storage.names(recursive=True) if stale else ()):
            self.storage.delete(name)
        self.record[kind] = sorted(self._written)
        self.save_record()

    def save_record(self) -> None:
        self.write(RECORD_FILE, json.dumps(self.record, indent=2).encode())

    def seal(self, name: str) -> None:
        """Note a file's content, so that another cannot take its place unnoticed."""
        self.record.setdefault("seals", {})[name] = digest(self.read(name))
        self.save_record()

    def unseal(self, name: str) -> None:
        if self.record.get("seals", {}).pop(name, None):
            self.save_record()

    def is_sealed(self, name: str) -> bool:
        return name in self.record.get("seals", {}) and self.exists(name)

    def require_unchanged(self, name: str) -> None:
        if self.is_sealed(name) and digest(self.read(name)) != self.record["seals"][name]:
            raise InputError(
                f"{self.location}/{name} is not the file that this run made; put that back, or "
                f"move this one away and run `predprey {self.record['command']}` again"
            )

    def model(self, name: str) -> Model:
        """The model in a file, named after its folder."""
        self.require_unchanged(name)
        return model_from_bytes(f"{self.location}/{name}".rpartition("/")[0], self.read(name))


@contextmanager
def open_run(
    out: str | Path,
    command: str,
    settings: Mapping[str, Any] | None,
    defaults: Mapping[str, Any] | None = None,
    inputs: Mapping[str, str] | None = None,
    upgrade: Callable[[RunFolder], None] = lambda folder: None,
) -> Iterator[RunFolder]:
    """Start a run at `out`, or go on with the same run there. Any other is refused, untouched.

    `inputs` are the fingerprints of what the settings only name. A record lacks the settings that
    were added after it was written: its run had their `defaults`. With `settings` of None, the
    command itself judges which stored results still hold. A run that fails before its first
    result leaves nothing.

    Release 0.1.0 noted no inputs. Its runs adopt these, after `upgrade` has checked or edited them.
    """
    storage = storage_at(out)
    if not storage.exists(RECORD_FILE):
        _require_no_results(storage)
    wanted: dict[str, Any] = {"command": command, "settings": settings, "inputs": inputs or {}}
    wanted = json.loads(json.dumps({k: v for k, v in wanted.items() if v is not None}))
    with storage.locked():
        is_new = not storage.exists(RECORD_FILE)
        if is_new:
            created = datetime.now(UTC).isoformat(timespec="seconds")
            record = {"format_version": FORMAT_VERSION, **wanted}
            record |= {"versions": _versions(), "created": created}
        else:
            record = _read_record(storage)
            if record.get("command") == command and "inputs" not in record:
                upgrade(RunFolder(storage, record))
                record["inputs"] = wanted["inputs"]
            stored = {key: record.get(key) for key in wanted}
            if found := difference(stored, wanted, {"settings": defaults or {}}):
                raise InputError(
                    f"{storage.location} holds another run ({found}); choose another --out"
                )
            for name in filter(is_partial, storage.names(recursive=True)):
                storage.delete(name)  # Left by a process that was killed.
        folder = RunFolder(storage, record)
        # Written even if unchanged, so that an unwritable folder fails before any work.
        folder.save_record()
        try:
            yield folder
        except BaseException:
            with suppress(RunError):
                if is_new and not any(map(_is_result, storage.names(recursive=True))):
                    storage.delete(RECORD_FILE)
            raise


def _is_result(name: str) -> bool:
    return name.lower().endswith(_RESULT_ENDINGS) or "events.out.tfevents" in name


def _require_no_results(storage: Storage) -> None:
    names = list(filter(_is_result, storage.names(recursive=True)))
    if names:
        raise InputError(
            f"{storage.location} holds other results, such as {min(names)}, which a run might "
            "overwrite; choose another --out"
        )


@contextmanager
def reopen_run(out: str | Path) -> Iterator[RunFolder]:
    storage = storage_at(out)
    if not storage.exists(RECORD_FILE):
        raise InputError(f"{storage.location} is not a run folder: it has no {RECORD_FILE}")
    with storage.locked():
        yield RunFolder(storage, _read_record(storage))


def _read_record(storage: Storage) -> dict[str, Any]:
    where = f"{storage.location}/{RECORD_FILE}"
    try:
        record = json.loads(storage.read(RECORD_FILE))
        stored_version = record["format_version"]
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{where} is not the record of a predprey run") from None
    if stored_version != FORMAT_VERSION:
        raise InputError(
            f"{where} has format version {stored_version!r}, and this release reads "
            f"{FORMAT_VERSION}; a newer folder needs a newer predprey-env"
        )
    return dict(record)


def difference(stored: Any, wanted: Any, defaults: Any) -> str | None:
    """Words for the first setting that differs. One that is absent has its value in `defaults`."""
    return _first_difference(_filled(stored, defaults), _filled(wanted, defaults))


def _filled(values: Any, defaults: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(defaults, dict)):
        return values
    return defaults | {key: _filled(value, defaults.get(key)) for key, value in values.items()}


def _first_difference(stored: Any, wanted: Any, key: str = "") -> str | None:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        prefix = "the content of " if key == "inputs" else ""
        found = (
            _first_difference(stored.get(k), wanted.get(k), prefix + k) for k in stored | wanted
        )
        return next(filter(None, found), None)
    return None if stored == wanted else f"{key} is {stored!r} there and {wanted!r} here"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "machine": platform.machine()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
