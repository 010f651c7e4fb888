import itertools
import json
import resource
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import predprey_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.experiments.report import rebuild_report
from predprey_env.experiments.reproduce import reproduce
from predprey_env.learning.replay import Replay
from predprey_env.store.checkpoint import Checkpoint
from predprey_env.store.run_folder import open_run
from predprey_env.store.storage import LocalStorage, storage_at
from tests.experiments.commands import run

FORMAT_1 = Path(__file__).parent / "format_1"


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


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


def test_a_folder_of_other_results_is_refused(tmp_path):
    (tmp_path / "episodes.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other results"), open_run(tmp_path, "train", {}):
        pass


def test_a_second_process_is_refused(tmp_path):
    with open_run(tmp_path, "train", {}):
        before = contents(tmp_path)
        second = run("train", "--config", "smoke", "--out", tmp_path)
    assert second.returncode == 1
    assert second.stderr == f"error: another process is writing to {tmp_path}\n"
    assert contents(tmp_path) == before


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


def test_a_stored_folder_of_format_1_still_opens(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    rebuild_report(folder)
    assert "3 Interceptors" in (folder / "report.html").read_text(encoding="utf-8")
    stored = pd.read_csv(folder / "episodes.csv").query("team == '3_chasers'")
    replayed = predprey_env.evaluate(["chaser"] * 3, folder, episodes=4, steps=12)
    assert replayed["hits"].tolist() == stored["hits"].tolist()
    assert replayed["hits"].sum() > 0


def test_a_run_from_before_an_option_existed_goes_on_with_its_default(tmp_path):
    folder, config = shutil.copytree(FORMAT_1, tmp_path / "run"), tmp_path / "config.toml"
    assert "n_step" not in (folder / "run.json").read_text()
    text = """
        evaluation = {episodes = 4, steps = 12}
        [training]
        hidden_widths = [4]
        replay_capacity = 1000
        num_steps_sampled_before_learning_starts = 0
        episodes = 40
    """
    config.write_text(text + "n_step = 2")
    with pytest.raises(InputError, match="n_step is 1 there and 2 here"):
        reproduce(folder, config, models=1)
    config.write_text(text)
    reproduce(folder, config, models=1)
    assert (folder / "report.html").exists()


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
