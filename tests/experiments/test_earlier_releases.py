"""Folders that release 0.1.0 wrote."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.experiments.report import rebuild_report
from predprey_env.experiments.reproduce import reproduce
from predprey_env.experiments.train import train
from predprey_env.policies.model import load_model, shipped_models

FORMAT_1 = Path(__file__).parent / "format_1"
INTERRUPTED = Path(__file__).parent / "format_1_interrupted"
CONFIG = """
    evaluation = {episodes = 4, steps = 12}
    [training]
    hidden_widths = [4]
    replay_capacity = 1000
    num_steps_sampled_before_learning_starts = 0
    episodes = 40
"""


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "run")


def test_a_stored_folder_still_opens(folder):
    rebuild_report(folder)
    assert "3 Interceptors" in (folder / "report.html").read_text(encoding="utf-8")
    stored = pd.read_csv(folder / "episodes.csv").query("team == '3_chasers'")
    replayed = predprey_env.evaluate(["chaser"] * 3, folder, episodes=4, steps=12)
    assert replayed["hits"].tolist() == stored["hits"].tolist()
    assert replayed["hits"].sum() > 0


@pytest.mark.usefixtures("private_ray")
def test_a_run_from_before_an_option_existed_goes_on_with_its_default(folder, tmp_path):
    assert "n_step" not in (folder / "run.json").read_text()
    (config := tmp_path / "config.toml").write_text(CONFIG + "n_step = 2")
    with pytest.raises(InputError, match="n_step is 1 there and 2 here"):
        reproduce(folder, config, models=1)
    config.write_text(CONFIG)
    reproduce(folder, config, models=1)
    assert (folder / "report.html").exists()
    assert pd.read_csv(folder / "episodes.csv").equals(pd.read_csv(FORMAT_1 / "episodes.csv"))


def test_another_seeds_model_is_not_taken_for_the_runs_own(folder, tmp_path):
    shutil.copy(shipped_models()["model_9"], folder / "model_1/model.safetensors")
    (config := tmp_path / "config.toml").write_text(CONFIG)
    with pytest.raises(InputError, match="model_1 holds a model of another seed or task"):
        reproduce(folder, config, models=1)


@pytest.mark.usefixtures("private_ray")
def test_an_interrupted_training_ends_as_that_releases_unbroken_one(tmp_path):
    out = shutil.copytree(INTERRUPTED / "run", tmp_path / "run")
    mine = [out / "checkpoint/epoch_90.pt", out / "checkpoint/backup.safetensors"]
    for path in mine:
        path.write_text("mine")
    first_events = min((out / "tensorboard").iterdir())
    written = first_events.stat().st_mtime_ns
    train(out, INTERRUPTED / "config.toml")
    assert [path.read_text() for path in mine] == ["mine"] * 2
    assert first_events.stat().st_mtime_ns == written  # It went on; it did not start again.
    assert pd.read_csv(out / "progress.csv")["episodes"].tolist() == list(range(400, 801, 40))
    resumed, unbroken = load_model(out), load_model(INTERRUPTED / "unbroken.safetensors")
    assert list(resumed.actors) == ["predator_0", "predator_1", "prey_0"]
    for agent, actor in unbroken.actors.items():
        # Another processor rounds otherwise. One update moves a weight by up to 0.01.
        np.testing.assert_allclose(resumed.actors[agent].parameters, actor.parameters, atol=1e-4)
