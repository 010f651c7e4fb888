import errno
import os

import pytest

from predprey_env.base.errors import RunError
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
