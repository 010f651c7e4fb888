"""What a config file can ask of a training."""

import numpy as np
import pandas as pd
import pytest

import predprey_env
from predprey_env.base.errors import InputError
from predprey_env.experiments.config import load_experiment
from predprey_env.experiments.launch import job_at
from predprey_env.experiments.schedule import read_schedule
from predprey_env.experiments.worker import train_model
from predprey_env.policies.identity import fingerprint
from predprey_env.policies.model import load_model
from predprey_env.store.storage import LocalStorage
from tests.env.scenarios import write_scenarios

pytestmark = pytest.mark.usefixtures("private_ray")

MAPPO = 'extends = "mappo"\n[training]\nepisodes = 96\nparallel_episodes = 16\n'
CRITIC = """
import torch

class Summed(torch.nn.Module):
    def __init__(self, agent, observation_sizes, action_sizes):
        super().__init__()
        self.agent, self.net = agent, torch.nn.Linear(observation_sizes[agent], 1)

    def forward(self, observations, actions):
        return self.net(observations[self.agent])
"""


class Interrupting(dict):
    def update(self, played):
        if played["model"] == 64:
            raise KeyboardInterrupt


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, name="run", tally=None):
        (config := tmp_path / f"{name}.toml").write_text(text)
        experiment = load_experiment(config)
        job = job_at("", 0, experiment, read_schedule(experiment))
        train_model(job, LocalStorage(tmp_path / name), {} if tally is None else tally)
        return load_model(tmp_path / name), pd.read_csv(tmp_path / name / "progress.csv")

    return run


def test_mappo_resumes_exactly_with_a_scenario_and_a_critic_of_the_users(run, tmp_path):
    (tmp_path / "critic.py").write_text(CRITIC)
    text = MAPPO + 'critic = "critic.py:Summed"\n[resources]\ncheckpoint_seconds = 0\n'
    text += f"[task]\nscenario = '{write_scenarios(tmp_path)}:Tiring'\n"
    unbroken, progress = run(text, "unbroken")
    with pytest.raises(KeyboardInterrupt):
        run(text, tally=Interrupting())
    assert pd.read_csv(tmp_path / "run/progress.csv")["episodes"].max() == 48
    resumed, again = run(text)
    assert resumed.to_bytes() == unbroken.to_bytes()
    assert again.drop(columns="seconds").equals(progress.drop(columns="seconds"))
    assert again["seconds"].is_monotonic_increasing
    assert resumed.provenance["recipe"]["critic"] == "Summed"


def test_a_pool_is_mixed_and_curves_are_against_the_chosen_opponents(run, tmp_path):
    pool = '[[matches]]\nprey = "still"\n[[matches]]\nprey = "strong"\n'
    curves = '[curves]\nprey = ["model_6", "random"]\npoints = 3\nsave_models = true\n'
    model, progress = run(MAPPO + pool + curves)
    assert progress["episodes"].tolist() == [32, 64, 96]
    np.testing.assert_allclose(progress["hits"], progress.filter(like="hits_match").mean(axis=1))
    assert progress["hits_match_1"].sum() > progress["hits_match_2"].sum()
    for row in progress.itertuples():
        saved = tmp_path / f"run/saved/episode_{row.episodes}.safetensors"
        hits = predprey_env.evaluate(saved, "random", 96, 100)["hits"].mean()
        assert row.hits_on_random == pytest.approx(hits)
    assert "hits_on_model_6" in progress
    assert (model.provenance["opponents"], model.provenance["met"]) == (
        ["strong"],
        [fingerprint("strong")],
    )


def test_a_team_with_ids_goes_on_from_itself_once_its_critic_has_learned(run):
    shared = '[[matches]]\npredators = "shared"\n'
    parent, _ = run(MAPPO + "agent_id = true\n" + shared, "parent")
    going_on = 'agent_id = true\nstart_from = "parent"\ncritic_warmup = 5\n'
    model, _ = run(MAPPO + going_on + shared + "[curves]\nsave_models = true\n")
    waiting = load_model("run/saved/episode_80.safetensors")
    for agent, actor in parent.actors.items():
        np.testing.assert_allclose(waiting.actors[agent].parameters, actor.parameters, atol=1e-7)
        assert np.abs(model.actors[agent].parameters - actor.parameters).max() > 1e-5
    assert model.provenance["parents"]["prey_0"]["model"] == "parent"


def test_switchers_train_and_are_scored_as_such(run):
    text = MAPPO + 'switch_between = ["chaser", "interceptor"]\n[task]\nmax_cycles = 5\n'
    model, progress = run(text + '[[matches]]\nprey = "evader"\n[curves]\npoints = 1\n')
    assert model.actors["predator_1"].spec.chooses_between == ("chaser", "interceptor")
    hits = predprey_env.evaluate(model, "evader", 96, 100)["hits"].mean()
    assert progress["hits_on_evader"].iloc[-1] == pytest.approx(hits)


def test_a_run_that_captures_cut_short_of_its_warm_up_saves_no_model(run, tmp_path):
    text = "[task]\nterminate_on_capture = true\narena_size = 0.1\n[training]\nepisodes = 1100\n"
    with pytest.raises(InputError, match="end before the actors learn anything"):
        run(text)
    assert not (tmp_path / "run/model.safetensors").exists()
