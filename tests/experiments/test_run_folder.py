import itertools
import json
import resource
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from predprey_env.base.errors import InputError, RunError
from predprey_env.base.files import partial_name
from predprey_env.experiments.report import rebuild_report
from predprey_env.learning.replay import Replay
from predprey_env.store.checkpoint import Checkpoint
from predprey_env.store.run_folder import open_run
from predprey_env.store.storage import LocalStorage, RemoteStorage, storage_at
from tests.experiments.commands import run


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_another_config_is_refused_and_nothing_is_overwritten(tmp_path):
    with open_run(tmp_path, "train", {"config": {"lr": 0.01}}) as folder:
        folder.write("model.safetensors", b"precious")
    before = contents(tmp_path)
    for command, lr, message in (
        ("train", 0.02, "lr is 0.01 there and 0.02 here"),
        ("reproduce", 0.01, "command is 'train' there"),
    ):
        with (
            pytest.raises(InputError, match=message),
            open_run(tmp_path, command, {"config": {"lr": lr}}),
        ):
            pass
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name", ["episodes.csv", "checkpoint/state.npz", "tensorboard/events.out.tfevents.1", ".lock"]
)
def test_a_folder_with_files_that_a_run_might_replace_is_refused_untouched(tmp_path, name):
    LocalStorage(tmp_path).write(name, b"mine")
    with pytest.raises(InputError, match=name), open_run(tmp_path, "train", {}):
        pass
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_a_rerun_clears_away_its_own_partial_files_and_no_others(tmp_path):
    with open_run(tmp_path, "train", {}) as folder:
        for name in ("dl/data.zip.partial", f"checkpoint/{partial_name()}"):
            folder.write(name, b"half")
    with open_run(tmp_path, "train", {}) as folder:
        assert sorted(folder.storage.names(recursive=True)) == [
            ".lock", "dl/data.zip.partial", "run.json",
        ]  # fmt: skip


def test_a_run_that_fails_before_its_first_result_leaves_nothing(tmp_path):
    with pytest.raises(InputError), open_run(tmp_path / "a/b", "study", {"episodes": 1e12}):
        raise InputError("too many")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError), open_run(tmp_path, "study", {"episodes": 10}) as folder:
        folder.write("part.csv", b"1")
        raise InputError("too late")
    assert {path.name for path in contents(tmp_path)} == {"run.json", "part.csv"}


def test_a_renewed_report_loses_its_stale_files_and_no_others(tmp_path):
    for names in ["tables/a.csv", "tables/b.csv"], ["tables/b.csv"]:
        with open_run(tmp_path, "compare", None) as folder, folder.renewing("report"):
            (tmp_path / "mine.csv").touch()
            for name in names:
                folder.write(name, b"1")
    assert {path.name for path in contents(tmp_path)} == {"run.json", "mine.csv", "b.csv"}


def test_inputs_of_the_same_name_but_other_content_are_refused(tmp_path):
    with open_run(tmp_path, "train", {}, inputs={"mine.py:Prey": "aa"}):
        pass
    with (
        pytest.raises(InputError, match=r"the content of mine\.py:Prey is 'aa' there and 'bb'"),
        open_run(tmp_path, "train", {}, inputs={"mine.py:Prey": "bb"}),
    ):
        pass


def test_a_filesystem_with_real_folders_gets_them_made(tmp_path):
    storage = RemoteStorage((tmp_path / "new").as_uri())
    for data in (b"old", b"new"):
        storage.write("model_1/checkpoint/state.npz", data)
    assert contents(tmp_path) == {tmp_path / "new/model_1/checkpoint/state.npz": b"new"}


def test_a_second_process_is_refused(tmp_path):
    with open_run(tmp_path, "train", {}):
        before = contents(tmp_path)
        second = run("train", "--config", "smoke", "--out", tmp_path)
    assert second.returncode == 1
    assert second.stderr == f"error: another process is writing to {tmp_path}\n"
    assert contents(tmp_path) == {path: data for path, data in before.items() if data}


