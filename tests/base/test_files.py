import errno
import os
import stat
from pathlib import Path

import pytest

from predprey_env.base.errors import InputError, RunError
from predprey_env.base.files import replacing

DISK_FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_a_file_appears_only_once_it_is_whole(tmp_path):
    path = tmp_path / "new folder" / "résultat: 1.csv"
    with replacing(path) as file:
        file.write(b"rows")
        assert not path.exists()
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"rows"


@pytest.mark.parametrize(
    ("fault", "reported"), [(DISK_FULL, RunError), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault, reported):
    path = tmp_path / "table.csv"
    path.write_bytes(b"old")
    with pytest.raises(reported), replacing(path) as file:
        file.write(b"new")
        raise fault
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_an_impossible_path_is_named(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(RunError, match=r"cannot write .*out\.csv"),
        replacing(tmp_path / "file/out.csv"),
    ):
        pass


def write(name, inputs=()):
    with replacing(name, inputs) as file:
        file.write(b"new")


def test_a_failure_leaves_none_of_the_folders_that_were_made_for_it(tmp_path):
    with pytest.raises(InputError), replacing(tmp_path / "a/b/out.csv"):
        raise InputError("unknown policy")
    assert list(tmp_path.iterdir()) == []


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    write(Path("~/x.csv"))
    assert list(tmp_path.iterdir()) == [tmp_path / "x.csv"]


def test_a_link_stays_a_link_and_a_private_file_private(tmp_path):
    target, link = tmp_path / "target.csv", tmp_path / "link.csv"
    target.touch(0o600)
    link.symlink_to(target)
    write(link)
    assert (link.readlink(), target.read_bytes()) == (target, b"new")
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(pipe)
        assert reader.read() == b"new"
    assert pipe.is_fifo()


def test_redirected_output_keeps_what_it_holds(tmp_path):
    with (tmp_path / "log").open("ab", buffering=0) as log:
        log.write(b"old ")
        write(f"/dev/fd/{log.fileno()}")
    assert (tmp_path / "log").read_bytes() == b"old new"


@pytest.mark.parametrize("name", [".", "", "~", "new/"])
def test_a_folder_is_refused(name):
    with pytest.raises(InputError, match="it is a folder; name a file"):
        write(name)


@pytest.mark.parametrize("name", ["run/m.safetensors", "run/../run/m.safetensors", "soft", "hard"])
def test_an_input_is_refused_under_any_name(tmp_path, name):
    model = tmp_path / "run/m.safetensors"
    write(model)
    (tmp_path / "soft").symlink_to(model)
    (tmp_path / "hard").hardlink_to(model)
    with pytest.raises(InputError, match="it is an input"):
        write(tmp_path / name, ["no such file", model])
    with pytest.raises(InputError, match="it is an input"):
        write(model, [model.parent])
    write(tmp_path / "run/scores.csv", [model, model.parent])
