import subprocess
import sys

import cloudpickle
import pytest

from predprey_env.base.code import code_hash, import_code
from predprey_env.base.errors import InputError

SOURCE = """\
from __future__ import annotations
from dataclasses import dataclass

GAIN = 2

@dataclass
class Scaled:
    offset: int = 1

    def __call__(self, x):
        return GAIN * x + self.offset

class Other: ...
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mine.py").write_text(SOURCE)
    sys.modules.pop("mine", None)  # Another test's.
    yield tmp_path
    for name in "mine", "my_gain":
        sys.modules.pop(name, None)


def test_a_file_is_run_again_only_once_it_has_changed(folder):
    first = import_code("mine.py:Scaled")
    assert import_code(f" {folder}/mine.py : Scaled") is first
    before = code_hash(first)
    (folder / "mine.py").write_text(SOURCE.replace("GAIN = 2", "GAIN = 3"))
    second = import_code("mine.py:Scaled")
    assert (first()(10), second()(10)) == (21, 31)
    assert code_hash(first) == before != code_hash(second)


def test_the_hash_follows_the_content_and_not_the_route(folder):
    (folder / "windows.py").write_bytes(SOURCE.replace("\n", "\r\n").encode("utf-8-sig"))
    names = "mine.py:Scaled", "mine:Scaled", "windows.py:Scaled", "mine.py:Other"
    by_file, by_module, copied, other = (code_hash(import_code(name)) for name in names)
    assert by_file == by_module == copied != other


def test_a_module_of_the_current_folder_comes_before_one_of_an_earlier_folder(folder, monkeypatch):
    import_code("mine.py:Scaled")
    (folder / "next").mkdir()
    (folder / "next/mine.py").write_text("GAIN = 7")
    monkeypatch.chdir("next")
    assert import_code("mine:GAIN") == 7


def test_the_hash_covers_the_users_files_that_a_file_imports(folder):
    (folder / "mine.py").write_text(SOURCE.replace("GAIN = 2", "from my_gain import GAIN"))
    hashes = set()
    for gain in 2, 3:
        (folder / "my_gain.py").write_text(f"GAIN = {gain}")
        hashes.add(code_hash(import_code("mine.py:Scaled")))
    assert len(hashes) == 2


def test_code_without_a_file_is_hashed_by_its_instructions():
    def typed(gain, offset):
        cell = {"__name__": "a_notebook"}
        exec(f"class Typed:\n gain = {gain}\n def f(self, x): return x + {offset}", cell)
        return code_hash(cell["Typed"])

    assert typed(1, 1) == typed(1, 1)
    assert len({typed(1, 1), typed(2, 1), typed(1, 2)}) == 3


def test_a_class_from_a_file_reaches_another_process_with_its_hash(folder):
    scaled = import_code("mine.py:Scaled")
    (folder / "mine.py").unlink()
    program = (
        "import pickle, sys; from predprey_env.base.code import code_hash; "
        "kind = pickle.load(sys.stdin.buffer); print(kind()(10), code_hash(kind))"
    )
    sent = cloudpickle.dumps(scaled)
    printed = subprocess.check_output([sys.executable, "-c", program], input=sent)
    assert printed.decode().split() == ["21", code_hash(scaled)]


def test_a_name_without_a_file_or_module_is_refused():
    with pytest.raises(InputError, match=r"name the scenario as file\.py:Name"):
        import_code("Scaled", "scenario")
