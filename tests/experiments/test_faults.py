import random
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

import predprey_env
from predprey_env.base.errors import InputError, RunError
from predprey_env.experiments.config import load_experiment
from predprey_env.experiments.launch import job_at, train_models
from predprey_env.experiments.reproduce import reproduce
from predprey_env.experiments.schedule import read_schedule
from predprey_env.experiments.train import train
from predprey_env.policies.model import load_model, shipped_models
from predprey_env.store.run_folder import RunFolder
from predprey_env.store.storage import LocalStorage
from tests.experiments.commands import PREDPREY, TINY, is_running, wait_until

pytestmark = pytest.mark.usefixtures("private_ray")


@pytest.fixture
def config(tmp_path):
    def write(text=TINY):
        path = tmp_path / "config.toml"
        path.write_text(text)
        return path

    return write


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, private_ray):
    """The folder of a run that nothing disturbed."""
    folder = tmp_path_factory.mktemp("unbroken")
    (folder / "config.toml").write_text(TINY)
    train(folder / "run", folder / "config.toml")
    return folder / "run"


def assert_same_run(folder, unbroken):
    models = [(each / "model.safetensors").read_bytes() for each in (folder, unbroken)]
    curves = [
        pd.read_csv(each / "progress.csv").drop(columns="seconds") for each in (folder, unbroken)
    ]
    assert models[0] == models[1]
    assert curves[0].equals(curves[1])


def is_agent(process):
    with suppress(psutil.NoSuchProcess):
        return "Agent" in " ".join(process.cmdline())


