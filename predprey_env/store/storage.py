"""Where results go: a folder on this machine, or any URI that pyarrow accepts."""

import json
import os
import socket
import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlparse
from urllib.request import url2pathname

import filelock
import psutil

from predprey_env.base.errors import InputError, RunError, require_extra
from predprey_env.base.files import partial_name, provisional_folder, replacing, typed_path

# Bytes or a contiguous array. Before Python 3.12, no type covers both.
Contents = Any

_LOCK = ".lock"
_LEASE_SECONDS = 60


class Storage(ABC):
    """Files by relative name. A write is all or nothing."""

    location: str

    @abstractmethod
    def exists(self, name: str) -> bool: ...

    @abstractmethod
    def read(self, name: str) -> bytes: ...

    @abstractmethod
    def write(self, name: str, data: Contents) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def names(self, folder: str = "", recursive: bool = False) -> list[str]:
        """The files in a folder, if it exists."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Be the only writer, or fail at once."""

    def _busy(self) -> RunError:
        return RunError(f"another process is writing to {self.location}")


def storage_at(out: str | Path) -> Storage:
    out = str(out)
    if not out.strip():
        raise InputError("the name of the folder for the results is empty")
    if out.startswith("file://"):
        return LocalStorage(Path(url2pathname(urlparse(out).path)))
    if "://" in out:
        return RemoteStorage(out)
    path = typed_path(out)
    if "runtime_resources" in Path.cwd().parts:
        # A Ray job runs in a copy of its working folder, which Ray later deletes.
        path = Path.home() / path
    return LocalStorage(path.absolute())


class LocalStorage(Storage):
    def __init__(self, root: Path) -> None:
        self._root, self.location = root, str(root)

    def exists(self, name: str) -> bool:
        return (self._root / name).is_file()

    def read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def write(self, name: str, data: Contents) -> None:
        with replacing(self._root / name) as file:
            file.write(memoryview(data))

    def delete(self, name: str) -> None:
        (self._root / name).unlink()
        with suppress(OSError):  # The folder goes with its last file.
            (self._root / name).parent.rmdir()

    def names(self, folder: str = "", recursive: bool = False) -> list[str]:
        paths = (self._root / folder).glob("**/*" if recursive else "*")
        return [path.relative_to(self._root).as_posix() for path in paths if path.is_file()]

    @contextmanager
    def locked(self) -> Iterator[None]:
        # The system frees this lock when its holder dies, however that happens.
        file = self._root / _LOCK
        if self.exists(_LOCK) and file.stat().st_size:
            raise InputError(f"{file} belongs to another program; choose another --out")
        with ExitStack() as stack:
            try:
                stack.enter_context(provisional_folder(self._root))
                stack.enter_context(filelock.FileLock(file, timeout=0))
            except filelock.Timeout:
                raise self._busy() from None
            except OSError as error:
                raise RunError(f"cannot write to {self.location}: {error.strerror}") from None
            try:
                yield
            finally:
                with suppress(OSError):  # Windows keeps an open file.
                    file.unlink()


class RemoteStorage(Storage):
    def __init__(self, uri: str) -> None:
        require_extra("train", "Storing results at a URI")
        from pyarrow import fs

        parts = urlparse(uri)
        # The location is printed and stored, and a URI may hold credentials.
        self.location = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        try:
            self._files, root = fs.FileSystem.from_uri(uri)
        except (ValueError, OSError) as error:
            problem = str(error).replace(uri, self.location)
            raise InputError(f"cannot use {self.location}: {problem}") from None
        self._root = root.rstrip("/")

    @contextmanager
    def _explained(self, verb: str, name: str) -> Iterator[str]:
        try:
            yield f"{self._root}/{name}".rstrip("/")
        except OSError as error:
            raise RunError(f"cannot {verb} {self.location}/{name}: {error}") from None

    def exists(self, name: str) -> bool:
        with self._explained("read", name) as path:
            return bool(self._files.get_file_info(path).is_file)

    def read(self, name: str) -> bytes:
        with self._explained("read", name) as path, self._files.open_input_file(path) as file:
            return bytes(file.read())

    def write(self, name: str, data: Contents) -> None:
        with self._explained("write", name) as path:
            if self._files.type_name not in ("s3", "gcs"):  # Those have no real folders.
                self._files.create_dir(path.rpartition("/")[0])
            partial = f"{self._root}/{partial_name()}"
            with self._files.open_output_stream(partial, compression=None) as file:
                file.write(memoryview(data))
            self._files.move(partial, path)

    def delete(self, name: str) -> None:
        with self._explained("delete", name) as path:
            self._files.delete_file(path)

    def names(self, folder: str = "", recursive: bool = False) -> list[str]:
        from pyarrow import fs

        with self._explained("list", folder) as path:
            selector = fs.FileSelector(path, allow_not_found=True, recursive=recursive)
            found = self._files.get_file_info(selector)
        return [info.path.removeprefix(f"{self._root}/") for info in found if info.is_file]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Object stores have no locks, so this is a lease that its holder keeps renewing."""
        holder = {"host": socket.gethostname(), "pid": os.getpid(), "id": uuid.uuid4().hex}

        def renew() -> None:
            self.write(_LOCK, json.dumps(holder | {"until": time.time() + _LEASE_SECONDS}).encode())

        def keep_renewing() -> None:
            while not finished.wait(_LEASE_SECONDS / 6):
                with suppress(RunError):  # The next renewal may get through in time.
                    renew()

        if self.exists(_LOCK) and _is_held(json.loads(self.read(_LOCK))):
            raise self._busy()
        renew()
        time.sleep(1)  # Of two that start together, the later write stands and the other yields.
        if json.loads(self.read(_LOCK))["id"] != holder["id"]:
            raise self._busy()
        finished = threading.Event()
        renewer = threading.Thread(target=keep_renewing, daemon=True)
        renewer.start()
        try:
            yield
        finally:
            finished.set()
            renewer.join()
            self.delete(_LOCK)


def _is_held(lease: dict[str, Any]) -> bool:
    has_died = lease["host"] == socket.gethostname() and not psutil.pid_exists(lease["pid"])
    return time.time() < lease["until"] and not has_died