def test_an_unwritable_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with (
        pytest.raises(RunError, match=r"cannot write to .*run: Not a directory"),
        open_run(tmp_path / "file" / "run", "train", {}),
    ):
        pass


def test_a_write_that_runs_out_of_room_leaves_the_old_file(tmp_path):
    storage = LocalStorage(tmp_path)
    storage.write("table.csv", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, limits[1]))
    try:
        with pytest.raises(RunError, match=r"cannot write .*table\.csv: File too large"):
            storage.write("table.csv", bytes(2 * 10**7))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {tmp_path / "table.csv": b"old"}


@pytest.mark.parametrize(
    ("record", "message"),
    [(json.dumps({"format_version": 2}), "needs a newer"), ("[1, 2", "not the record of")],
)
def test_a_newer_or_foreign_record_is_refused(tmp_path, record, message):
    (tmp_path / "run.json").write_text(record)
    with pytest.raises(InputError, match=message):
        rebuild_report(tmp_path)


def test_a_job_does_not_write_into_the_folder_that_ray_deletes(tmp_path, monkeypatch):
    working = tmp_path / "session" / "runtime_resources" / "working_dir_files" / "package"
    working.mkdir(parents=True)
    monkeypatch.chdir(working)
    assert storage_at("runs/a").location == str(Path.home() / "runs/a")
    assert storage_at(tmp_path.as_uri() + "/a%20b").location == str(tmp_path / "a b")


class DyingStorage(LocalStorage):
    """Dies before its nth change."""

    def __init__(self, root, changes):
        super().__init__(root)
        self._left = changes

    def _change(self):
        self._left -= 1
        if self._left < 0:
            raise KeyboardInterrupt

    def write(self, name, data):
        self._change()
        super().write(name, data)

    def delete(self, name):
        self._change()
        super().delete(name)


def grow(replay, count):
    replay.add(np.arange(replay.added, replay.added + count, dtype=np.float32)[:, None] + [0, 0.5])


@given(capacity=st.integers(1, 12), sizes=st.lists(st.integers(1, 20), min_size=1, max_size=4))
def test_a_checkpoint_returns_the_buffer_row_for_row(tmp_path_factory, capacity, sizes):
    storage, replay = LocalStorage(tmp_path_factory.mktemp("run")), Replay(capacity, 2)
    checkpoint = Checkpoint(storage, "")
    for size in sizes:
        grow(replay, size)
        checkpoint.save({"a": {"b": size}}, replay.rows, replay.added)
        state, rows, added = Checkpoint(storage, "").load()
        assert (state, added) == ({"a": {"b": size}}, replay.added)
        assert np.array_equal(rows, replay.rows)


def test_a_save_cut_short_anywhere_leaves_one_whole_checkpoint(tmp_path):
    outcomes = []
    for changes in itertools.count(2):
        replay, folder = Replay(4, 2), tmp_path / str(changes)
        checkpoint = Checkpoint(DyingStorage(folder, changes), "")
        saved = {}
        try:
            for number, size in enumerate((3, 5)):
                grow(replay, size)
                saved[number] = replay.rows.copy()
                checkpoint.save({"number": number}, replay.rows, replay.added)
            break
        except KeyboardInterrupt:
            state, rows, _ = Checkpoint(LocalStorage(folder), "").load()
            outcomes.append(int(state["number"]))
            assert np.array_equal(rows, saved[outcomes[-1]])
    assert outcomes == [0, 0, 1]


def test_a_damaged_checkpoint_says_what_to_do(tmp_path):
    storage, replay = LocalStorage(tmp_path), Replay(4, 2)
    grow(replay, 3)
    Checkpoint(storage, "").save({"a": 1}, replay.rows, replay.added)
    storage.write("checkpoint/replay_0_3.f32", bytes(8))
    with pytest.raises(RunError, match=r"is damaged .* delete that folder"):
        Checkpoint(storage, "").load()