def hear_sigint():
    """A shell's background job, and so whatever it starts, begins with SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def episodes_saved(folder):
    path = folder / "progress.csv"
    return pd.read_csv(path)["episodes"].iloc[-1] if path.exists() else 0


def test_a_finished_run_keeps_its_curves_but_not_its_buffer(unbroken):
    names = {path.name for path in unbroken.iterdir()}
    assert names == {"run.json", "model.safetensors", "progress.csv", "tensorboard"}
    progress = pd.read_csv(unbroken / "progress.csv")
    assert progress["steps"].tolist() == list(range(10_000, 300_001, 10_000))
    events = b"".join(path.read_bytes() for path in (unbroken / "tensorboard").iterdir())
    for tag in (b"hits", b"prey_0_critic_loss", b"hits_on_evader"):
        assert tag in events


def test_a_run_stopped_by_each_signal_ends_as_an_unbroken_one(config, tmp_path, unbroken):
    out, moments = tmp_path / "run: été", random.Random(0)
    command = [PREDPREY, "train", "--config", config(), "--out", out]
    for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)):
        before = episodes_saved(out)
        process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=hear_sigint)
        wait_until(lambda before=before: episodes_saved(out) > before)
        family = process.children(recursive=True)
        agents = [each for each in family if is_agent(each)]
        if number == signal.SIGKILL:
            wait_until(lambda: any(out.glob("checkpoint/.*.partial")))  # In the middle of a save.
        else:
            time.sleep(moments.uniform(0, 0.1))
        process.send_signal(number)
        messages = process.communicate(timeout=120)[1]
        assert process.returncode == status
        assert "Traceback" not in messages
        if number == signal.SIGKILL:
            # Ray's agents hold nothing of the run, but spend a minute reporting the death.
            for agent in agents:
                with suppress(psutil.NoSuchProcess):
                    agent.kill()
        wait_until(lambda family=family: not any(map(is_running, family)), seconds=60)
        assert not (out / "model.safetensors").exists()
    first_events = min((out / "tensorboard").iterdir())
    written = first_events.stat().st_mtime_ns
    train(out, config())
    assert first_events.stat().st_mtime_ns == written  # It went on; it did not start again.
    assert_same_run(out, unbroken)
    assert not list(out.rglob("*.partial"))


def test_a_full_disk_stops_the_run_and_loses_only_the_last_save(config, tmp_path, unbroken):
    class FillingDisk(LocalStorage):
        def write(self, name, data):
            if "replay_40000" in name:
                raise RunError(f"cannot write {name}: No space left on device")
            super().write(name, data)

    experiment, out = load_experiment(config()), tmp_path / "run"
    jobs = [job_at("", 0, experiment, read_schedule(experiment))]
    with pytest.raises(RunError, match=r"^cannot write .*No space left on device$"):
        train_models(RunFolder(FillingDisk(out), {}), jobs)
    assert episodes_saved(out) == 1600
    train_models(RunFolder(LocalStorage(out), {}), jobs)
    assert_same_run(out, unbroken)


def test_a_loss_that_turns_nan_stops_the_run_and_keeps_the_last_checkpoint(config, tmp_path):
    diverging = "[training]\nlr = [[0, 0.01], [30000, 0.01], [30001, 1e6]]\n"
    diverging += f"hidden_widths = {[32] * 8}"
    with pytest.raises(RunError, match="a loss turned NaN"):
        train(tmp_path / "run", config(TINY.replace("[training]", diverging)))
    assert episodes_saved(tmp_path / "run") == 1200
    with np.load(tmp_path / "run/checkpoint/state.npz") as state:
        learned = [state[key] for key in state if key.startswith("state/algorithm/learner/")]
    weights = np.concatenate([each.ravel() for each in learned if each.dtype == np.float32])
    assert weights.size > 10_000
    assert np.isfinite(weights).all()


def test_a_remote_runner_gives_the_same_model_and_the_buffer_can_be_kept(
    config, tmp_path, unbroken
):
    train(tmp_path / "run", config(TINY + "env_runners = 1\nkeep_replay = true\n"))
    assert_same_run(tmp_path / "run", unbroken)
    assert (tmp_path / "run/checkpoint/state.npz").exists()


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("[resources]\nthreads = 99", RunError, "needs 99 CPU and 0 GPU"),
        ("[resources]\ngpus = 99", RunError, "99 GPU"),
        ("[training]\nreplay_capacity = 1e12", InputError, "would need about 480,000.0 GB"),
        ("[task]\nmax_cycles = 1e9", InputError, "rounds of 40,000,000,000 steps"),
    ],
)
def test_what_cannot_fit_is_refused(config, tmp_path, text, error, message):
    with pytest.raises(error, match=message):
        train(tmp_path / "run", config(text))
    assert not (tmp_path / "run").exists()


def test_a_changed_task_is_evaluated_as_changed_and_finished_parts_are_skipped(
    config, tmp_path, capsys
):
    text = TINY.replace("12_000", "400") + "[task]\nnum_predators = 2\nprey_max_speed = 0.4\n"
    out = tmp_path / "run"
    reproduce(out, config(text), models=1)
    printed = capsys.readouterr().out
    assert "not comparable" in " ".join(printed.split())
    assert "0.154" not in printed
    table = pd.read_csv(out / "episodes.csv")
    direct = predprey_env.evaluate("chaser,chaser", out, 20, 50, prey_max_speed=0.4)
    assert table.query("team == '2_chasers'")["hits"].tolist() == direct["hits"].tolist()

    kept = [out / "model_1/model.safetensors", out / "model_1/episodes/trained.csv"]
    times = [path.stat().st_mtime_ns for path in kept]
    for name in ("episodes.csv", "model_1/episodes/2_chasers.csv"):
        (out / name).unlink()
    reproduce(out, config(text), models=1)
    assert [path.stat().st_mtime_ns for path in kept] == times
    assert pd.read_csv(out / "episodes.csv").equals(table)

    model = kept[0].read_bytes()
    shutil.copy(shipped_models()["model_9"], kept[0])
    with pytest.raises(InputError, match=r"model_1/model\.safetensors is not the file that this"):
        reproduce(out, config(text), models=1)
    assert pd.read_csv(out / "episodes.csv").equals(table)
    shutil.rmtree(out / "model_1")
    (out / "episodes.csv").write_text("lost")
    reproduce(out, config(text), models=1)
    assert kept[0].read_bytes() == model
    assert pd.read_csv(out / "episodes.csv").equals(table)


def test_the_largest_seed_trains_and_a_changed_opponent_is_refused(config, tmp_path):
    opponent = shutil.copy(shipped_models()["model_1"], tmp_path / "opponent")
    text = f'matches = [{{ prey = "{opponent}" }}]' + TINY.replace("12_000", "400")
    train(tmp_path / "run", config(text), seed=2**64 - 1)
    assert load_model(tmp_path / "run").provenance["seed"] == 2**64 - 1
    shutil.copy(shipped_models()["model_2"], opponent)
    with pytest.raises(InputError, match="the content of match_0_prey_0 is"):
        train(tmp_path / "run", config(text), seed=2**64 - 1)


def test_switchers_train_and_then_act_as_one_of_their_options(config, tmp_path):
    text = 'extends = "switcher"\n[training]\nepisodes = 4\nparallel_episodes = 2\n'
    train(tmp_path / "run", config(text + "num_steps_sampled_before_learning_starts = 0\n"))
    assert list(load_model(tmp_path / "run").actors) == ["predator_0", "predator_1", "predator_2"]
    seen = np.random.default_rng(0).normal(size=(200, 12)).astype(np.float32)
    switcher = predprey_env.load_policy(f"{tmp_path / 'run'}:predator_0", deterministic=False)
    acted = switcher(seen)
    chased, intercepted = (
        (acted == predprey_env.load_policy(name)(seen)).all(axis=1)
        for name in ("chaser", "interceptor")
    )
    assert (chased ^ intercepted).all()
    assert 0 < chased.sum() < 200
