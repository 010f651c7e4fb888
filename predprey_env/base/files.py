"""Shipped data, and writing files so that a failure leaves the old one whole."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from predprey_env.base.errors import RunError

PARTIAL_SUFFIX = ".partial"


def shipped_folder(name: str) -> Path:
    """A data folder: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent.parent
    return package / name if (package / name).is_dir() else package.parent / name


def typed_path(name: str | Path) -> Path:
    """The path that a user typed, with `~` expanded. An unknown `~name` stays as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, this is simply False for text too long to be a file's name."""
    return os.path.exists(path)  # noqa: PTH110


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once all of it is on disk."""
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None
