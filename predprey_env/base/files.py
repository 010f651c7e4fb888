"""Shipped data, and writing files so that a failure leaves the old one whole."""

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from predprey_env.base.errors import InputError, RunError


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


def partial_name() -> str:
    """A new name for a file that is still being written."""
    return f".{uuid.uuid4().hex}.partial"


def is_partial(name: str) -> bool:
    return bool(re.fullmatch(r"(.*/)?\.[0-9a-f]{32}\.partial", name))


def output_path(name: str | Path, inputs: Iterable[str | Path] = ()) -> Path:
    """The file that a user named as an output. Refuses a folder, and any of the `inputs`.

    An input is known under any of its names. One that is a folder stands for the files in it.
    """
    path = typed_path(name)
    if os.path.isdir(path) or str(name).endswith(("/", os.sep)):  # noqa: PTH112
        raise InputError(f"cannot write {name}: it is a folder; name a file")
    if exists(path):
        places = [path, *path.resolve().parents]
        for source in filter(exists, map(typed_path, inputs)):
            if any(map(source.samefile, places)):
                raise InputError(f"cannot write {name}: it is an input; name another file")
    return path


def is_stream(path: Path) -> bool:
    """Whether this is a pipe, a device or an open descriptor, which cannot be written anew."""
    is_descriptor = re.match(r"/dev/(stdout|stderr|fd/)|/proc/", str(path))
    return bool(is_descriptor) or (exists(path) and not path.is_file())


@contextmanager
def provisional_folder(folder: Path) -> Iterator[None]:
    """Make a folder with its parents, and afterwards remove those of them that stayed empty."""
    missing = [each for each in (folder, *folder.parents) if not exists(each)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for each in missing:
            with suppress(OSError):
                each.rmdir()


@contextmanager
def replacing(name: str | Path, inputs: Iterable[str | Path] = ()) -> Iterator[BinaryIO]:
    """Open an `output_path`. It changes only once all of the new file is on disk.

    A link keeps pointing at the file, the file keeps its permissions, and a stream is written to.
    """
    path = output_path(name, inputs)
    try:
        with path.open("ab") if is_stream(path) else _replacement(path) as file:
            yield file
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _replacement(path: Path) -> Iterator[BinaryIO]:
    path = Path(os.path.realpath(path))
    partial = path.with_name(partial_name())
    with provisional_folder(path.parent):
        try:
            with partial.open("wb") as file:
                with suppress(FileNotFoundError):
                    os.close(os.open(path, os.O_WRONLY))  # A read-only file is not to be replaced.
                    shutil.copymode(path, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
