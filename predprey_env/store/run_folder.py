"""A run folder: storage that belongs to one command with one set of settings."""

import json
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.base.files import is_partial
from predprey_env.store.storage import Storage, storage_at

FORMAT_VERSION = 1
RECORD_FILE = "run.json"

_PACKAGES = ("predprey-env", "numpy", "numba", "pettingzoo", "scipy", "torch", "ray")
# A folder with no record but with such files holds results that a run could overwrite.
_RESULT_SUFFIXES = (".csv", ".html", ".pdf", ".png", ".safetensors", ".tex")


class RunFolder:
    def __init__(self, storage: Storage, record: dict[str, Any]) -> None:
        self.storage, self.record, self.location = storage, record, storage.location
        self.exists, self.read, self.write = storage.exists, storage.read, storage.write


@contextmanager
def open_run(
    out: str | Path,
    command: str,
    settings: Mapping[str, Any],
    defaults: Mapping[str, Any] | None = None,
) -> Iterator[RunFolder]:
    """Start a run at `out`, or go on with the same run there. Any other is refused, untouched.

    A record lacks the settings that were added after it was written. Its run had their `defaults`.
    """
    storage = storage_at(out)
    wanted = json.loads(json.dumps({"command": command, "settings": settings}))
    with storage.locked():
        if storage.exists(RECORD_FILE):
            record = _read_record(storage)
            stored = {key: record[key] for key in wanted}
            assumed = {"settings": defaults or {}}
            difference = _first_difference(_filled(stored, assumed), _filled(wanted, assumed))
            if difference:
                raise InputError(
                    f"{storage.location} holds another run ({difference}); choose another --out"
                )
            for name in storage.names(recursive=True):
                if is_partial(name):  # Left by a process that was killed.
                    storage.delete(name)
        else:
            if any(name.endswith(_RESULT_SUFFIXES) for name in storage.names(recursive=True)):
                raise InputError(
                    f"{storage.location} holds other results, which a run might overwrite; "
                    "choose another --out"
                )
            created = datetime.now(UTC).isoformat(timespec="seconds")
            record = {"format_version": FORMAT_VERSION, **wanted}
            record |= {"versions": _versions(), "created": created}
        # Written even if unchanged, so that an unwritable folder fails before any work.
        storage.write(RECORD_FILE, json.dumps(record, indent=2).encode())
        yield RunFolder(storage, record)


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


def _filled(values: Any, defaults: Any) -> Any:
    if not (isinstance(values, dict) and isinstance(defaults, dict)):
        return values
    return defaults | {key: _filled(value, defaults.get(key)) for key, value in values.items()}


def _first_difference(stored: Any, wanted: Any, key: str = "") -> str | None:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        found = (_first_difference(stored.get(k), wanted.get(k), k) for k in stored | wanted)
        return next(filter(None, found), None)
    return None if stored == wanted else f"{key} is {stored!r} there and {wanted!r} here"


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "machine": platform.machine()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions
