"""Users' own code: loading it by name, and a hash of its content."""

import ast
import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from predprey_env.base.errors import InputError
from predprey_env.base.files import typed_path

# A file is loaded as the module "stem@hash". No import finds that, so cloudpickle sends its classes
# and functions by value, and they take the hash along in their `__module__`.
_HASH_MARK = "@"
# An upgrade of these changes nobody's code.
_KNOWN_BY_NAME = sys.stdlib_module_names | {"predprey_env"}
_loaded_files: dict[str, set[Path]] = {}
_added_folders: set[str] = set()


def digest(*parts: str | bytes) -> str:
    """A short hash of these parts, in this order."""
    hashes = (hashlib.sha256(p.encode() if isinstance(p, str) else p).digest() for p in parts)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:16]


def import_code(name: str, kind: str = "code") -> Any:
    """What `file.py:Name` or `package.module:Name` refers to. `kind` is its word in messages.

    A file is run once for each content that it has, so the same name gives the same object.
    """
    where, _, attribute = (part.strip() for part in name.rpartition(":"))
    if not where:
        raise InputError(f"name the {kind} as file.py:Name or package.module:Name, got {name!r}")
    file = typed_path(where).absolute() if where.endswith(".py") else None
    # `python` looks beside its script or in the current folder, but an installed command does not.
    folders = [str(Path.cwd()), *([str(file.parent)] if file else [])]
    for folder in folders:
        if folder not in sys.path:
            sys.path.append(folder)
            _added_folders.add(folder)
    # The folder of an earlier call goes last, or its module would stand in for one of this call's.
    sys.path.sort(key=lambda entry: entry in _added_folders and entry not in folders)
    try:
        if file:
            return getattr(_run_file(file, _file_hash(file)), attribute)
        return pkgutil.resolve_name(f"{where}:{attribute}")
    except (ImportError, AttributeError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot load the {kind} {attribute!r} from {where!r}: {error}") from None


@cache
def _run_file(file: Path, content: str) -> ModuleType:
    name = f"{file.stem}{_HASH_MARK}{content}"
    module = sys.modules[name] = ModuleType(name)  # Dataclasses look their module up.
    module.__file__ = str(file)
    try:
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
    finally:
        del sys.modules[name]
    _loaded_files.setdefault(name, set()).add(file)
    module.__name__ = file.stem  # For the message about a name that it lacks.
    return module


def code_hash(code: Any) -> str:
    """A hash of a class or function: its name, its file, and the user's files that this imports.

    Where there is no file, as in a notebook, its bytecode stands in.
    """
    _, mark, content = code.__module__.rpartition(_HASH_MARK)
    if mark:
        return digest(code.__qualname__, content)
    if code.__module__.partition(".")[0] in _KNOWN_BY_NAME:
        return digest(code.__qualname__, code.__module__)
    return digest(
        code.__qualname__, *(list(map(_file_hash, code_files(code))) or _instructions(code))
    )


def code_files(code: Any) -> set[Path]:
    """Where a class, a function or an object's class was loaded from, if from a file."""
    module = getattr(code, "__module__", "")
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return {file} if file.suffix == ".py" and file.is_file() else _loaded_files.get(module, set())


def _file_hash(file: Path) -> str:
    texts: dict[Path, str] = {}
    waiting = [file]
    while waiting:
        path = waiting.pop()
        if path not in texts:
            texts[path] = decode_source(path.read_bytes())
            if not {"site-packages", "dist-packages"} & set(path.parts):
                waiting += _imported_files(path, texts[path])
    return digest(*texts.values())


def _imported_files(file: Path, text: str) -> Iterator[Path]:
    """The files beside this one, or in its package, that its import statements name."""
    root = next(folder for folder in file.parents if not (folder / "__init__.py").exists())
    for level, name in _imports(text):
        for folder in file.parents[level - 1 : level] if level else (file.parent, root):
            stem = folder.joinpath(*name.split("."))
            yield from filter(Path.is_file, (Path(f"{stem}.py"), stem / "__init__.py"))


@cache
def _imports(text: str) -> list[tuple[int, str]]:
    """Each name that may be an imported module, with its number of leading dots."""
    found = []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            names = module, *(f"{module}.{alias.name}" for alias in node.names)
            found += [(node.level, name) for name in names]
    return [each for each in found if each[1].partition(".")[0] != "predprey_env"]


def _instructions(value: Any) -> Iterator[str | bytes]:
    value = getattr(value, "fget", getattr(value, "__func__", value))
    if inspect.isfunction(value):
        value = value.__code__
    if isinstance(value, CodeType):
        yield from (value.co_code, repr(value.co_names))
        for constant in value.co_consts:
            yield from _instructions(constant)
    elif isinstance(value, type):
        yield from map(code_hash, value.__bases__)
        for name, member in sorted(vars(value).items()):
            if inspect.isfunction(member) or not name.startswith(("__", "_abc")):
                yield from (name, *_instructions(member))
    elif isinstance(value, int | float | str | bytes | tuple | list | dict):
        yield repr(value)
